"""The outcome of a call, and the text that tells the model about it."""

import json
from dataclasses import dataclass
from typing import Any

from pratique_client.errors import (
    WITHHELD,
    AnswerLost,
    Denied,
    NotRun,
    OutcomeUnknown,
    Pending,
    RunPaused,
    TextWithheld,
    ToolFailed,
    Unavailable,
)
from pratique_client.models import Call

STARTED = "The call was started earlier and has no result yet. Do not repeat it."
ACCEPTED = "The call is cleared and waits to be carried out. Do not repeat it."
UNCERTAIN = "The call may or may not have taken effect. Do not repeat it."
ANSWER_LOST = (
    "Pratique's answer did not arrive. The call was not run here, but Pratique may have queued "
    "it, or carried it out itself. Do not repeat it."
)
LOOKUP_FAILED = "Pratique could not be asked about the call, which may have run. Do not repeat it."


@dataclass(frozen=True)
class Outcome:
    """The result of a request. `text` is what to tell the model, whatever happened.

    `value` is what the function returned or, if the tool ran elsewhere, the stored text. `source`
    is the id under which the service keeps the output.
    """

    text: str
    call: Call | None = None
    value: Any = None
    error: Exception | None = None
    source: str | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def pending(self) -> bool:
        return isinstance(self.error, Pending) and self.error.call is self.call

    @property
    def withheld(self) -> bool:
        """Whether the call was made, but `text` is a notice in place of its result."""
        return isinstance(self.error, TextWithheld) and self.error.call is self.call

    def unwrap(self) -> Any:
        """Return `value`, or raise `error`."""
        if self.error is not None:
            raise self.error
        return self.value


def is_paused(call: Call) -> bool:
    return call.withheld or call.state == "held" or call.rule == "run_paused"


def was_in_doubt(call: Call) -> bool:
    """Whether the call started and gave no clear result, even if a person has settled it since."""
    return call.state in ("dispatched", "unknown") or "settled_by" in call.receipt


def refused(error: Exception, call: Call | None = None) -> Outcome:
    return Outcome(str(error), call, error=error)


def withheld(call: Call) -> Outcome:
    """Return the outcome of a call whose output or error the model must not see."""
    caution = f"\n{UNCERTAIN}" if call.state == "unknown" else ""
    return refused(TextWithheld(with_edit_notice(call, WITHHELD + caution), call), call)


def lookup_failed(error: NotRun, call: Call | None = None) -> Outcome:
    """Return the outcome of an earlier call whose state could not be fetched."""
    if not isinstance(error, Unavailable):
        return Outcome(f"{LOOKUP_FAILED} ({error})", call, error=error)
    lost = AnswerLost(LOOKUP_FAILED, call)
    lost.__cause__ = error
    return refused(lost, call)


def with_edit_notice(call: Call, text: str) -> str:
    """Prefix `text` with a reviewer's edit, if any, so that the model knows what really ran."""
    if not call.edited:
        return text
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return f"A reviewer changed this call. Its arguments were: {arguments}\n\n{text}".rstrip()


def from_call(call: Call) -> Outcome:
    """Return the outcome that a call's stored state implies, without running anything."""
    if is_paused(call):
        return refused(RunPaused(call=call, ran=[call] if call.started else []), call)
    if call.withhold:
        return withheld(call)
    result = call.result or {}
    text, source = result.get("text", call.reason), result.get("source")
    error: Exception
    match call.state:
        case "succeeded":
            return Outcome(with_edit_notice(call, text), call, text, source=source)
        case "failed":
            error = ToolFailed(with_edit_notice(call, text), call)
        case "unknown":
            error = OutcomeUnknown(with_edit_notice(call, UNCERTAIN), call)
        case "dispatched" if call.executor == "harness":
            error = OutcomeUnknown(with_edit_notice(call, STARTED), call)
        case "approved" | "dispatched":
            error = Pending(with_edit_notice(call, ACCEPTED), call)
        case "queued":
            error = Pending(call.reason, call)
        case _:
            error = Denied(call.reason, call)
    return Outcome(str(error), call, error=error, source=source)
