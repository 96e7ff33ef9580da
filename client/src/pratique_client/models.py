"""The values that go to and come from the service."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

Json = dict[str, Any]


class HasId(Protocol):
    @property
    def id(self) -> str: ...


def id_of(value: HasId | str) -> str:
    return value if isinstance(value, str) else value.id


def timestamp(name: str, when: datetime) -> str:
    """Return the value of the field `name` as the service takes it."""
    if when.utcoffset() is None:
        raise ValueError(f"`{name}` needs a time zone.")
    return when.isoformat()


@dataclass(frozen=True)
class Source:
    """A piece of text and its origin. `truncated` means that the model saw more than `text`.

    `audience` lists who may learn it: addresses, `*@domain`, audiences' names, `user` or `public`.
    `at` is when a message or reported content was written, if that is not now.
    """

    text: str
    uri: str = ""
    truncated: bool = False
    audience: Sequence[str] | None = None
    at: datetime | None = None


@dataclass(frozen=True)
class Output:
    """A tool's return value, with its origins and its receipt.

    `sources` are the separate origins, such as a search's hits. If there is no `value`, the model
    is shown the sources. `receipt` holds the ids that the executing system gave. `audience` is
    as for a `Source`: if the run's user is left out of it, or of a source's, all is withheld.
    """

    value: Any = None
    uri: str = ""
    sources: Sequence[Source] = ()
    receipt: Mapping[str, Any] = field(default_factory=dict)
    audience: Sequence[str] | None = None


@dataclass(frozen=True)
class Request:
    """A call that the model wants to make. `arguments` may be the JSON text that it wrote.

    `key`, such as a framework's tool-call id, names the call within its run: asking again finds the
    same call. `content` is text that the arguments only refer to, such as a draft's body. `support`
    lists the memory records that the call relies on. With `fill_defaults`, the gate and the
    approver also see the schema's defaults, though the tool does not get them.
    """

    tool: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    key: str | None = None
    content: Mapping[str, str] = field(default_factory=dict)
    support: Sequence[str] = ()
    fill_defaults: bool = False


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
    withheld: bool = False  # a quarantine keeps back its arguments and result
    # The run's user may not learn its result. None, if the service is too old to know audiences.
    withhold: bool | None = None
    sealed: bool = False  # `arguments` and `result` show handles, as the run is still clean
    plan: Mapping[str, str | None] | None = None  # the plan that allowed the call
    observed: Mapping[str, str] | None = None  # in observe mode, what the gate would have answered
    content: Mapping[str, str] | None = None  # the request's `content`, with handles resolved
    content_digests: Mapping[str, str] = field(default_factory=dict)
    preview: Json | None = None  # the `tool` and `arguments` of a read that must now be run
    result: Mapping[str, str] | None = None
    receipt: Json = field(default_factory=dict)
    requested_again: str | None = None  # the id of the call that replaced this call

    @property
    def waiting(self) -> bool:
        """Whether the call has not run yet, and still may."""
        return self.state in ("queued", "approved", "held")

    @property
    def started(self) -> bool:
        """Whether the call was handed to its executor. `state` gives the result."""
        return self.state in ("dispatched", "succeeded", "failed", "unknown")


@dataclass(frozen=True)
class RunStatus:
    """A run's state, and whether the run has seen untrusted (`tainted`) or `private` text."""

    id: str
    user: str
    state: Literal["active", "paused", "ended"]
    tainted: bool
    private: bool
    observe_mode: bool = False


@dataclass(frozen=True)
class Rendered:
    """A model's markdown in two forms, neither of which fetches anything when displayed."""

    html: str
    markdown: str
