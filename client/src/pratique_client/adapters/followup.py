"""Correcting what a transcript says about its tool calls. All three adapters use this.

A transcript goes out of date when the conversation goes on without the answer to a call, when the
framework or the application answers in the tool's place, and when the answer was provisional, such
as "queued" or "may have taken effect". In the first two cases nothing would ever run a call that
still waits, so the call is cancelled.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pratique_client import calls, outcomes
from pratique_client._transport.session import Session, route, stable_key, unless_not_found
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks
from pratique_client.errors import PAUSED, ApiError, Denied, RunPaused
from pratique_client.models import Call, Source
from pratique_client.outcomes import Outcome
from pratique_client.runs import Run

UNDECIDED = "undecided:"  # prefix of a mark that holds an idempotency key, not yet a call's id
CANCELLED = (
    "The call was cancelled while it waited, and has not run. "
    "If the user still wants it, make it again."
)
RECORD = "Pratique's record of this call:"
STOPPED = "This tool was stopped while calls of its own waited for review."


@dataclass(frozen=True)
class UnsettledCall:
    """A call in a transcript whose answer is missing, provisional, or not from the tool."""

    key: str  # of the mark that holds the call's id
    run_id: str  # of the run that has the mark
    answer: str | None
    note: str = ""  # from `provisional_note`, if the adapter wrote the answer
    copied: bool = False  # from another conversation, which may still wait for the call


def sub_agent_marks(key: str, call_ids: Iterable[str]) -> dict[str, str]:
    """Return marks that tie the waiting calls of a sub-agent to the tool call that runs it."""
    return {stable_key(key, index): id for index, id in enumerate(call_ids)}


def provisional_note(outcome: Outcome) -> str:
    """Return "state:call id" to store with a provisional answer, or "" for a final answer."""
    call = outcome.call
    if call is None or not (call.waiting or call.state in ("dispatched", "unknown")):
        return ""
    return f"{call.state}:{call.id}"


def corrections(
    session: Session, run_id: str, entries: Sequence[UnsettledCall]
) -> Steps[list[Outcome | None]]:
    """Return what to tell the model about each call, or None where the transcript is right."""
    found: dict[str, str] = {}
    for marked in {each.run_id for each in entries}:
        keys = [each.key for each in entries if each.run_id == marked and not each.note]
        keys += [stable_key(key, 0) for key in keys]
        found |= yield from marks.find(session, marked, keys)
    results = []
    for unsettled in entries:
        if unsettled.note:
            steps = _correct_provisional(session, run_id, unsettled)
        else:
            steps = _correct_abandoned(session, run_id, unsettled, found)
        results.append((yield from unless_not_found(steps)))
    yield from _stop_if_paused(session, run_id, results)
    return results


def abandon(session: Session, run_id: str, call_ids: Iterable[str]) -> Steps[list[Outcome]]:
    """Cancel those of the calls that still wait, and return what to tell the model about each."""
    results = []
    for call_id in call_ids:
        if call := (yield from unless_not_found(withdraw(session, call_id))):
            results.append(_unanswered(run_id, call))
    yield from _stop_if_paused(session, run_id, results)
    return results


def _stop_if_paused(session: Session, run_id: str, found: Sequence[Outcome | None]) -> Steps[None]:
    """Raise `RunPaused` with the calls' states if the run is paused, as no model will be told."""
    known = [outcome.call for outcome in found if outcome and outcome.call]
    if known and (yield from session.get(route("runs", run_id)))["state"] == "paused":
        cancelled = (
            f"The call to {c.tool} was cancelled." for c in known if c.state == "cancelled"
        )
        raise RunPaused(" ".join([*cancelled, PAUSED]), ran=[c for c in known if c.started])


def _correct_provisional(
    session: Session, run_id: str, unsettled: UnsettledCall
) -> Steps[Outcome | None]:
    """Return the call's outcome if its state has changed since the provisional answer."""
    state, _, call_id = unsettled.note.partition(":")
    call = yield from calls.fetch_latest(session, call_id)
    return None if (call.state, call.id) == (state, call_id) else _current_outcome(run_id, call)


def _correct_abandoned(
    session: Session, run_id: str, unsettled: UnsettledCall, found: Mapping[str, str]
) -> Steps[Outcome | None]:
    """Cancel a call that the conversation moved on from, and its sub-agent's calls, if waiting."""
    inner: list[Call] = []
    settle = calls.fetch_latest if unsettled.copied else withdraw
    call_id = found.get(stable_key(unsettled.key, 0))
    while call_id:
        inner.append((yield from settle(session, call_id)))
        key = stable_key(unsettled.key, len(inner))
        call_id = (yield from marks.find(session, unsettled.run_id, [key])).get(key)
    if inner and unsettled.answer is None:
        text = "\n".join([STOPPED, *(f"{call.tool}: {call.reason}" for call in inner)])
        return outcomes.refused(Denied(text))
    if (call_id := found.get(unsettled.key, UNDECIDED)).startswith(UNDECIDED):
        return None
    call = yield from settle(session, call_id)
    if unsettled.answer is None or outcomes.was_in_doubt(call):
        return _unanswered(run_id, call)
    if not call.started or (call.decision, call.executor) == ("allow", "harness"):
        return None
    # The answer may be a placeholder that says "cancelled". It may also be the true output, which
    # the application has shortened or redacted. So it stays, and the call's state is added.
    outcome, source = _current_outcome(run_id, call), Source(unsettled.answer)
    key = stable_key(unsettled.key, unsettled.answer)
    yield from Run.content.method(Run(session, id=run_id), "history", source, key=key)
    return replace(outcome, text=f"{unsettled.answer}\n\n{RECORD} {call.reason}")


def _unanswered(run_id: str, call: Call) -> Outcome:
    if call.state == "cancelled":
        return outcomes.refused(Denied(CANCELLED, call), call)
    return _current_outcome(run_id, call)


def withdraw(session: Session, call_id: str) -> Steps[Call]:
    """Cancel a call if it still waits, and return its resulting state."""
    call = yield from calls.fetch_latest(session, call_id)
    # Leave a held call for security staff to judge, and keep a call that someone requested again.
    if not call.waiting or outcomes.is_paused(call) or call.id != call_id:
        return call
    try:
        return (yield from calls.cancel(session, call_id))
    except ApiError as error:
        if error.status != 409:  # with a 409, a reviewer or another process got there first
            raise
    return (yield from calls.fetch_latest(session, call_id))


def _current_outcome(run_id: str, call: Call) -> Outcome:
    """Return the call's outcome, without its output if the output belongs to another run."""
    outcome = outcomes.from_call(call)
    if isinstance(outcome.error, RunPaused):
        raise outcome.error
    return outcome if call.run == run_id else replace(outcome, text=call.reason)
