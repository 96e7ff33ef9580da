"""Counting the independent sources, or witnesses, that support a claim."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Root(NamedTuple):
    """A source that a record finally rests on, with keyed digests of its URI and its text."""

    source: str
    place: str
    content: str


def revisions(roots: Iterable[Sequence[str]]) -> set[tuple[str, str]]:
    """Return the (place, content) of each root. Repeated fetches of one text count once."""
    return {(place, content) for _, place, content in roots}


def witnesses(roots: Iterable[Sequence[str]]) -> list[list[str]]:
    """Group source ids by witness. Sources that share a URI or a text are one witness."""
    groups: list[tuple[set[str], set[str]]] = []
    for source, place, content in roots:
        sources, marks = {source}, {place, content}
        for other in [group for group in groups if group[1] & marks]:
            groups.remove(other)
            sources, marks = sources | other[0], marks | other[1]
        groups.append((sources, marks))
    return sorted(sorted(sources) for sources, _ in groups)
