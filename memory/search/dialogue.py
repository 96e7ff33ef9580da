"""Ranking the turns of a dialogue with their neighbours.

An answer often lacks the words of its question: "Where did you go?" "To Lisbon, with Ana." So a
match gains part of the scores of the best matches beside it, and of the best in its sitting.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime

from django.db.models import OuterRef, QuerySet, Subquery

from agents.db.compiled import compiled
from memory.models import Record, SearchEntry
from memory.search.postings import Match

LENDERS = 20  # how many of the best matches lend part of their score
FROM_QUESTION = 0.5  # to the turn after it
FROM_NEIGHBOUR = 0.25
FROM_SITTING = 0.5
# Notes that were only written down together have nothing to do with each other, and ask nothing.
FEWEST_QUESTIONS = 0.1

_QUESTION = re.compile("[?\uff1f\u061f]")

Usable = Callable[[Collection[str]], Mapping[str, Record]]  # those that the reader may be given
Scores = Callable[[Sequence[int]], list[Match]]  # those of the entries that match the query
_Place = tuple[str, str, str | None, str | None]  # a record, its sitting, and its two neighbours


def sitting(namespace_id: str, within: str, at: datetime) -> str:
    """Return the key of the turns that one conversation or file has for the day of `at`."""
    return hashlib.sha256(
        f"{namespace_id} {within} {at.astimezone(UTC).date()}".encode()
    ).hexdigest()[:16]


def with_neighbours(page: list[Match], scores: Scores, usable: Usable) -> list[Match]:
    """Rank a page of matches again. Only a record that matches by itself is ever in the result."""
    places = _places([match.record_id for match in page[:LENDERS]])
    if not (beside := {id for _, _, *pair in places for id in pair if id}):
        return page
    turns = usable(beside | {id for id, *_ in places})
    own = {match.record_id: match.score for match in page}
    # What a trusted record gains is worked out as if there were no untrusted ones.
    gains = {
        False: _Gains(places, {id: turn for id, turn in turns.items() if not turn.taints}, own),
        True: _Gains(places, turns, own),
    }
    if not any(each.of_sitting for each in gains.values()):
        return page
    if below := _entries([id for id in beside if id in turns and id not in own]):
        page = page + scores(below)
    gained = {
        id: gains[taints].of_turn.get(id, 0) + gains[taints].of_sitting.get(key, 0)
        for id, key, taints in _sittings([match.record_id for match in page])
    }
    page = [match._replace(score=match.score + gained.get(match.record_id, 0)) for match in page]
    return sorted(page, key=lambda match: -match.score)


class _Gains:
    """What those of the best matches that are among `turns` lend, by record and by sitting."""

    def __init__(
        self, places: list[_Place], turns: Mapping[str, Record], scores: Mapping[str, float]
    ) -> None:
        self.of_turn: dict[str | None, float] = {}
        self.of_sitting: dict[str, float] = {}
        questions = {id for id, turn in turns.items() if _QUESTION.search(turn.text)}
        if len(questions) < FEWEST_QUESTIONS * len(turns):
            return
        for id, key, before, after in places:
            if id in turns:
                onward = FROM_QUESTION if id in questions else FROM_NEIGHBOUR
                for neighbour, share in ((before, FROM_NEIGHBOUR), (after, onward)):
                    self.of_turn[neighbour] = self.of_turn.get(neighbour, 0) + share * scores[id]
                self.of_sitting[key] = max(self.of_sitting.get(key, 0), FROM_SITTING * scores[id])


@compiled
def _places(ids: list[str]) -> QuerySet[Record, _Place]:
    together = Record.objects.exclude(sitting="").filter(sitting=OuterRef("sitting")).values("id")
    before = Subquery(together.filter(id__lt=OuterRef("id")).order_by("-id")[:1])
    after = Subquery(together.filter(id__gt=OuterRef("id")).order_by("id")[:1])
    turns = Record.objects.filter(id__in=ids).exclude(sitting="")
    return turns.values_list("id", "sitting", before, after)


@compiled
def _entries(ids: list[str]) -> QuerySet[SearchEntry, int]:
    return SearchEntry.objects.filter(record_id__in=ids).values_list("id", flat=True)


@compiled
def _sittings(ids: list[str]) -> QuerySet[Record, tuple[str, str, bool]]:
    return Record.objects.filter(id__in=ids).values_list("id", "sitting", "taints")
