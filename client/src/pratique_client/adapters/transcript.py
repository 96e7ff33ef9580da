"""Accounting for all that a model is about to read, whichever process or run produced it.

Each entry that a run has accounted for leaves a mark on the service. An entry with no mark is
reported, so a transcript from elsewhere, or one that was tampered with, taints the run.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pratique_client.errors import ApiError, Unavailable
from pratique_client.models import Source
from pratique_client.runs import AsyncRun, ContentKind
from pratique_client.session import Report, logger, stable_key

MARKS_PER_REQUEST = 1000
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

    @property
    def key(self) -> str:
        return stable_key(self.role, self.text, self.id, self.uri)


class Transcript:
    def __init__(self, run: AsyncRun) -> None:
        self.run = run
        # Calls whose answer is being made in this process, by a gated tool or by the framework.
        self.answering: set[str] = set()
        # What the model will read though it is not in its next input, such as a provider's history.
        self.implied: list[Entry] = []
        self._known: set[str] = set()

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
        new, said = [], []
        for at, (key, entry) in enumerate(zip(keys, entries, strict=True)):
            if key in self._known:
                continue
            new.append(key)
            if self.was_written(entry):
                continue
            if entry.role in ("user", "system") and at > turn:
                if entry.role == "user" and not delegated:
                    said.append((key, entry.text))
            elif not (entry.role == "result" and entry.id in self.answering):
                kind = _CONTENT.get(entry.role, "history")
                content.setdefault(kind, []).append(Source(entry.text, entry.uri))
        for kind, sources in content.items():
            await self.run.content(kind, *sources)
        for key, text in said:
            await self.run.message(text, key=key)
        self.implied = [entry for entry in self.implied if entry not in implied]
        self.answering -= {entry.id for entry in entries if entry.role == "result"}
        await self.mark(dict.fromkeys(new, ""))

    def was_written(self, entry: Entry) -> bool:
        """Whether a user-shaped entry is a tool's output. Messages are marked by other keys."""
        return entry.key in self._known

    async def adopt(self, entries: Sequence[Entry]) -> None:
        """Note those of `entries` that answer calls in this process."""
        await self.wrote([e for e in entries if e.role == "result" and e.id in self.answering])

    async def wrote(self, entries: Sequence[Entry], marks: Mapping[str, str] | None = None) -> None:
        """Note what this run's own model or tools produced."""
        await self.mark({**{entry.key: "" for entry in entries}, **(marks or {})})

    async def mark(self, marks: Mapping[str, str]) -> None:
        """A mark that does not arrive is sent later. Its loss could only taint the run."""
        self._known.update(marks)
        session = self.run.session
        for report in self._reports(marks):
            try:
                await session.driver.arun(session.deliver(report))
            except (Unavailable, ApiError) as error:
                logger.warning("Could not mark %s yet: %s", self.run.id, error)

    def mark_later(self, marks: Mapping[str, str]) -> None:
        self.run.session.owed.update((report.key, report) for report in self._reports(marks))

    async def find(self, keys: Sequence[str]) -> dict[str, str]:
        session, found = self.run.session, {}
        for at in range(0, len(keys), MARKS_PER_REQUEST):
            await session.driver.arun(session.catch_up())
            asking = session.post(self.run.path("marks"), {"find": keys[at:][:MARKS_PER_REQUEST]})
            found.update((await session.driver.arun(asking))["marks"])
        return found

    def _reports(self, marks: Mapping[str, str]) -> list[Report]:
        pairs = [{"key": key, "value": value} for key, value in marks.items()]
        return [
            Report(self.run.path("marks"), {"set": pairs[at : at + MARKS_PER_REQUEST]})
            for at in range(0, len(pairs), MARKS_PER_REQUEST)
        ]


def _keys(entries: Sequence[Entry]) -> list[str]:
    """A user who says the same again has said something new, so repeats are numbered."""
    repeats: Counter[str] = Counter()
    keys = []
    for entry in entries:
        key = entry.key
        repeats[key] += 1
        keys.append(stable_key(key, repeats[key]) if entry.role == "user" else key)
    return keys
