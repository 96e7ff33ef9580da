"""A call's states. Every change passes through `move`, with the call's run locked."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.calls import routing
from agents.errors import Conflict
from agents.models import Call
from agents.runs import context, preconditions, stores
from agents.tools import registry

State = Call.State

_WAITING = {State.DENIED, State.EXPIRED, State.CANCELLED, State.HELD, State.QUEUED}
_NEXT: dict[str, set[State]] = {
    State.QUEUED: {*_WAITING, State.APPROVED, State.REJECTED},
    State.APPROVED: {*_WAITING, State.DISPATCHED},
    State.HELD: {State.QUEUED, State.REJECTED, State.CANCELLED},
    State.DISPATCHED: {State.SUCCEEDED, State.FAILED, State.UNKNOWN},
    State.UNKNOWN: {State.SUCCEEDED, State.FAILED, State.UNKNOWN},
    # A late result outranks what a person concluded without it.
    State.SUCCEEDED: {State.SUCCEEDED, State.FAILED},
    State.FAILED: {State.SUCCEEDED, State.FAILED},
}
PENDING = (State.QUEUED, State.APPROVED, State.HELD, State.DISPATCHED)

_LAPSES: dict[str, tuple[State, str]] = {
    State.QUEUED: (State.EXPIRED, "Nobody reviewed the call in time. It has not run."),
    State.APPROVED: (State.EXPIRED, "The approval was not used in time. The call has not run."),
    State.DISPATCHED: (
        State.UNKNOWN,
        "No result came in time. The call may have taken effect: do not repeat it.",
    ),
}


def lock(call: Call) -> Call:
    """Lock the call's run and return the call as it is now, its deadline applied."""
    run = context.lock(call.run)
    call = Call.objects.get(id=call.id)
    call.run = run
    if call.due_at and call.due_at <= timezone.now():
        state, reason = _LAPSES[call.state]
        move(Actor.system(call.tenant_id), call, state, reason=reason)
    return call


def move(
    actor: Actor, call: Call, state: State, *, reason: str, within: int | None = None, **detail: Any
) -> None:
    """Save the call in `state`, which lapses after `within` seconds. `reason` is for the model."""
    if state not in _NEXT.get(call.state, ()):
        raise wrong_state(call)
    now = timezone.now()
    if state == State.UNKNOWN:  # it waits for a person, perhaps for the first time
        call.group = routing.group_of(call)
    call.state, call.reason = state, reason
    call.due_at = now + timedelta(seconds=within) if within else None
    call.finished_at = None if state in PENDING else now
    call.save()
    audit.record(actor, f"call.{state}", call.id, version=call.version, **detail)


def wrong_state(call: Call) -> Conflict:
    return Conflict(
        f"The call is {call.state}. {call.reason}",
        code="wrong_state",
        state=call.state,
        version=call.version,
    )


@transaction.atomic
def current(call: Call) -> tuple[Call, bool]:
    """The call as it stands without waiting for a worker, and whether its run is eligible."""
    call = lock(call)
    if call.state == State.DISPATCHED and call.executor == "harness":
        # The answer may be taken for the lease, and a store may have been written to since.
        stores.inherit_lineage(call, registry.tool_named(call.tenant_id, call.tool).effective_label)
    if not preconditions.ineligibility(call.run):
        return call, True
    call.refresh_from_db()
    return call, False


def lapse_overdue(limit: int = 500) -> None:
    overdue = Call.objects.filter(due_at__lte=timezone.now()).select_related("run")
    for call in overdue.order_by("due_at")[:limit]:
        with transaction.atomic():
            lock(call)
