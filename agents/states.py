"""A call's states, and the only code that writes them.

Each change is saved together with its audit row. The caller holds the lock of the call's run
(`calls.locking.lock`), or holds the tenant's lock exclusively.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.db.bulk import Among
from agents.db.compiled import insert
from agents.errors import Conflict
from agents.gate import approvers
from agents.masking import finished_calls
from agents.models import Call
from agents.worker.wake import wake

State = Call.State

WAITING = (State.QUEUED, State.APPROVED, State.HELD)  # has not run, and still may
PENDING = (*WAITING, State.DISPATCHED)  # has no outcome yet

_FIRST = {State.DENIED, State.QUEUED, State.APPROVED, State.DISPATCHED}
_STOPPED = {State.DENIED, State.EXPIRED, State.CANCELLED, State.HELD, State.QUEUED}
_NEXT: dict[str, set[State]] = {
    State.QUEUED: {*_STOPPED, State.APPROVED, State.REJECTED},
    State.APPROVED: {*_STOPPED, State.DISPATCHED},
    State.HELD: {State.QUEUED, State.REJECTED, State.CANCELLED},
    State.DISPATCHED: {State.SUCCEEDED, State.FAILED, State.UNKNOWN},
    State.UNKNOWN: {State.SUCCEEDED, State.FAILED, State.UNKNOWN},
    # A late result outranks what a person concluded without it.
    State.SUCCEEDED: {State.SUCCEEDED, State.FAILED},
    State.FAILED: {State.SUCCEEDED, State.FAILED},
}


def first_state(decision: str, executor: str) -> State:
    """Return the state in which a call starts. For a harness, `allow` is itself the lease."""
    allowed = State.DISPATCHED if executor == "harness" else State.APPROVED
    return {"deny": State.DENIED, "review": State.QUEUED}.get(decision, allowed)


@contextmanager
def creating(
    actor: Actor, call: Call, state: State, *, within: int | None, **detail: Any
) -> Iterator[None]:
    """Give a newly decided call its first state, which lapses after `within` seconds.

    The decision is audited first, so that it precedes whatever the block causes, such as a taint.
    The call is inserted last, so that the columns which the block sets cost no second statement.
    """
    if state not in _FIRST:
        raise ValueError(f"No call starts as {state}.")
    _enter(call, state, call.created_at, within)
    audit.record(
        actor,
        "call.decided",
        call.id,
        run=call.run_id,
        tool=call.tool,
        decision=call.decision,
        rule=call.rule,
        label_version=call.label_version,
        digest=audit.keyed(call.digest),
        **({"plan": call.plan_id} if call.plan_id else {}),
        **({"observed": call.observed_rule} if call.observed_rule else {}),
        **detail,
    )
    yield
    insert(call)


def move(
    actor: Actor, call: Call, state: State, *, reason: str, within: int | None = None, **detail: Any
) -> None:
    """Save the call in `state`, which lapses after `within` seconds.

    `reason` is shown to the model, and `detail` goes into the audit row.
    """
    if state not in _NEXT.get(call.state, ()):
        raise wrong_state(call)
    if state == State.UNKNOWN:  # the call now waits for a person, perhaps for the first time
        call.group = call.deciding_group()
        if call.approver == approvers.USER:  # only staff settle a call
            call.approver = approvers.EITHER
    call.reason = reason
    _enter(call, state, timezone.now(), within)
    call.save()
    audit.record(actor, f"call.{state}", call.id, version=call.version, **detail)
    if call.review_rules and state != State.DISPATCHED:  # an application may be waiting to resume
        wake("agents.notify")


def move_all(
    actor: Actor,
    calls: QuerySet[Call],
    state: State,
    *,
    action: str = "",
    detail: dict[str, Any] | None = None,
    **columns: Any,
) -> None:
    """Move those of `calls` that may go to `state`, in two statements however many they are.

    The calls lose their deadlines, and get the values in `columns`, such as a `reason`. A worker
    masks the credentials of those that finish.
    """
    movable = calls.filter(state__in=[each for each in _NEXT if state in _NEXT[each]])
    if audit.record_each(actor, action or f"call.{state}", movable, **detail or {}):
        finished_at = None if state in PENDING else timezone.now()
        movable.update(state=state, due_at=None, finished_at=finished_at, **columns)


def reassign(actor: Actor, calls: QuerySet[Call], approver: str) -> None:
    """Hand those of `calls` that wait for their user to `approver`, after a change of settings.

    It takes no run's lock and skips a call that is being saved, as each vote judges the call again.
    """
    open_to_users = {approvers.USER, approvers.EITHER} - {approver}
    waiting = calls.filter(state=State.QUEUED, approver__in=open_to_users)
    free = waiting.select_for_update(skip_locked=True, no_key=True, of=["self"])
    if ids := list(free.values_list("id", flat=True)):
        moved = Call.objects.filter(Among(ids))
        audit.record_each(actor, "call.reassigned", moved, approver=approver)
        moved.update(approver=approver)


def presume_sent(actor: Actor, call: Call, *, at: datetime, reason: str, **detail: Any) -> None:
    """Make a call `unknown` from any state, because it went out in the time that a restore lost."""
    call.state, call.dispatched_at = State.DISPATCHED, at
    move(actor, call, State.UNKNOWN, reason=reason, **detail)


def wrong_state(call: Call) -> Conflict:
    return Conflict(
        f"The call is {call.state}. {call.reason}",
        code="wrong_state",
        state=call.state,
        version=call.version,
    )


def _enter(call: Call, state: State, now: datetime, within: int | None) -> None:
    call.state = state
    call.due_at = now + timedelta(seconds=within) if within else None
    call.finished_at = None if state in PENDING else now
    if call.finished_at:
        finished_calls.mask(call)
