"""Locking a call, which also applies its deadline, so that no answer waits for a worker."""

from collections import defaultdict
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import erasure_hold, states
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import Among
from agents.gate import approvers
from agents.models import Call
from agents.runs import context, preconditions, stores
from agents.states import State
from agents.tools import registry
from agents.worker.time_slices import Pace, run_for
from agents.worker.wake import wake

_FEW_RUNS = 4  # each run's lock costs a query, so for more the tenant's is taken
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
    overdue = call.due_at and call.due_at <= timezone.now()
    if overdue and not (call.state in erasure_hold.PAUSED and run.tenant.erasing):
        state, reason = _LAPSES[call.state]
        states.move(Actor.system(call.tenant_id), call, state, reason=reason)
    return call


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


def lapse_overdue(*, seconds: float = 2, tenant_id: str = "") -> bool:
    """Lapse the overdue calls of one tenant or of all. Return True if the time ran out first."""
    calls = Call.objects.filter(tenant_id=tenant_id) if tenant_id else Call.objects.all()
    return run_for(seconds, iter(partial(_lapse_oldest, calls, Pace()), False))


def _lapse_oldest(calls: QuerySet[Call], pace: Pace) -> bool:
    due = {"due_at__isnull": False, "due_at__lte": timezone.now()}
    paused = {"state__in": erasure_hold.PAUSED, "tenant__erasing": True}
    oldest = calls.filter(**due).exclude(**paused).order_by("due_at")
    if not (tenant_id := oldest.values_list("tenant", flat=True).first()):
        return False
    with pace.transaction() as size:
        first = oldest.values_list("id", "run", "tenant")[:size]
        runs = {id: run for id, run, tenant in first if tenant == tenant_id}
        if len(set(runs.values())) > _FEW_RUNS:
            locks.exclusive(tenant_id)
        else:
            locks.share_tenant(tenant_id)
            context.lock_all(list(runs.values()))
        locked = Call.objects.filter(Among(runs)).exclude(**paused)
        alike: dict[tuple[Any, ...], list[str]] = defaultdict(list)
        for id, at, *key in locked.values_list("id", "due_at", "state", "version", "tool", "group"):
            if at and at <= timezone.now():  # still, now that it is locked
                alike[tuple(key)].append(id)
        for ids in alike.values():
            _lapse_alike(Call.objects.filter(Among(ids)))
    return True


def _lapse_alike(calls: QuerySet[Call]) -> None:
    """Do what `lock` does, to calls that have the same state, version, tool and group."""
    one = calls[0]
    state, reason = _LAPSES[one.state]
    columns: dict[str, Any] = {"reason": reason}
    if state == State.UNKNOWN:
        columns["group"] = one.deciding_group()
        calls.filter(approver=approvers.USER).update(approver=approvers.EITHER)
    detail = {"version": one.version}
    states.move_all(Actor.system(one.tenant_id), calls, state, detail=detail, **columns)
    wake("agents.notify")
