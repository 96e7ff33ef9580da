"""The sealed audit log, in the form in which an outsider can check its chain."""

from collections.abc import Iterator
from typing import Any

from agents import access
from agents.actors import Actor
from agents.audit import chain
from agents.models import AuditEvent, Role


def entries(*, actor: Actor, after: int = 0, batch: int = chain.BATCH) -> Iterator[dict[str, Any]]:
    """Yield the entries after sequence number `after`. No cursor stays open for a slow reader."""
    actor.require(Role.SECURITY)
    chain.seal_new()
    sealed = access.in_tenant(AuditEvent, actor).order_by("sequence")

    def read(last: int) -> Iterator[dict[str, Any]]:
        while events := list(sealed.filter(sequence__gt=last)[:batch]):
            for event in events:
                yield {"sequence": event.sequence, "seal": event.seal, **chain.content(event)}
            last = events[-1].sequence or 0

    return read(after)
