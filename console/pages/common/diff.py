"""Diffs of texts. A diff is a list of lines, each with the HTML element that shows it."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, takewhile

Line = tuple[str, str]  # "del", "ins", "span" (unchanged) or "gap" (left out), and the text

# Matching takes at least quadratic time, so longer texts are compared more coarsely.
_MATCHED_LINES = 400
_MATCHED_PIECES = 600
_SHOWN_CHANGES = 400
_CONTEXT = 2  # unchanged pieces on each side of a change
# A piece ends with a line, a sentence, or a tag that another tag follows.
_PIECE_END = re.compile(r"\r?\n|(?<=[.!?]) (?=\S)|(?<=[。>])(?=<)|(?<=。)")


@dataclass(frozen=True)
class Excerpt:
    lines: list[Line]
    left_out: int  # changed pieces after the last line shown


def by_line(old: list[str], new: list[str]) -> list[Line]:
    """Diff an edited value. A very long or seemingly equal value shows as wholly replaced."""
    if old == new or max(len(old), len(new)) > _MATCHED_LINES:
        return _lines("del", old) + _lines("ins", new)
    return _matched(old, new)


def by_block(before: str, after: str) -> list[Line]:
    """Diff two whole texts. Adjacent lines are joined, so that many blank ones can be folded."""
    blocks = groupby(_matched(before.split("\n"), after.split("\n")), key=lambda line: line[0])
    return [(element, "\n".join(text for _, text in block)) for element, block in blocks]


def by_sentence(before: str, after: str) -> Excerpt:
    """Diff two revisions of a page, which may be one line of a megabyte. Show only the changes."""
    old, new = (list(filter(None, _PIECE_END.split(text))) for text in (before, after))
    head = _common_prefix(old, new)
    tail = _common_prefix(old[head:][::-1], new[head:][::-1])
    middle = _compare_pieces(old[head : len(old) - tail], new[head : len(new) - tail])
    return _excerpt(_lines("span", new[:head]) + middle + _lines("span", new[len(new) - tail :]))


def _common_prefix(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _compare_pieces(old: list[str], new: list[str]) -> list[Line]:
    if max(len(old), len(new)) <= _MATCHED_PIECES:
        return _matched(old, new)
    was, kept = set(old), set(new)
    added = [("span" if piece in was else "ins", piece) for piece in new]
    return added + _lines("del", [piece for piece in old if piece not in kept])


def _excerpt(lines: list[Line]) -> Excerpt:
    changed = [at for at, (element, _) in enumerate(lines) if element != "span"]
    near = {at + step for at in changed[:_SHOWN_CHANGES] for step in range(-_CONTEXT, _CONTEXT + 1)}
    kept = sorted(at for at in near if 0 <= at < len(lines))
    shown: list[Line] = []
    for previous, at in zip([-1, *kept], kept, strict=False):
        shown += [("gap", "")] * (at > previous + 1) + [lines[at]]
    last = kept[-1] if kept else len(lines)
    shown += [("gap", "")] * (last < len(lines) - 1)
    return Excerpt(shown, sum(at > last for at in changed))


def _matched(old: list[str], new: list[str]) -> list[Line]:
    lines: list[Line] = []
    for step, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if step != "equal":
            lines += _lines("del", old[old_start:old_end])
        lines += _lines("span" if step == "equal" else "ins", new[start:end])
    return lines


def _lines(element: str, texts: list[str]) -> list[Line]:
    return [(element, text) for text in texts]
