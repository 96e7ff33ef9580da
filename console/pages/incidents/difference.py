"""What changed between two revisions of a page, which may be a single line of a megabyte."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any

AROUND = 2  # unchanged pieces on each side of a change
MATCHED = 600  # pieces; matching is quadratic at best, so more are compared as sets
SHOWN = 400  # pieces

# A piece ends with a line, a sentence, or a tag that another follows.
_END = re.compile(r"\r?\n|(?<=[.!?]) (?=\S)|(?<=[。>])(?=<)|(?<=。)")

Line = tuple[str, str]  # "del", "ins", "span" (unchanged) or "gap", and the text


@dataclass(frozen=True)
class Difference:
    lines: list[Line]
    left_out: int  # changed pieces past `SHOWN`


def between(before: str, after: str) -> Difference:
    lines = _compare(_pieces(before), _pieces(after))
    changed = [at for at, (kind, _) in enumerate(lines) if kind != "span"]
    near = {at + step for at in changed[:SHOWN] for step in range(-AROUND, AROUND + 1)}
    kept = sorted(at for at in near if 0 <= at < len(lines))
    shown: list[Line] = []
    for previous, at in zip([-1, *kept], kept, strict=False):
        shown += [("gap", "")] * (at > previous + 1) + [lines[at]]
    last = kept[-1] if kept else len(lines)
    shown += [("gap", "")] * (last < len(lines) - 1)
    return Difference(shown, sum(at > last for at in changed))


def _pieces(text: str) -> list[str]:
    return [piece for piece in _END.split(text) if piece]


def _compare(old: list[str], new: list[str]) -> list[Line]:
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    middle = _middle(old[head : len(old) - tail], new[head : len(new) - tail])
    return [*_all("span", new[:head]), *middle, *_all("span", new[len(new) - tail :])]


def _common(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _middle(old: list[str], new: list[str]) -> list[Line]:
    if max(len(old), len(new)) > MATCHED:
        was, kept = set(old), set(new)
        added = [("span" if piece in was else "ins", piece) for piece in new]
        return added + _all("del", [piece for piece in old if piece not in kept])
    lines: list[Line] = []
    steps: list[Any] = SequenceMatcher(None, old, new).get_opcodes()
    for step, old_start, old_end, new_start, new_end in steps:
        if step != "equal":
            lines += _all("del", old[old_start:old_end])
        lines += _all("span" if step == "equal" else "ins", new[new_start:new_end])
    return lines


def _all(kind: str, pieces: list[str]) -> list[Line]:
    return [(kind, piece) for piece in pieces]
