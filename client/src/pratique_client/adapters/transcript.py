"""Recording all that a model is about to read, whichever process or run produced it.

Each entry that a run has recorded or produced leaves a mark on the service. An entry with no mark
is reported, so a transcript that comes from elsewhere or was tampered with taints the run.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pratique_client._transport.session import Session, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks
from pratique_client.models import Source
from pratique_client.runs import ContentKind, Run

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
        uncached = [(k, e.key) for k, e in zip(keys, entries, strict=True) if k not in self._known]
        yield from self.marked(key for pair in uncached for key in pair)
        turn = max(
            (at for at, e in enumerate(entries) if e.role in ("model", "result")), default=-1
        )
        new, content, messages = {}, [], []
        for at, (key, entry) in enumerate(zip(keys, entries, strict=True)):
            if key in self._known:
                continue
            new[key] = self._note_for(entry)
            if self.was_written(entry):
                continue
            if entry.role in ("user", "system") and at > turn:
                if entry.role == "user" and not sub_agent:
                    messages.append((key, entry.text))
            elif not (entry.role == "result" and entry.id in self.local_answers):
                content.append(entry)
        # Parallel tasks may read the same entries. The key has the service record them only once.
        yield from self.report(content, key=stable_key(*(entry.key for entry in content)))
        for key, text in messages:
            yield from Run.message.method(self._run, text, key=key)
        self.implied = [entry for entry in self.implied if entry not in implied]
        for entry in entries:
            if entry.role == "result":
                self.local_answers.pop(entry.id, None)
        yield from self.mark(new)

    def report(self, entries: Iterable[Entry], key: str | None = None) -> Steps[None]:
        """Report entries as untrusted content, whether or not they have a mark."""
        content: dict[Any, list[Source]] = {}  # by kind of content
        for entry in entries:
            kind = entry.role if entry.role in get_args(ContentKind) else "history"
            source = Source(entry.text, entry.uri, entry.truncated, entry.audience)
            content.setdefault(kind, []).append(source)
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

    def mark_own(self, entries: Sequence[Entry], more: dict[str, str] | None = None) -> Steps[None]:
        """Mark entries as produced by this run's model or tools, and set the marks in `more`."""
        return self.mark({entry.key: self._note_for(entry) for entry in entries} | (more or {}))

    def mark(self, values: Mapping[str, str]) -> Steps[None]:
        self._known.update(values)
        yield from marks.put(self._session, self._run.id, values)

    def marked(self, keys: Iterable[str]) -> Steps[set[str]]:
        """Return those of the keys that have a mark. Only uncached keys are looked up."""
        wanted = set(keys)
        uncached = [key for key in wanted if key not in self._known]
        self._known.update((yield from marks.find(self._session, self._run.id, uncached)))
        return {key for key in wanted if key in self._known}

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
