"""A request's transcript as marks and reports.

Each answer leaves a *head*: a mark of it and the whole transcript before it. A request that follows
a head need only report its end. Each entry has its own mark too, for when the agent has
trimmed or edited the transcript.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pratique_client._transport.session import stable_key
from pratique_client.adapters import hosted
from pratique_client.adapters.marks import MARKS_PER_REQUEST
from pratique_client.adapters.transcript import Entry
from pratique_client.adapters.turns import Text
from pratique_client.models import Json
from pratique_client.proxy.exchange import REASONING, Ending, Prompt
from pratique_client.proxy.quotes import phrases
from pratique_client.proxy.settings import ANONYMOUS

DISTINCTIVE_CHARS = 40  # a user may well write a shorter text that some model has written too
HEADS_PER_ANSWER = 8
QUOTES_PER_TEXT = 16
_ANSWERS = ("model", "hosted_search")


@dataclass(frozen=True)
class Identity:
    """Whose chat a request belongs to, as far as its headers and the command line say."""

    user: str
    conversation: str = ""


class History:
    def __init__(self, prompt: Prompt, identity: Identity, *, start_clean: bool) -> None:
        self._prompt, self._user, self._start_clean = prompt, identity.user, start_clean
        self._instructions = list(takewhile(lambda each: each.role == "system", prompt.entries))
        self._instructions_digest = _chain(self._instructions).hexdigest()
        entries = [*_stored(prompt.previous), *prompt.entries[len(self._instructions) :]]
        self.new = _last(entries, lambda each: each.role not in _ANSWERS)
        self._earlier = entries[: len(entries) - len(self.new)]
        self._answer = _last(self._earlier, lambda each: each.role in _ANSWERS)
        self._chain = _chain(self._earlier[: len(self._earlier) - len(self._answer)])
        written = [each for each in self._answer if each.role == "model"] or self._answer
        self._follows = self._heads(self._chain, written[-1:])
        _chain(self._answer, self._chain)
        self._places = [_chain([each], self._chain).hexdigest() for each in self.new]
        name = identity.conversation
        self._name = name and stable_key("conversation", name)
        self.request = stable_key("request", name, self._heads(self._chain, [Entry("model", "")]))

    def thread(self, calls: Sequence[str], *, whole: bool) -> Json:
        """Return what the service finds the run by. `calls` are the marks of this request's calls.

        The last answer's head is tried first. With `whole`, all of the transcript counts.
        """
        thread: Json = {"user": self._user, "request": self.request, "follows": self._follows}
        thread |= {"name": self._name} if self._name else {}
        if self._follows and not whole:
            return thread
        anonymous = self._user == ANONYMOUS and not self._prompt.user
        quotes = self._quote_marks(self._said(), MARKS_PER_REQUEST)
        return thread | {
            "holds": self._holds(),
            "quotes": [*quotes.values()],
            "calls": calls,
            "anonymous": anonymous,
        }

    def _holds(self) -> list[str]:
        """Return the marks by which to find the run without a head, the newest first.

        Only what a run's own model wrote counts, as many chats may begin with one example or file.
        A message may be such a text too: the summary of a compacted chat.
        """
        entries = [*self._instructions, *self._earlier, *self.new]
        written = (
            each if each.role == "model" else Entry("model", each.text)
            for each in reversed(entries)
            if each.role == "model"
            or (each.role in ("user", "system") and len(each.text) >= DISTINCTIVE_CHARS)
        )
        return list(dict.fromkeys(map(self._own, written)))[:MARKS_PER_REQUEST]

    def texts(self, *, whole: bool) -> Iterator[tuple[Text, Entry]]:
        """Yield the reports of the new entries or, with `whole`, of all that may lack a mark."""
        for entry in () if self._start_clean else self._instructions:
            yield self._text(entry, "paste", [entry.key], [entry.key]), entry
        for entry in dict.fromkeys(self._earlier if whole else self._answer):
            yield self._text(entry, entry.kind, [entry.key], [entry.key]), entry
        for entry, place in zip(self.new, self._places, strict=True):
            kind, unless = entry.kind, [entry.key if whole else place]
            if entry.role == "system" and self._start_clean:
                continue
            if entry.role in ("user", "system"):
                kind = "user" if self._start_clean else "outsider"
                if self._start_clean:  # a link that a model wrote is not one that the user typed
                    unless.append(self._own(Entry("model", entry.text)))
            yield self._text(entry, kind, [place, entry.key], unless), entry

    def marks_after(self, ending: Ending, *, heads: bool) -> dict[str, str]:
        """Return the marks that account for an answer, and that let the next request follow it."""
        trusted = [each for each in self.new if each.role == "system"]
        answer = [*ending.entries, *_stored(ending.id)]
        marks = {each.key: "" for each in [*answer, *trusted]}
        # A model may repeat an example, with which other chats begin too.
        earlier = {(each.text, each.id) for each in self._earlier}
        original = (e for e in answer if e.role == "model" and (e.text, e.id) not in earlier)
        marks |= dict.fromkeys([*map(self._own, original), *self._quotable(ending)], "")
        # SDKs differ in which parts of an answer they send back, so several might come last.
        model = [each for each in ending.entries if each.role == "model"]
        written = [each for each in model if each.id == REASONING][-HEADS_PER_ANSWER:]
        written += [each for each in model if each.id != REASONING][-1:]
        keys = [*self._heads(self._chain, written), *self._heads(_chain([]), _stored(ending.id))]
        taken = self.request if self._name else ""  # or a chat with no name could take the head
        return marks | dict.fromkeys(keys if heads else (), taken)

    def _quotable(self, ending: Ending) -> list[str]:
        """Return marks for phrases of the answer and the new results that no message holds."""
        groups = [[each.text for each in self.new if each.role == "result"]]
        groups += ([e.text] for e in ending.entries if e.role == "model" and e.id != REASONING)
        found = [each for group in groups for each in self._quote_marks(group).items()]
        said = "\n".join(self._said()) if found else ""
        return [mark for phrase, mark in found if phrase not in said]

    def _quote_marks(self, texts: Iterable[str], most: int = QUOTES_PER_TEXT) -> dict[str, str]:
        """Return marks by phrase. Only a run that would start clean has taint to lose."""
        found = phrases(texts, most) if self._start_clean else []
        return {phrase: stable_key("quote", phrase) for phrase in found}

    def _said(self) -> Iterator[str]:
        return (each.text for each in self._prompt.entries if each.role in ("user", "system"))

    def _own(self, entry: Entry) -> str:
        """Return the key of the mark which says that the run's model wrote the entry."""
        return stable_key("own", self._prompt.user, entry.key)

    def _heads(self, asked: "hashlib._Hash", answers: Sequence[Entry]) -> list[str]:
        """Return two heads for each answer. The second is for instructions that keep changing."""
        return [
            stable_key("head", self._prompt.user, instructions, asked.hexdigest(), answer.key)
            for answer in answers
            for instructions in (self._instructions_digest, None)
        ]

    def _text(self, entry: Entry, kind: str, marks: list[str], unless: list[str]) -> Text:
        if entry.role != "result":
            return Text(kind, entry.source, marks, unless)
        failed = entry.id in self._prompt.failed
        return Text(kind, entry.source, marks, unless, call_key(entry.id), failed)


def call_key(id: str) -> str:
    """Return the key of the mark that holds the service's id for the call with the agent's `id`."""
    return stable_key("call", id)


def _stored(id: str) -> Sequence[Entry]:
    """Return an entry that stands for the history which the provider holds under `id`, if any."""
    return [hosted.history(id)] if id else []


def _last(entries: Sequence[Entry], fits: Callable[[Entry], bool]) -> list[Entry]:
    return list(takewhile(fits, reversed(entries)))[::-1]


def _chain(entries: Iterable[Entry], chain: "hashlib._Hash | None" = None) -> "hashlib._Hash":
    """Add entries to a running digest, or to a new one, and return it."""
    chain = chain or hashlib.sha256()
    parts = (f"{e.role}{e.id!r}{e.uri!r}{len(e.text)}:{e.text}" for e in entries)
    chain.update("".join(parts).encode(errors="surrogatepass"))
    return chain
