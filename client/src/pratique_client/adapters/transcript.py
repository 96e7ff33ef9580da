"""Accounting for all that a model is about to read, whichever process or run produced it.

Each entry that a run has accounted for leaves a mark on the service. An entry with no mark is
reported, so a transcript from elsewhere, or one that was tampered with, taints the run.
"""

from __future__ import annotations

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
        # Calls whose answer is being made in this process, by a gated tool or by the framework.
        # Each has the value for its answer's mark, which says if that answer is provisional.
        self.answering: dict[str, str] = {}
        # What the model will read though it is not in its next input, such as a provider's history.
        self.implied: list[Entry] = []
        self._known: dict[str, str] = {}

    async def read(self, entries: Sequence[Entry], *, delegated: bool) -> None:
        """Report what is new. A sub-agent's prompt is `delegated`: it is not the user's words."""
        implied = self.implied.copy()
        entries = [*implied, *entries]
        keys = _keys(entries)
        unsure = [(k, e.key) for k, e in zip(keys, entries, strict=True) if k not in self._known]
        self._known.update(await self.find(list({key for pair in unsure for key in pair})))
        turn = max(
            (at for at, e in enumerate(entries) if e.role in ("model", "result")), default=-1
        )
        content: dict[ContentKind, list[Source]] = {}
        new, said = {}, []
        for at, (key, entry) in enumerate(zip(keys, entries, strict=True)):
            if key in self._known:
                continue
            new[key] = self._note_for(entry)
            if self.was_written(entry):
                continue
            if entry.role in ("user", "system") and at > turn:
                if entry.role == "user" and not delegated:
                    said.append((key, entry.text))
            elif not (entry.role == "result" and entry.id in self.answering):
                kind = _CONTENT.get(entry.role, "history")
                content.setdefault(kind, []).append(Source(entry.text, entry.uri, entry.truncated))
        for kind, sources in content.items():
            await self.run.content(kind, *sources)
        for key, text in said:
            await self.run.message(text, key=key)
        self.implied = [entry for entry in self.implied if entry not in implied]
        for entry in entries:
            if entry.role == "result":
                self.answering.pop(entry.id, None)
        await self.mark(new)

    def was_written(self, entry: Entry) -> bool:
        """Whether a user-shaped entry is a tool's output. Messages are marked by other keys."""
        return entry.key in self._known

    async def notes_on(self, answers: Sequence[Entry]) -> dict[str, str]:
        """Return the mark of each answer that this run's tools or framework gave, by its key."""
        unsure = [e.key for e in answers if e.key not in self._known and e.id not in self.answering]
        self._known.update(await self.find(unsure))
        own = (e for e in answers if e.key in self._known or e.id in self.answering)
        return {entry.key: self._known.get(entry.key, "") for entry in own}

    async def adopt(self, entries: Sequence[Entry]) -> None:
        """Note those of `entries` that answer calls in this process."""
        answers = [e for e in entries if e.role == "result" and e.id in self.answering]
        await self.wrote([entry for entry in answers if entry.key not in self._known])

    async def wrote(self, entries: Sequence[Entry], more: Mapping[str, str] | None = None) -> None:
        """Note what this run's own model or tools produced."""
        await self.mark({**{entry.key: self._note_for(entry) for entry in entries}, **(more or {})})

    async def mark(self, values: Mapping[str, str]) -> None:
        self._known.update(values)
        await self.run.session.driver.arun(marks.put(self.run.session, self.run.id, values))

    async def find(self, keys: Sequence[str]) -> dict[str, str]:
        return await self.run.session.driver.arun(marks.find(self.run.session, self.run.id, keys))

    def _note_for(self, entry: Entry) -> str:
        return self.answering.get(entry.id, "") if entry.role == "result" else ""


def _keys(entries: Sequence[Entry]) -> list[str]:
    """A user who says the same again has said something new, so repeats are numbered."""
    repeats: Counter[str] = Counter()
    keys = []
    for entry in entries:
        key = entry.key
        repeats[key] += 1
        keys.append(stable_key(key, repeats[key]) if entry.role == "user" else key)
    return keys
