"""Named stores, such as a scratch folder or drafts, through which a context reaches other runs."""

from collections.abc import Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import Max, Q, QuerySet, Sum
from django.utils import timezone

from agents import access, audit
from agents.actors import Actor
from agents.db import locks
from agents.gate.label import Label
from agents.models import Call, Exposure, Role, Run, StoreWrite
from agents.runs import context
from agents.runs.context import Cause, ContextDelta
from agents.runs.places import Place, places
from agents.tools import registry


def read_by(call: Call, label: Label) -> list[Place]:
    return places(label.reads, label, call.run.user_id, call.arguments)


def writes_to(tenant_id: str, wanted: Sequence[Place]) -> QuerySet[StoreWrite]:
    """Return the writes that a reader of these places may see."""
    overlapping = Q(*(place.overlapping_rows() for place in wanted), _connector=Q.OR)
    rows = StoreWrite.objects.filter(overlapping, tenant_id=tenant_id)
    return rows if wanted else rows.none()


def read(actor: Actor, call: Call, label: Label) -> bool:
    """Give the call's locked run the context of those who wrote what it reads.

    Returns whether any of them was tainted.
    """
    if not label.reads:
        return False
    run, wanted = call.run, read_by(call, label)
    writes = writes_to(run.tenant_id, wanted)
    tainter = writes.filter(tainted=True).values_list("run_id", flat=True).first()
    delta = ContextDelta(
        exposures=_inherited(run, wanted),
        taint=(Cause.STORE, tainter) if tainter and not run.tainted else None,
        private=writes.filter(private=True).exists(),
    )
    context.propagate(actor, run, delta)
    return tainter is not None


def inherit_lineage(call: Call, label: Label) -> None:
    """Give the call's locked run the lineage of what the call reads, and none of its taint.

    The call has the store's text, so a quarantine must reach it. The model has not seen that text.
    """
    if label.reads:
        inherited = _inherited(call.run, read_by(call, label))
        context.propagate(Actor.system(call.tenant_id), call.run, ContextDelta(inherited))


def _inherited(run: Run, wanted: Sequence[Place]) -> dict[str, bool]:
    return {ref: True for ref in lineage(run.tenant_id, wanted) if ref != run.id}


def lineage(tenant_id: str, wanted: Sequence[Place]) -> list[str]:
    """Return the ids of what the places' writers had seen, and of the writing runs themselves."""
    writes = writes_to(tenant_id, wanted)
    upto = dict(writes.values_list("run").annotate(Max("position")).order_by("run"))
    seen = Exposure.objects.filter(run__in=writes.values("run")).order_by("id")
    rows = seen.values_list("ref", "run", "position")
    return [*(ref for ref, run, position in rows if position <= upto.get(run, 0)), *upto]


def any_tainted(call: Call, label: Label) -> bool:
    """Return whether a tainted run has written to what the call reads."""
    if not label.reads:
        return False
    return writes_to(call.tenant_id, read_by(call, label)).filter(tainted=True).exists()


def version(call: Call, label: Label) -> str:
    """Return a value that changes with each write to what the call reads, and when it is emptied.

    The value counts writes, because writes need not commit in the order of their timestamps.
    """
    if not label.reads:
        return ""
    found = writes_to(call.tenant_id, read_by(call, label)).aggregate(Max("id"), Sum("count"))
    return f"{found['id__max']}:{found['count__sum']}" if found["id__max"] else ""


def write(call: Call, label: Label, *, starting: bool) -> None:
    """Leave the context of the call's locked run in the places that the call writes.

    This is done as the call starts and again with its result, and counts as one write.
    """
    run = call.run
    for place in places(label.writes, label, run.user_id, call.arguments):
        key = {"tenant_id": run.tenant_id, "run": run, **place._asdict()}
        row = StoreWrite.objects.filter(**key).first() or StoreWrite(**key, tainted=False, count=0)
        row.position, row.private, row.written_at = run.position, run.private, timezone.now()
        row.tainted |= not call.output_trusted
        row.count += starting
        row.save()


@transaction.atomic
def mark_emptied(
    *, actor: Actor, store: str, user_id: str = "", upto: datetime | None = None
) -> int:
    """Record an admin's statement that the real store, or one user's part, has been emptied.

    The statement covers neither a write after `upto`, the last that the admin saw, nor a call that
    is still writing. Returns the number of runs whose writes therefore stay.
    """
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)  # no write is being recorded meanwhile
    part = {"user": user_id} if user_id else {}
    writes = StoreWrite.objects.filter(tenant_id=actor.tenant_id, store=store, **part)
    tools = [name for name, each in registry.current_labels(actor).items() if store in each.writes]
    running = access.calls(actor).filter(state=Call.State.DISPATCHED, tool__in=tools)
    gone = writes.filter(written_at__lte=upto or timezone.now())
    writers, _ = gone.exclude(run__in=running.values("run")).delete()
    audit.record(actor, "store.emptied", actor.tenant_id, store=store, writers=writers, **part)
    return writes.values("run").distinct().count()
