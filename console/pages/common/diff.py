"""Diffs of texts. A diff is a list of lines, each with the HTML element that shows it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, takewhile

Line = tuple[str, str]  # "del", "ins", "span" (unchanged) or "gap" (left out), and the text

# Matching takes at least quadratic time, so longer texts are compared more coarsely.
_MATCHED_LINES = 400
_MATCHED_FILE_LINES = 10_000  # `_MATCHED_LINES` at a time
_MATCHED_PIECES = 600
_SHOWN_CHANGES = 400
_CONTEXT = 2  # unchanged pieces on each side of a change
# A piece ends with a line, a sentence, or a tag that another tag follows.
_LINE = re.compile(r"[^\n]*+\n|[^\n]++")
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
    return _changes(old, new, _compare_pieces)


def by_file(before: str, after: str) -> Excerpt:
    """Diff two versions of a file. Show only the changes, among them those of a line's end."""
    found = _changes(_LINE.findall(before), _LINE.findall(after), _compare_lines)
    lines = [(element, re.sub(r"\r?\n", "", text)) for element, text in found.lines]
    return Excerpt(lines, found.left_out)


def _changes(
    old: list[str], new: list[str], compare: Callable[[list[str], list[str]], list[Line]]
) -> Excerpt:
    head = _common_prefix(old, new)
    tail = _common_prefix(old[head:][::-1], new[head:][::-1])
    middle = compare(old[head : len(old) - tail], new[head : len(new) - tail])
    return _excerpt(_lines("span", new[:head]) + middle + _lines("span", new[len(new) - tail :]))


def _common_prefix(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _compare_lines(old: list[str], new: list[str]) -> list[Line]:
    """Match a stretch at a time. Each next one starts after the last lines that were equal."""
    lines: list[Line] = []
    while old and new and len(lines) < _MATCHED_FILE_LINES:
        found = _matched(old[:_MATCHED_LINES], new[:_MATCHED_LINES])
        ends = [at for at, (element, _) in enumerate(found, 1) if element == "span"]
        found = found[: max(ends, default=len(found))]
        old = old[sum(element != "ins" for element, _ in found) :]
        new = new[sum(element != "del" for element, _ in found) :]
        lines += found
    return lines + _lines("del", old) + _lines("ins", new)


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
