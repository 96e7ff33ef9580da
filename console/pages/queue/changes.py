"""An edit of a call's arguments, as a diff."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from agents.gate.label import Label
from console.pages.queue.values import Value, values_of

_MATCHED_LINES = 400  # matching is quadratic at best; longer texts show as wholly replaced


@dataclass(frozen=True)
class Change:
    name: str
    lines: list[tuple[str, str]]  # the element ("del", "ins" or "span") and its text


def changes(before: dict[str, Any], after: dict[str, Any], label: Label) -> list[Change]:
    old, new = ({each.name: each for each in values_of(side, label)} for side in (before, after))
    return [
        Change(name, list(_diff(_lines(old.get(name)), _lines(new.get(name)))))
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _lines(value: Value | None) -> list[str]:
    return value.text.replace("\r\n", "\n").split("\n") if value else []


def _diff(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    steps: list[Any] = [("replace", 0, len(old), 0, len(new))]
    if old != new and max(len(old), len(new)) <= _MATCHED_LINES:
        steps = SequenceMatcher(None, old, new).get_opcodes()
    for step, old_start, old_end, new_start, new_end in steps:
        if step != "equal":
            yield from (("del", line) for line in old[old_start:old_end])
        yield from (("span" if step == "equal" else "ins", line) for line in new[new_start:new_end])
