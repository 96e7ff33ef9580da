"""What to tell the model about a call."""

from __future__ import annotations

import json
from collections.abc import Sequence

from pratique_client._transport.session import PAUSED
from pratique_client.errors import (
    AnswerLost,
    Denied,
    NotRun,
    OutcomeUnknown,
    Pending,
    RunPaused,
    ToolFailed,
    Unavailable,
)
from pratique_client.models import Call, Outcome

STARTED = "The call was started earlier and has no result yet. Do not repeat it."
ACCEPTED = "The call is cleared and waits to be carried out. Do not repeat it."
UNCERTAIN = "The call may or may not have taken effect. Do not repeat it."
MAYBE_TAKEN = (
    "Pratique's answer did not arrive. The call was not run here, but Pratique may have queued "
    "it, or carried it out itself. Do not repeat it."
)
UNREADABLE = "Pratique could not be asked about the call, which may have run. Do not repeat it."


def is_paused(call: Call) -> bool:
    return call.withheld or call.state == "held" or call.rule == "run_paused"


def was_in_doubt(call: Call) -> bool:
    """Whether the call was started and gave no clear result, even if a person has settled it."""
    return call.state in ("dispatched", "unknown") or "settled_by" in call.receipt


def refused(error: Exception, call: Call | None = None) -> Outcome:
    return Outcome(str(error), call, error=error)


def unreadable(error: NotRun, call: Call | None = None) -> Outcome:
    """The outcome of an earlier call that the service could not be asked about."""
    if not isinstance(error, Unavailable):
        return Outcome(f"{UNREADABLE} ({error})", call, error=error)
    lost = AnswerLost(UNREADABLE, call)
    lost.__cause__ = error
    return refused(lost, call)


def paused(call: Call | None, ran: Sequence[Call]) -> RunPaused:
    return RunPaused(PAUSED, call, ran)


def told(call: Call, text: str) -> str:
    """The model must not go on believing that its own arguments ran."""
    if not call.edited:
        return text
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return f"A reviewer changed this call. Its arguments were: {arguments}\n\n{text}".rstrip()


def standing(call: Call) -> Outcome:
    """The outcome of a call that is not being run here and now."""
    if is_paused(call):
        return refused(paused(call, [call] if call.started else []), call)
    result = call.result or {}
    text, source = result.get("text", call.reason), result.get("source")
    error: Exception
    match call.state:
        case "succeeded":
            return Outcome(told(call, text), call, text, source=source)
        case "failed":
            error = ToolFailed(told(call, text), call)
        case "unknown":
            error = OutcomeUnknown(told(call, UNCERTAIN), call)
        case "dispatched" if call.executor == "harness":
            error = OutcomeUnknown(told(call, STARTED), call)
        case "approved" | "dispatched":
            error = Pending(told(call, ACCEPTED), call)
        case "queued":
            error = Pending(call.reason, call)
        case _:
            error = Denied(call.reason, call)
    return Outcome(str(error), call, error=error, source=source)
