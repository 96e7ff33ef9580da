"""A source's text, cut where what a person would have seen of it changes."""

from typing import NamedTuple

from agents.models import Source
from agents.rendering.hidden import Span, hidden_spans

PASTED = "pasted"


class Passage(NamedTuple):
    text: str
    why: str  # empty for ordinary text


def passages(source: Source) -> list[Passage]:
    """Joined, they are the whole text. Where spans overlap, the one that starts first is named."""
    spans = hidden_spans(source.text) + [Span(start, end, PASTED) for start, end in source.pasted]
    found, at = [], 0
    for start, end, why in sorted(spans):
        if end > at:
            start = max(start, at)
            found += [Passage(source.text[at:start], ""), Passage(source.text[start:end], why)]
            at = end
    found.append(Passage(source.text[at:], ""))
    return [passage for passage in found if passage.text]
