"""Recording all that a model is about to read, whichever process or run produced it.

Each entry that a run has recorded or produced leaves a mark on the service. An entry with no mark
is reported, so a transcript that comes from elsewhere or was tampered with taints the run.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, get_args

from pratique_client import calls
from pratique_client._transport.session import Session, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks, turns
from pratique_client.errors import NotRun, RunPaused, TextWithheld
from pratique_client.models import Call, Request, Source
from pratique_client.runs import NOT_FOR_USER, ContentKind, Run

Role = Literal["system", "user", "model", "result", "attachment", "hosted_search", "retrieval"]
CACHED_RUNS = 1000


@dataclass(frozen=True)
class Entry:
    """A piece of a transcript. `id` is a tool call's id, or the digest of a file."""

    role: Role
    text: str
    id: str = ""
    uri: str = ""
    truncated: bool = False
    audience: Sequence[str] | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        return stable_key(self.role, self.text, self.id, self.uri)

    @property
    def kind(self) -> str:
        """The kind of content that it counts as, if its origin is unknown."""
        return self.role if self.role in get_args(ContentKind) else "history"

    @property
    def source(self) -> Source:
        return Source(self.text, self.uri, self.truncated, self.audience)


class Transcript:
    """What one run has recorded. It caches the run's marks, as none is ever removed."""

    def __init__(self, session: Session, run_id: str) -> None:
        self._session, self._run = session, Run(session, id=run_id)
        # The ids of calls that a gated tool or the framework is answering in this process, each
        # with the value for its answer's mark: a provisional note, or "".
        self.local_answers: dict[str, str] = {}
        # What the model will read though it is not in its next input, such as a provider's history.
        self.implied: list[Entry] = []
        self._known: dict[str, str] = {}

    def read(self, entries: Sequence[Entry], *, sub_agent: bool = False) -> Steps[None]:
        """Report the entries that have no mark. A sub-agent's prompt is not the user's words."""
        implied = self.implied.copy()
        entries = [*implied, *entries]
        keys = _keys(entries)
        turn = max(
            (at for at, e in enumerate(entries) if e.role in ("model", "result")), default=-1
        )
        unknown = [at for at, key in enumerate(keys) if key not in self._known]
        # The service skips a text that has a mark. Asking first saves sending it a long history.
        said = {at for at in unknown if at > turn and entries[at].role in ("user", "system")}
        if not all(at in said or self._is_local(entries[at]) for at in unknown):
            yield from self.marked(key for at in unknown for key in (keys[at], entries[at].key))
        if turns.WITHHELD in map(self._known.get, keys):
            raise TextWithheld(NOT_FOR_USER)
        new, content, messages = {}, [], []
        for at in unknown:
            if (key := keys[at]) in self._known:
                continue
            entry = entries[at]
            new[key], unless = self._note_for(entry), [key, entry.key]
            if self.was_written(entry) or self._is_local(entry):
                continue
            if at not in said:
                content.append(turns.Text(entry.kind, entry.source, [key], unless))
            elif entry.role == "user" and not sub_agent:
                messages.append(turns.Text("user", entry.source, [key], unless))
        if new:
            yield from self.begin(content + messages, new)
        self.implied = [entry for entry in self.implied if entry not in implied]
        for entry in entries:
            if entry.role == "result":
                self.local_answers.pop(entry.id, None)

    def begin(self, texts: Sequence[turns.Text], new: Mapping[str, str]) -> Steps[None]:
        """Report the texts and set the `new` marks, theirs included, in one request."""
        reported = {key for text in texts for key in text.marks}
        others = {key: value for key, value in new.items() if key not in reported}
        begun = yield from turns.begin(self._session, self._run.id, texts, others)
        if texts and begun.run.state == "paused":
            raise RunPaused()
        if begun.withheld:
            raise TextWithheld(NOT_FOR_USER)
        self._known.update(new)

    def mark_with_result(self, call: Call, keys: Sequence[str]) -> None:
        """Have the call's result set these marks, which saves `mark` a request."""
        remember = partial(self._known.update, dict.fromkeys(keys, ""))
        self._session.result_marks[call.id] = list(keys), remember

    def report(self, entries: Iterable[Entry], key: str | None = None) -> Steps[None]:
        """Report entries as untrusted content, whether or not they have a mark."""
        content: dict[Any, list[Source]] = {}  # by kind of content
        for entry in entries:
            content.setdefault(entry.kind, []).append(entry.source)
        for kind, sources in content.items():
            yield from Run.content.method(self._run, kind, *sources, key=key and f"{kind}:{key}")

    def was_written(self, entry: Entry) -> bool:
        """Whether this run produced the entry. A user's real messages are marked by other keys."""
        return entry.key in self._known

    def notes_on(self, answers: Sequence[Entry]) -> Steps[dict[str, str]]:
        """Return the mark of each answer that this run's tools or framework gave, by its key."""
        yield from self.marked(e.key for e in answers if e.id not in self.local_answers)
        own = (e for e in answers if e.key in self._known or e.id in self.local_answers)
        return {entry.key: self._known.get(entry.key, "") for entry in own}

    def mark_local_answers(self, entries: Sequence[Entry]) -> Steps[None]:
        """Mark the entries that answer a call made in this process."""
        answers = [e for e in entries if e.role == "result" and e.id in self.local_answers]
        return self.mark_own([entry for entry in answers if entry.key not in self._known])

    def mark_own(self, entries: Sequence[Entry]) -> Steps[None]:
        """Mark entries as produced by this run's model or tools."""
        return self.mark(self.marks_for(entries))

    def marks_for(self, entries: Sequence[Entry]) -> dict[str, str]:
        return {entry.key: self._note_for(entry) for entry in entries}

    def decide(
        self, requests: Mapping[str, Request], more: Mapping[str, str]
    ) -> Steps[list[Call | NotRun]]:
        """Have calls decided, and with that set `more` and mark each call's id under its key."""
        places = {key: at for at, key in enumerate(requests)}
        if len(more) + len(places) > marks.MARKS_PER_REQUEST:
            yield from self.mark(more)
            more = {}
        riding: dict[str, str | int] = {**more, **places}
        wanted = [*requests.values()]
        decided = yield from calls.decide_each(self._session, self._run.id, wanted, riding)
        ids = {key: c.id for key, c in zip(requests, decided, strict=True) if isinstance(c, Call)}
        if ids:
            self._known.update({**more, **ids})
        else:
            yield from self.mark(more)
        return decided

    def mark(self, values: Mapping[str, str]) -> Steps[None]:
        # A mark with no value is never changed, so one that is known need not be sent again.
        new = {key: value for key, value in values.items() if value or self._known.get(key) != ""}
        self._known.update(new)
        yield from marks.put(self._session, self._run.id, new)

    def marked(self, keys: Iterable[str]) -> Steps[set[str]]:
        """Return those of the keys that have a mark. Only uncached keys are looked up."""
        wanted = set(keys)
        uncached = [key for key in wanted if key not in self._known]
        self._known.update((yield from marks.find(self._session, self._run.id, uncached)))
        return {key for key in wanted if key in self._known}

    def _is_local(self, entry: Entry) -> bool:
        return entry.role == "result" and entry.id in self.local_answers

    def _note_for(self, entry: Entry) -> str:
        return self.local_answers.get(entry.id, "") if entry.role == "result" else ""


def _keys(entries: Sequence[Entry]) -> list[str]:
    """Return each entry's mark key. A user's repeated messages are numbered, as each is new."""
    repeats: Counter[str] = Counter()
    keys = []
    for entry in entries:
        key = entry.key
        repeats[key] += 1
        keys.append(stable_key(key, repeats[key]) if entry.role == "user" else key)
    return keys
