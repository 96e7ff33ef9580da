"""The values that go to and come from the service."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pratique_client.errors import Pending, Unavailable

if TYPE_CHECKING:
    from pratique_client.tools import Tool

Json = dict[str, Any]
T = TypeVar("T")


def parse(shape: type[T], body: Any) -> T:
    """Fill a dataclass from an answer. Fields that a newer service adds are dropped."""
    names = {each.name for each in fields(shape)}  # type: ignore[arg-type]  # always a dataclass
    try:
        return shape(**{name: body[name] for name in names if name in body})
    except TypeError as error:
        raise Unavailable(f"Pratique's answer is no {shape.__name__}.") from error


@dataclass(frozen=True)
class Source:
    """A piece of text and where it is from. `truncated` says that the model saw more of it."""

    text: str
    uri: str = ""
    truncated: bool = False


@dataclass(frozen=True)
class Output:
    """What a tool returns when it has more to say than a value.

    `sources` are its separate origins, such as a search's hits. Without a `value`, the model is
    shown those. `receipt` holds the executing system's own ids.
    """

    value: Any = None
    uri: str = ""
    sources: Sequence[Source] = ()
    receipt: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """A call that the model wants. `arguments` may be the JSON text that it wrote.

    `key`, such as a framework's tool-call id, names the call within its run: asking again finds
    the same call. `content` is the text that the arguments only refer to, and `support` the memory
    records that the call relies on.
    """

    tool: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    key: str | None = None
    content: Mapping[str, str] = field(default_factory=dict)
    support: Sequence[str] = ()


@dataclass(frozen=True)
class Call:
    """A call as the service last described it."""

    id: str
    run: str
    tool: str
    version: int
    state: str
    decision: Literal["allow", "review", "deny"]
    rule: str
    reason: str
    executor: str
    arguments: Json | None
    edited: bool = False
    withheld: bool = False
    sealed: bool = False  # `arguments` and `result` show handles, as the run is still clean
    plan: Mapping[str, str | None] | None = None  # the one that let it through
    observed: Mapping[str, str] | None = None  # in observe mode, what the gate would have answered
    content: Mapping[str, str] | None = None  # with its handles resolved, if it carried any
    content_digests: Mapping[str, str] = field(default_factory=dict)
    result: Mapping[str, str] | None = None
    receipt: Json = field(default_factory=dict)
    requested_again: str | None = None  # the id of the call that took its place

    @property
    def waiting(self) -> bool:
        """It has not run, and still may."""
        return self.state in ("queued", "approved", "held")

    @property
    def started(self) -> bool:
        """It was handed to whatever executes it. `state` says what came of that."""
        return self.state in ("dispatched", "succeeded", "failed", "unknown")


@dataclass(frozen=True)
class Outcome:
    """What came of a request. `text` is what to tell the model, whatever happened.

    `value` is what the function returned or, if it ran elsewhere, the stored text. `source` is
    the id under which the service keeps the output.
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

    def unwrap(self) -> Any:
        """Return `value`, or raise `error`."""
        if self.error is not None:
            raise self.error
        return self.value


@dataclass(frozen=True)
class RunStatus:
    id: str
    user: str
    state: Literal["active", "paused", "ended"]
    tainted: bool
    private: bool
    observe_mode: bool = False


@dataclass(frozen=True)
class Offer:
    """A tool worth showing the model this turn."""

    tool: Tool
    mode: Literal["direct", "review"]


@dataclass(frozen=True)
class Rendered:
    html: str
    markdown: str
