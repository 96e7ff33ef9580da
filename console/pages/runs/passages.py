"""Splitting a source's text into ordinary, hidden, pasted and flagged passages."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from agents.models import Finding, Source
from agents.rendering.hidden import Span, hidden_spans

PASTED = "pasted"


class Passage(NamedTuple):
    text: str
    why: str  # how it was hidden, or "pasted"; empty for ordinary text
    flagged: str = ""  # the title of a detector's finding


def passages(source: Source, findings: Sequence[Finding] = ()) -> list[Passage]:
    """Split the whole text into passages. Where spans overlap, the one that starts first wins."""
    spans = hidden_spans(source.text) + [Span(start, end, PASTED) for start, end in source.pasted]
    found, at = [], 0
    for start, end, why in sorted(spans):
        if end > at:
            start = max(start, at)
            found += [Passage(source.text[at:start], ""), Passage(source.text[start:end], why)]
            at = end
    found.append(Passage(source.text[at:], ""))
    whole = [passage for passage in found if passage.text]
    return list(_flagged(whole, findings, len(source.text))) if findings else whole


def _flagged(whole: list[Passage], findings: Sequence[Finding], size: int) -> Iterator[Passage]:
    marks = bytearray(size)  # for each character, the number of the last finding that covers it
    for number, finding in enumerate(findings, 1):
        for start, end in finding.spans:
            marks[start:end] = bytes([number]) * (end - start)
    titles, at = ["", *(finding.get_code_display() for finding in findings)], 0
    for text, why, _ in whole:
        start = 0
        for number, run in groupby(marks[at : at + len(text)]):
            end = start + len(bytes(run))
            yield Passage(text[start:end], why, titles[number])
            start = end
        at += len(text)
