"""The sealed audit log, in the form in which an outsider can check its chain."""

from collections.abc import Iterator
from typing import Any

from agents import access
from agents.actors import Actor
from agents.audit import chain
from agents.errors import Conflict
from agents.models import AuditEvent, Horizon, Role


def entries(
    *, actor: Actor, after: int | None = None, batch: int = chain.BATCH
) -> Iterator[dict[str, Any]]:
    """Yield the entries after sequence number `after`, or else all that have not been cut.

    No cursor stays open for a slow reader.
    """
    actor.require(Role.SECURITY)
    chain.seal_new()
    sealed = access.in_tenant(AuditEvent, actor).order_by("sequence")

    def read(last: int) -> Iterator[dict[str, Any]]:
        while events := list(sealed.filter(sequence__gt=last)[:batch]):
            if events[0].sequence != last + 1 and last < (cut := _last_cut(actor)):
                raise Conflict(
                    f"Entries {last + 1} to {cut} have been cut from the log. They are in its "
                    "archive.",
                    code="cursor_lost",
                    cursor=str(cut),
                )
            yield from map(entry, events)
            last = events[-1].sequence or 0

    return read(_last_cut(actor) if after is None else after)


def entry(event: AuditEvent) -> dict[str, Any]:
    return {"sequence": event.sequence, "seal": event.seal, **chain.content(event)}


def _last_cut(actor: Actor) -> int:
    return max(Horizon.of(actor.tenant_id).sequence - 1, 0)
