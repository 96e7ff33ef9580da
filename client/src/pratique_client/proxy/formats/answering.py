"""What the formats share in joining several rounds with the model into one answer."""

import json
import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from pratique_client._transport.session import stable_key
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry
from pratique_client.models import Json
from pratique_client.proxy.exchange import Changes, Event, Exchange, NotUnderstood, Round
from pratique_client.streaming import StreamFilter

# The end of one text and the start of the next, either side of a NUL, that would open an image, a
# tag or a diagram in an agent that joins them.
_SPLIT_OPENER = re.compile(r"!\0\[|<\0|[`~:]\0[`~:]|(?:```|~~~|:::)[ \t]*\w*[ \t]*\0")
_TAIL_CHARS = 100


class Text:
    """One block of an answer's text. `shown` is what the agent has been given of it."""

    def __init__(self, tainted: bool, after: str = "") -> None:
        self.shown, self.closed = "", False
        self._filter = StreamFilter() if tainted else None
        self._after = after[-_TAIL_CHARS:] if tainted else ""

    def feed(self, piece: str) -> str:
        """Add a piece, and return the text that the agent may now have."""
        if self.closed and piece:
            raise NotUnderstood("The provider sent more of a text that it had ended.")
        return self._show(self._filter.feed(piece) if self._filter else piece)

    def close(self, whole: str = "") -> str:
        """Return the text that was held back. `whole` is for a text that came in no pieces."""
        if self.closed:
            return ""
        rest = self._show(self._filter.close()) if self._filter else ""
        if whole and not self.shown:
            return self.feed(whole) + self.close()
        self.closed = True
        return rest

    def _show(self, text: str) -> str:
        if text and not self.shown and _SPLIT_OPENER.search(f"{self._after}\0{text[0]}"):
            text = f"\n{text}"
        self.shown += text
        return text


class Answering(Exchange):
    """An exchange that passes on a round's text as it comes, and keeps its calls back."""

    def __init__(self, body: Json) -> None:
        self._body = body
        self._head: Json = {}  # the first round's answer, whose id the agent has been given
        self._later: list[Json] = []  # the rounds so far and their results, for the next request
        self._usage: list[Json] = []  # of each round
        self._tainted = False
        self._last_text, self._before = Text(tainted=False), ""  # and the text before that one
        self._reset()

    def _reset(self) -> None:
        """Forget the last round."""
        self._hosted: list[Entry] = []
        self._complete = False

    def request(self, changes: Changes) -> Json:
        self._reset()
        self._tainted |= changes.tainted
        self._usage.append({})
        return self._upstream_body(changes)

    @abstractmethod
    def _upstream_body(self, changes: Changes) -> Json:
        """Return the agent's request with the changes, and with the rounds so far."""

    @abstractmethod
    def _calls(self) -> list[ProposedCall]:
        """Return the round's calls: none if it was cut off, as one may lack arguments."""

    def end_round(self) -> Round:
        if not self._complete:
            raise NotUnderstood("The provider's answer ended before it was complete.")
        calls = self._calls()
        if len({call.id for call in calls}) < len(calls):
            raise NotUnderstood("Two of the model's tool calls have the same id.")
        return Round(calls, self._hosted)

    def _new_text(self) -> Text:
        """Begin the next block of the answer's text."""
        self._before = self._last_text.shown or self._before
        self._last_text = Text(self._tainted, after=self._before)
        return self._last_text

    def _brought_in(self, entries: Sequence[Entry]) -> None:
        """Note what the provider's own tools gave the model. Later text is filtered."""
        outside = [entry for entry in entries if entry.role != "model"]
        self._hosted += outside
        self._tainted |= bool(outside)

    def _paragraph(self, text: str) -> str:
        """Return text to follow the answer so far, set apart from it."""
        return f"\n\n{text}" if text and (self._last_text.shown or self._before) else text

    def _total_usage(self, **zero: Any) -> Json:
        total: Json = {} if any(self._usage) else zero
        for usage in self._usage:
            total = added(total, usage)
        return total

    def _own_id(self, calls: Sequence[ProposedCall], notice: str) -> str:
        """Return an id for an answer that no round has made. A retry gets the same."""
        asked = [entry.key for entry in self.prompt.entries[-2:]]
        return stable_key(asked, self.prompt.previous, [call.key for call in calls], notice)[:32]


def added(total: Any, more: Any) -> Any:
    """Return two pieces of JSON as one: field by field, numbers summed and lists joined."""
    if isinstance(total, dict) and isinstance(more, dict):
        return total | {name: added(total.get(name), each) for name, each in more.items()}
    if isinstance(total, int | float | list) and not isinstance(total, bool) and more is not None:
        return total + more
    return total if more is None else more


def arguments_text(call: ProposedCall) -> str:
    """Return the arguments as the gate read them, so that no other parser can read others."""
    given = call.arguments
    return given if isinstance(given, str) else json.dumps(given)


def named_event(data: Json) -> Event:
    return Event(json.dumps(data), data["type"])


def openai_error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}
