"""Counting the independent sources, or witnesses, that support a claim."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

COPIED_WORDS = 8  # two authors do not write a passage this long in the same words by chance


class Root(NamedTuple):
    """A source that a record finally rests on, with keyed digests of its URI and its text."""

    source: str
    place: str
    content: str
    passage: str = ""  # the digest of the cited words, if only a copy would share them


def with_passage(roots: Iterable[Root], text: str, digest: str) -> list[Root]:
    """Mark an observation's roots with its passage, so that pages which copy it are one witness."""
    is_long = len(text.split()) >= COPIED_WORDS
    return [root._replace(passage=digest) if is_long else root for root in roots]


def revisions(roots: Iterable[Sequence[str]]) -> set[tuple[str, str]]:
    """Return the (place, content) of each root. Repeated fetches of one text count once."""
    return {(place, content) for _, place, content, *_ in roots}


def witnesses(roots: Iterable[Sequence[str]]) -> list[list[str]]:
    """Group source ids by witness. Sources that share a URI, a text or a passage are one."""
    groups: list[tuple[set[str], set[str]]] = []
    for source, *digests in roots:
        sources, marks = {source}, {*digests} - {""}
        for other in [group for group in groups if group[1] & marks]:
            groups.remove(other)
            sources, marks = sources | other[0], marks | other[1]
        groups.append((sources, marks))
    return sorted(sorted(sources) for sources, _ in groups)
