"""Locking a call, which also applies its deadline, so that no answer waits for a worker."""

from functools import partial

from django.db import transaction
from django.utils import timezone

from agents import states
from agents.actors import Actor
from agents.db import locks
from agents.models import Call
from agents.runs import context, preconditions, stores
from agents.states import State
from agents.tools import registry
from agents.worker.time_slices import Pace, run_for

_LAPSES: dict[str, tuple[State, str]] = {
    State.QUEUED: (State.EXPIRED, "Nobody reviewed the call in time. It has not run."),
    State.APPROVED: (State.EXPIRED, "The approval was not used in time. The call has not run."),
    State.DISPATCHED: (
        State.UNKNOWN,
        "No result came in time. The call may have taken effect: do not repeat it.",
    ),
}


def lock(call: Call) -> Call:
    """Lock the call's run, and return the call as it is now: lapsed, if it is overdue."""
    run = context.lock(call.run)
    call = Call.objects.get(id=call.id)
    call.run = run
    if call.due_at and call.due_at <= timezone.now():
        _lapse(call)
    return call


def _lapse(call: Call) -> None:
    state, reason = _LAPSES[call.state]
    states.move(Actor.system(call.tenant_id), call, state, reason=reason)


@transaction.atomic
def current(call: Call) -> tuple[Call, bool]:
    """Return the call, with deadline and quarantines applied, and whether its run is eligible."""
    call = lock(call)
    if call.state == State.DISPATCHED and call.executor == "harness":
        # The harness may act on this answer, and a store may have been written to since the lease.
        stores.inherit_lineage(call, registry.tool_named(call.tenant_id, call.tool).effective_label)
    if not preconditions.ineligibility(call.run):
        return call, True
    call.refresh_from_db()
    return call, False


def lapse_overdue(seconds: float = 2) -> bool:
    """Lapse overdue calls, oldest first. Return True if the time ran out before the calls."""
    return run_for(seconds, iter(partial(_lapse_some, Pace()), False))


def _lapse_some(pace: Pace) -> bool:
    overdue = Call.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    if not (tenant_id := overdue.values_list("tenant", flat=True).first()):
        return False
    with pace.transaction() as size:
        first = overdue.values_list("id", "run", "tenant")[:size]
        runs = {id: run for id, run, tenant in first if tenant == tenant_id}
        locks.share_tenant(tenant_id)
        context.lock_all(list(runs.values()))
        for call in Call.objects.filter(id__in=runs).select_related("run").order_by("due_at"):
            if call.due_at and call.due_at <= timezone.now():  # still, now that it is locked
                _lapse(call)
    return True
