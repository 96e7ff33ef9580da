"""An edit of a call's arguments, as a diff."""

from dataclasses import dataclass
from typing import Any

from agents.gate.label import Label
from console.pages.common import diff
from memory.evidence.values import Value, values_of


@dataclass(frozen=True)
class Change:
    name: str
    lines: list[diff.Line]


def changes(before: dict[str, Any], after: dict[str, Any], label: Label) -> list[Change]:
    old, new = ({each.name: each for each in values_of(side, label)} for side in (before, after))
    return [
        Change(name, diff.by_line(_lines(old.get(name)), _lines(new.get(name))))
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _lines(value: Value | None) -> list[str]:
    return value.text.replace("\r\n", "\n").split("\n") if value else []
