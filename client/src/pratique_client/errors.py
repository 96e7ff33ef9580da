"""The client's exceptions. The text of an error about a call is safe to show the model."""

from collections.abc import Callable, Sequence
from typing import Any

from pratique_client.models import Call

PAUSED = "This run saw material that was later quarantined. It must be rebuilt."
WITHHELD = (
    "The call was made, but its result is withheld: the user is not known to be among those who "
    "may learn it. Do not repeat the call."
)


class PratiqueError(Exception):
    """The base of the client's errors. `call` is the call concerned, if the service has one."""

    def __init__(self, message: str, call: Call | None = None) -> None:
        super().__init__(message)
        self.call = call


class NotRun(PratiqueError):
    """The tool was not run in this process."""


class Denied(NotRun):
    """The gate or a reviewer refused, or the call expired or was cancelled."""


class Pending(NotRun):
    """The call waits for a reviewer or for the service's worker. Pass `call` to `execute`."""

    call: Call


class InvalidCall(NotRun):
    """The tool is unknown, or the arguments do not fit the tool. The service was not asked."""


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
    """Another correction replaced the record first. Recall the record `by`, and decide again."""

    @property
    def by(self) -> str:
        return str(self.problem["superseded_by"])


class RunPaused(PratiqueError):
    """The run saw quarantined material. Drop its transcript and continue in `run.rebuilt()`.

    `ran` lists the requested calls that had already run. Do not repeat them.
    """

    def __init__(
        self, message: str = PAUSED, call: Call | None = None, ran: Sequence[Call] = ()
    ) -> None:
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
    """The snapshot cannot be restored, because its run had seen quarantined material.

    `sources` and `records` count what is still usable. `rebuild()`, awaited on an async client,
    brings those into the run and returns them as `Material`.
    """

    def __init__(self, message: str, sources: int, records: int, rebuild: Callable[[], Any]):
        super().__init__(message)
        self.sources, self.records, self.rebuild = sources, records, rebuild


class OutcomeUnknown(PratiqueError):
    """The call may have taken effect. A tool raises this when it cannot tell whether it did."""


class AnswerLost(Unavailable, OutcomeUnknown):
    """The service's answer was lost. Nothing ran here, but the call may have run elsewhere."""


class ToolFailed(PratiqueError):
    """The tool failed in the worker or an earlier process, or a call inside it was refused.

    A tool may raise it too, to state the `audience` of its error's text.
    """

    def __init__(
        self, message: str, call: Call | None = None, *, audience: Sequence[str] | None = None
    ) -> None:
        super().__init__(message, call)
        self.audience = audience


class TextWithheld(PratiqueError):
    """A result, message or content must not reach the model, as the run's user may not learn it."""

    def __init__(self, message: str = WITHHELD, call: Call | None = None) -> None:
        super().__init__(message, call)


class Edited(PratiqueError):
    """The call ran with a reviewer's arguments, and its `value` is no text to add a notice to."""

    def __init__(self, message: str, call: Call | None = None, value: Any = None) -> None:
        super().__init__(message, call)
        self.value = value
