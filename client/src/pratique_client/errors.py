"""What can go wrong. The text of an error about a call is fit to show the model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pratique_client.models import Call


class PratiqueError(Exception):
    """`call` is the call that the error is about, if the service knows of one."""

    def __init__(self, message: str, call: Call | None = None) -> None:
        super().__init__(message)
        self.call = call


class NotRun(PratiqueError):
    """The tool was not run here."""


class Denied(NotRun):
    """The gate or a reviewer said no, or the call expired or was cancelled."""


class Pending(NotRun):
    """The call waits for a reviewer or for the service's worker. Pass `call` to `execute`."""

    call: Call


class InvalidCall(NotRun):
    """No such tool, or the arguments do not fit it. The service was not asked."""


class NoRun(NotRun):
    """There is no started run to make the call in."""


class Unavailable(NotRun):
    """The service gave no usable answer, which counts as a denial."""


class ApiError(NotRun):
    """The service refused the request itself. `code` names the cause."""

    def __init__(self, message: str, status: int = 0, problem: dict[str, Any] | None = None):
        super().__init__(message)
        self.status = status
        self.problem = problem or {}
        self.code: str = self.problem.get("code", "")


class Superseded(ApiError):
    """Another correction of that record got there first. Recall `by`, and decide again."""

    @property
    def by(self) -> str:
        return str(self.problem["superseded_by"])


class RunPaused(PratiqueError):
    """The run saw quarantined material. Drop its transcript and go on in `run.rebuilt()`.

    `ran` holds those of the calls asked for that had run by then. Do not repeat them.
    """

    def __init__(self, message: str, call: Call | None = None, ran: Sequence[Call] = ()) -> None:
        super().__init__(message, call)
        self.ran = list(ran)

    def __str__(self) -> str:
        how = {"succeeded": "ran", "failed": "was tried and failed"}
        ran = (
            f"The call to {c.tool} {how.get(c.state, 'may have run')}: do not repeat it."
            for c in self.ran
        )
        return " ".join([*ran, super().__str__()])


class SnapshotInvalidated(PratiqueError):
    """Its run had seen quarantined material. So many `sources` and `records` are still eligible.

    `rebuild()`, awaited on an async client, brings them into the run and returns the `Material`.
    """

    def __init__(self, message: str, sources: int, records: int, rebuild: Callable[[], Any]):
        super().__init__(message)
        self.sources, self.records, self.rebuild = sources, records, rebuild


class OutcomeUnknown(PratiqueError):
    """The call may have taken effect. A tool can raise this to say so of itself."""


class AnswerLost(Unavailable, OutcomeUnknown):
    """Nothing ran here, but the service may have the call and did not say what came of it."""


class ToolFailed(PratiqueError):
    """The call failed in the worker or an earlier process, or at a refusal inside its function."""


class Edited(PratiqueError):
    """The call ran with a reviewer's arguments, and its `value` has no room to say so."""

    def __init__(self, message: str, call: Call | None = None, value: Any = None) -> None:
        super().__init__(message, call)
        self.value = value
