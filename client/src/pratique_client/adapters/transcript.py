"""Recording all that a model is about to read, whichever process or run produced it.

Each entry that a run has recorded or produced leaves a mark on the service. An entry with no mark
is reported, so a transcript that comes from elsewhere or was tampered with taints the run.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pratique_client._transport.session import stable_key
from pratique_client.adapters import marks
from pratique_client.models import Source
from pratique_client.runs import AsyncRun, ContentKind

Role = Literal["system", "user", "model", "result", "attachment", "hosted_search", "retrieval"]
_CONTENT: dict[Role, ContentKind] = {
    "attachment": "attachment",
    "hosted_search": "hosted_search",
    "retrieval": "retrieval",
}


@dataclass(frozen=True)
class Entry:
    """A piece of a transcript. `id` is a tool call's id, or the digest of a file."""

    role: Role
    text: str
    id: str = ""
    uri: str = ""
    truncated: bool = False

    @property
    def key(self) -> str:
        return stable_key(self.role, self.text, self.id, self.uri)


class Transcript:
    def __init__(self, run: AsyncRun) -> None:
        self.run = run
        # The ids of calls that a gated tool or the framework is answering in this process, each
        # with the value for its answer's mark: a provisional note, or "".
        self.local_answers: dict[str, str] = {}
        # What the model will read though it is not in its next input, such as a provider's history.
        self.implied: list[Entry] = []
        self._known: dict[str, str] = {}

    async def read(self, entries: Sequence[Entry], *, sub_agent: bool) -> None:
        """Report the entries that have no mark. A sub-agent's prompt is not the user's words."""
        implied = self.implied.copy()
        entries = [*implied, *entries]
        keys = _keys(entries)
        uncached = [(k, e.key) for k, e in zip(keys, entries, strict=True) if k not in self._known]
        self._known.update(await self.find(list({key for pair in uncached for key in pair})))
        turn = max(
            (at for at, e in enumerate(entries) if e.role in ("model", "result")), default=-1
        )
        content: dict[ContentKind, list[Source]] = {}
        new, messages = {}, []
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
                kind = _CONTENT.get(entry.role, "history")
                content.setdefault(kind, []).append(Source(entry.text, entry.uri, entry.truncated))
        for kind, sources in content.items():
            await self.run.content(kind, *sources)
        for key, text in messages:
            await self.run.message(text, key=key)
        self.implied = [entry for entry in self.implied if entry not in implied]
        for entry in entries:
            if entry.role == "result":
                self.local_answers.pop(entry.id, None)
        await self.mark(new)

    def was_written(self, entry: Entry) -> bool:
        """Whether this run produced the entry. A user's real messages are marked by other keys."""
        return entry.key in self._known

    async def notes_on(self, answers: Sequence[Entry]) -> dict[str, str]:
        """Return the mark of each answer that this run's tools or framework gave, by its key."""
        uncached = [e for e in answers if e.key not in self._known]
        keys = [e.key for e in uncached if e.id not in self.local_answers]
        self._known.update(await self.find(keys))
        own = (e for e in answers if e.key in self._known or e.id in self.local_answers)
        return {entry.key: self._known.get(entry.key, "") for entry in own}

    async def mark_local_answers(self, entries: Sequence[Entry]) -> None:
        """Mark the entries that answer a call made in this process."""
        answers = [e for e in entries if e.role == "result" and e.id in self.local_answers]
        await self.mark_own([entry for entry in answers if entry.key not in self._known])

    async def mark_own(self, entries: Sequence[Entry], more: dict[str, str] | None = None) -> None:
        """Mark entries as produced by this run's model or tools, and set the marks in `more`."""
        await self.mark({**{entry.key: self._note_for(entry) for entry in entries}, **(more or {})})

    async def mark(self, values: Mapping[str, str]) -> None:
        self._known.update(values)
        await self.run.session.driver.arun(marks.put(self.run.session, self.run.id, values))

    async def find(self, keys: Sequence[str]) -> dict[str, str]:
        return await self.run.session.driver.arun(marks.find(self.run.session, self.run.id, keys))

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
