"""Keeping what a transcript says about its tool calls true.

A transcript falls behind when the conversation goes on without the answer to a call, when the
framework or the application answers in the tool's place, and when the answer was provisional, such
as "queued" or "may have taken effect". In the first two cases nothing would ever run a call that
still waits, so it is cancelled.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pratique_client import calls, outcomes
from pratique_client._transport.session import PAUSED, Session, route, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks
from pratique_client.errors import ApiError, Denied, RunPaused
from pratique_client.models import Call, Outcome, Source
from pratique_client.runs import Run

T = TypeVar("T")

UNDECIDED = "undecided:"  # a mark in place of a call's id, followed by the key to decide it under
CANCELLED = (
    "The call was cancelled while it waited, and has not run. "
    "If the user still wants it, make it again."
)
RECORD = "Pratique's record of this call:"
STOPPED = "This tool was stopped while calls of its own waited for review."


@dataclass(frozen=True)
class Doubt:
    """A call in a transcript whose answer is missing, another's, or provisional."""

    key: str  # of the mark that holds the call's id
    run_id: str  # which has that mark
    answer: str | None
    note: str = ""  # from `note_on`, if the answer is our own
    copied: bool = False  # from another conversation, which may still wait for the call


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
        told.append((yield from _if_ours(steps)))
    yield from _stop_if_paused(session, run_id, told)
    return told


def abandon(session: Session, run_id: str, call_ids: Iterable[str]) -> Steps[list[Outcome]]:
    """Cancel those of the calls that still wait, and return what to tell the model about each."""
    told = []
    for call_id in call_ids:
        if call := (yield from _if_ours(withdraw(session, call_id))):
            told.append(_unanswered(run_id, call))
    yield from _stop_if_paused(session, run_id, told)
    return told


def _if_ours(steps: Steps[T]) -> Steps[T | None]:
    """Return None for another agent's call, as in a conversation that it handed over."""
    try:
        return (yield from steps)
    except ApiError as error:
        if error.status != 404:
            raise
    return None


def _stop_if_paused(session: Session, run_id: str, told: Sequence[Outcome | None]) -> Steps[None]:
    """No model reads the answers of a paused run, so the error says what became of the calls."""
    found = [outcome.call for outcome in told if outcome and outcome.call]
    if found and (yield from session.get(route("runs", run_id)))["state"] == "paused":
        cancelled = (
            f"The call to {c.tool} was cancelled." for c in found if c.state == "cancelled"
        )
        raise RunPaused(" ".join([*cancelled, PAUSED]), ran=[c for c in found if c.started])


def _since(session: Session, run_id: str, doubt: Doubt) -> Steps[Outcome | None]:
    state, _, call_id = doubt.note.partition(":")
    call = yield from _fetch(session, call_id)
    return None if (call.state, call.id) == (state, call_id) else _standing(run_id, call)


def _left(
    session: Session, run_id: str, doubt: Doubt, found: Mapping[str, str]
) -> Steps[Outcome | None]:
    """Cancel what still waits of a call that the conversation has left behind."""
    inner: list[Call] = []
    settle = _fetch if doubt.copied else withdraw
    call_id = found.get(_inner_key(doubt.key, 0))
    while call_id:
        inner.append((yield from settle(session, call_id)))
        key = _inner_key(doubt.key, len(inner))
        call_id = (yield from marks.find(session, doubt.run_id, [key])).get(key)
    if inner and doubt.answer is None:
        text = "\n".join([STOPPED, *(f"{call.tool}: {call.reason}" for call in inner)])
        return outcomes.refused(Denied(text))
    if (call_id := found.get(doubt.key, UNDECIDED)).startswith(UNDECIDED):
        return None
    call = yield from settle(session, call_id)
    if doubt.answer is None or outcomes.was_in_doubt(call):
        return _unanswered(run_id, call)
    if not call.started or (call.decision, call.executor) == ("allow", "harness"):
        return None
    # The answer may be a placeholder that says "cancelled". It may also be the true output, which
    # the application has shortened or redacted. So it stays, and the call's state is added.
    outcome, source = _standing(run_id, call), Source(doubt.answer)
    key = stable_key(doubt.key, doubt.answer)
    yield from Run.content.method(Run(session, id=run_id), "history", source, key=key)
    return replace(outcome, text=f"{doubt.answer}\n\n{RECORD} {call.reason}")


def _unanswered(run_id: str, call: Call) -> Outcome:
    if call.state == "cancelled":
        return outcomes.refused(Denied(CANCELLED, call), call)
    return _standing(run_id, call)


def _fetch(session: Session, call_id: str) -> Steps[Call]:
    call, _ = yield from calls.fetch(session, call_id)
    return (yield from calls.latest(session, call))


def withdraw(session: Session, call_id: str) -> Steps[Call]:
    """Cancel a call if it still waits, and return it as it then stands."""
    call = yield from _fetch(session, call_id)
    # A held call is for security staff to judge. One that was requested again is someone's wish.
    if not call.waiting or outcomes.is_paused(call) or call.id != call_id:
        return call
    try:
        return (yield from calls.cancel(session, call_id))
    except ApiError as error:
        if error.status != 409:  # with a 409, a reviewer or another process got there first
            raise
    return (yield from _fetch(session, call_id))


def _standing(run_id: str, call: Call) -> Outcome:
    """Another run's output is left out, as this run has no record of having seen it."""
    outcome = outcomes.standing(call)
    if isinstance(outcome.error, RunPaused):
        raise outcome.error
    return outcome if call.run == run_id else replace(outcome, text=call.reason)


def _inner_key(key: str, index: int) -> str:
    return stable_key(key, index)
