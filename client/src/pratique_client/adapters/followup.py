"""Keeping what a transcript says about its tool calls true.

A transcript falls behind when the conversation goes on without the answer to a call, when the
framework or the application answers in the tool's place, and when the answer was provisional, such
as "queued" or "may have taken effect". In the first two cases nothing would ever run a call that
still waits, so it is cancelled.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pratique_client import calls, outcomes
from pratique_client.adapters import marks
from pratique_client.errors import ApiError, Denied, RunPaused
from pratique_client.models import Call, Outcome
from pratique_client.session import Session, stable_key
from pratique_client.steps import Steps

UNDECIDED = "undecided:"  # a mark in place of a call's id, followed by the key to decide it under
CANCELLED = (
    "The call has not run. It was cancelled, as the conversation went on without waiting for it. "
    "If the user still wants it, make it again."
)
STOPPED = "This tool was stopped while calls of its own waited for review."


@dataclass(frozen=True)
class Doubt:
    """A call in a transcript whose answer is missing, another's, or provisional."""

    key: str  # of the mark that holds the call's id
    run_id: str  # which has that mark
    answered: bool
    note: str = ""  # from `note_on`, if the answer is our own


def inner_marks(key: str, call_ids: Iterable[str]) -> dict[str, str]:
    """Return marks that tie the waiting calls of a sub-agent to the tool call that runs it."""
    return {_inner_key(key, index): id for index, id in enumerate(call_ids)}


def note_on(outcome: Outcome) -> str:
    """Return what to keep with an answer for a later `Doubt`. A final answer gets none."""
    call = outcome.call
    if call is None or not (call.waiting or call.state in ("dispatched", "unknown")):
        return ""
    return f"{call.state}:{call.id}"


def corrections(
    session: Session, run_id: str, doubts: Sequence[Doubt]
) -> Steps[list[Outcome | None]]:
    """Return what to tell the model about each call, or None if the transcript may stand."""
    found: dict[str, str] = {}
    for marked in {doubt.run_id for doubt in doubts}:
        keys = [each.key for each in doubts if each.run_id == marked and not each.note]
        found |= yield from marks.find(session, marked, [*keys, *(_inner_key(k, 0) for k in keys)])
    told = []
    for doubt in doubts:
        steps = (
            _since(session, run_id, doubt) if doubt.note else _left(session, run_id, doubt, found)
        )
        try:
            told.append((yield from steps))
        except ApiError as error:
            if error.status != 404:  # another agent's call, in a conversation that it handed over
                raise
            told.append(None)
    return told


def _since(session: Session, run_id: str, doubt: Doubt) -> Steps[Outcome | None]:
    state, _, call_id = doubt.note.partition(":")
    call, _ = yield from calls.fetch(session, call_id)
    return None if call.state == state else _standing(run_id, call)


def _left(
    session: Session, run_id: str, doubt: Doubt, found: Mapping[str, str]
) -> Steps[Outcome | None]:
    """Cancel what still waits of a call that the conversation has left behind."""
    inner: list[Call] = []
    call_id = found.get(_inner_key(doubt.key, 0))
    while call_id:
        inner.append((yield from withdraw(session, call_id)))
        key = _inner_key(doubt.key, len(inner))
        call_id = (yield from marks.find(session, doubt.run_id, [key])).get(key)
    if inner and not doubt.answered:
        text = "\n".join([STOPPED, *(f"{call.tool}: {call.reason}" for call in inner)])
        return outcomes.refused(Denied(text))
    if (call_id := found.get(doubt.key, UNDECIDED)).startswith(UNDECIDED):
        return None
    call = yield from withdraw(session, call_id)
    if doubt.answered:  # that answer stands, unless its author cannot have known what the call did
        unknowable = outcomes.was_in_doubt(call) or (call.started and call.executor != "harness")
        return _standing(run_id, call) if unknowable else None
    if call.state == "cancelled":
        return outcomes.refused(Denied(CANCELLED, call), call)
    return _standing(run_id, call)


def withdraw(session: Session, call_id: str) -> Steps[Call]:
    """Cancel a call if it still waits, and return it as it then stands."""
    call, _ = yield from calls.fetch(session, call_id)
    if not call.waiting or outcomes.is_paused(call):  # a held call is for security staff to judge
        return call
    try:
        return (yield from calls.cancel(session, call_id))
    except ApiError as error:
        if error.status != 409:  # with a 409, a reviewer or another process got there first
            raise
    return (yield from calls.fetch(session, call_id))[0]


def _standing(run_id: str, call: Call) -> Outcome:
    """Another run's output is left out, as this run has no record of having seen it."""
    outcome = outcomes.standing(call)
    if isinstance(outcome.error, RunPaused):
        raise outcome.error
    return outcome if call.run == run_id else replace(outcome, text=call.reason)


def _inner_key(key: str, index: int) -> str:
    return stable_key(key, index)
