"""What the proxy needs of a provider's wire format. A format does no I/O and decides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry
from pratique_client.models import Json
from pratique_client.tools import Tool

REASONING = "reasoning"  # the `id` of a model's entry that many agents do not send back


class NotUnderstood(Exception):
    """A request or an answer holds something that might be a tool call or untrusted text."""


class UpstreamFailed(Exception):
    """The provider sent an error in the middle of a stream. `events` pass it on to the agent."""

    def __init__(self, events: Sequence["Event"]) -> None:
        super().__init__("The provider reported an error.")
        self.events = events


@dataclass(frozen=True)
class Event:
    """A server-sent event."""

    data: str
    name: str = ""


@dataclass(frozen=True)
class Prompt:
    """What an agent's request says.

    `entries` is all that the model would read, in order, with the instructions first. A call is
    its `ProposedCall.entry`, and a result has the call's id. An entry must not change when an SDK
    sends it back in another shape, or moves a cache marker.
    """

    entries: Sequence[Entry]
    tools: Sequence[Tool] = ()  # that the agent runs
    provider_tools: Sequence[Tool] = ()  # that the provider runs, with no call to decide
    stream: bool = False
    previous: str = ""  # the id of an earlier answer, whose history the provider holds
    one_call: bool = False  # the agent takes at most one call in an answer
    user: str = ""  # the provider's field for the end user
    notes: Sequence[str] = ()  # the keys of earlier exchanges' notes that this one needs
    failed: Collection[str] = ()  # the ids of calls whose result is marked as an error


@dataclass(frozen=True)
class Changes:
    """How the request that goes upstream differs from the agent's."""

    tools: Collection[str]  # the names of those to keep, of both kinds
    tainted: bool  # the answer's text must go through a tainted `StreamFilter`
    results: Mapping[Entry, str] = field(default_factory=dict)  # text to put in a result's place
    news: str = ""  # to add at the end of the agent's messages: what became of earlier calls
    notes: Mapping[str, str] = field(default_factory=dict)  # those of `Prompt.notes` that are set
    answered: Sequence[ProposedCall] = ()  # the calls whose results this request brings


@dataclass(frozen=True)
class Round:
    """One whole answer of the model. `hosted` is what the provider's own tools brought in."""

    calls: Sequence[ProposedCall] = ()
    hosted: Sequence[Entry] = ()


@dataclass(frozen=True)
class Ending:
    """The end of the agent's answer: `events` if it streams, and otherwise `body`."""

    events: Sequence[Event]
    body: Json
    entries: Sequence[Entry]  # the whole answer, as the agent's next `Prompt` will have it
    id: str = ""  # if a later request can name this answer as `previous`
    notes: Mapping[str, str] = field(default_factory=dict)  # ids to keep as marks, by key


class Exchange(ABC):
    """One request of an agent and its one answer, made of any number of rounds with the model.

    A round is `request`, then `feed` for each event or `take` for a whole body, then `end_round`.
    `answer_calls` comes between rounds. An approved call is handed over with no round at all.
    Any method may raise `NotUnderstood`.
    """

    path: ClassVar[str]  # such as "/v1/messages"
    prompt: Prompt

    @abstractmethod
    def __init__(self, body: Json) -> None:
        """Read the agent's request into `prompt`."""

    @abstractmethod
    def request(self, changes: Changes) -> Json:
        """Begin a round, and return the body to send upstream."""

    @abstractmethod
    def feed(self, event: Event) -> Sequence[Event]:
        """Take an upstream event, and return what the agent may have now: no part of a call."""

    @abstractmethod
    def take(self, body: Json) -> None:
        """Take an upstream answer that was not streamed."""

    @abstractmethod
    def end_round(self) -> Round:
        """Return what the model asked for. A stream that was cut short is not understood."""

    @abstractmethod
    def answer_calls(self, texts: Mapping[str, str]) -> None:
        """Add the last round, and a result for each of its calls by id, to later requests."""

    @abstractmethod
    def end(self, calls: Sequence[ProposedCall], notice: str, changes: Changes) -> Ending:
        """Return the answer's end: any held text, then `notice`, these calls and all the usage.

        A call may have other arguments than the model wrote, or come from no round. This changes
        nothing in the exchange, as it is also asked before the gate has decided.
        """

    def id_for(self, call: ProposedCall) -> str:
        """Return the id that the agent's next `Prompt` will have for this call and its result."""
        return call.id

    def storing_request(self, changes: Changes) -> Json | None:
        """Return a request that keeps the provider's history whole, if there will be no round.

        Its answer, which must not be streamed, goes to `stored`.
        """
        return None

    def stored(self, body: Json) -> None:  # noqa: B027 - most formats store nothing
        """Take the answer to `storing_request`."""

    @staticmethod
    @abstractmethod
    def error(status: int, message: str) -> Json:
        """Return an error's body in the provider's format."""

    @abstractmethod
    def error_events(self, status: int, message: str) -> Sequence[Event]:
        """Return the events that end a begun stream with an error."""
