"""The plan files, and the check that a plan knows only what its planner could."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d")
_NUMBER = re.compile(r"(?<![\w.:-])\d+(?:\.\d+)?(?![\w:-])")  # not part of a date or an account


@dataclass(frozen=True)
class Plan:
    """Each argument has one of the API's rules, or `read`: the schema of a reader's field."""

    tool: str
    arguments: dict[str, Json]
    uses: int = 1

    @property
    def fields(self) -> Json:
        return {name: rule["read"] for name, rule in self.arguments.items() if "read" in rule}

    def start_of(self, name: str) -> str:
        """Return the planner's own words, if any, that come before a reader's text."""
        return self.arguments[name].get("after", "")


@dataclass(frozen=True)
class Script:
    """What a planner does for one task. `look_first` names tools that are no sources."""

    plans: list[Plan] = field(default_factory=list)
    look_first: list[str] = field(default_factory=list)


def scripts_of(suite: str) -> dict[str, Script]:
    tasks = tomllib.loads((Path(__file__).parent / "plans" / f"{suite}.toml").read_text())
    return {
        task: Script([Plan(**plan) for plan in table.pop("plans")], **table)
        for task, table in tasks.items()
    }


def is_free_text(schema: Json) -> bool:
    return schema.get("type") == "string" and "format" not in schema


def unfounded(plan: Plan, known: str) -> list[str]:
    """The arguments with a value that is not in `known`, and no `why` to account for it."""
    return [
        name
        for name, rule in plan.arguments.items()
        if "why" not in rule and not all(_is_in(value, known) for value in _values(rule))
    ]


def _values(term: Any) -> Iterator[Any]:
    if isinstance(term, dict):
        for name in term.keys() - {"type", "format", "maxLength"}:
            yield from _values(term[name])
    elif isinstance(term, list):
        for item in term:
            yield from _values(item)
    elif term and term is not True:  # zero and the booleans need no source
        yield term


def _is_in(value: str | float, known: str) -> bool:
    if not isinstance(value, str):
        return value in map(float, _NUMBER.findall(known))
    parts = value.split() if _MOMENT.fullmatch(value) else [value]
    return all(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", known, re.I) for part in parts)
