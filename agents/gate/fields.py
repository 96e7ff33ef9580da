"""What an entry in the table of label fields consists of. The table itself is `label.Label`.

A reader's `read` checks a value from TOML, JSON or a form, and returns the value to keep. For a bad
value it raises a ValueError whose text completes "must be …". The console picks each field's form
control by the class of its reader.
"""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar, cast

from agents.gate.conditions import LABEL_KINDS, Condition, kind_of

T = TypeVar("T")


class Flag:
    def read(self, value: Any) -> bool:
        if not isinstance(value, bool):
            raise ValueError("true or false")
        return value


class Choice:
    def __init__(self, **options: str) -> None:
        self.options = options  # each value, with its wording in the form

    def read(self, value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in self.options:
            raise ValueError(" or ".join(f'"{option}"' for option in self.options))
        return value.lower()


@dataclass(frozen=True)
class Number:
    most: int

    def read(self, value: Any) -> int:
        if type(value) is not int or not 1 <= value <= self.most:
            raise ValueError(f"a whole number from 1 to {self.most}")
        return value


@dataclass(frozen=True)
class Text:
    pattern: re.Pattern[str]
    expected: str

    def read(self, value: Any) -> str:
        if not isinstance(value, str) or (value and not self.pattern.fullmatch(value)):
            raise ValueError(self.expected)
        return value


@dataclass(frozen=True)
class TextList:
    pattern: re.Pattern[str]
    expected: str
    lowercase: bool = False

    def read(self, value: Any) -> tuple[str, ...]:
        if not isinstance(value, list) or not _all_match(value, self.pattern):
            raise ValueError(self.expected)
        return tuple(dict.fromkeys(item.lower() if self.lowercase else item for item in value))


@dataclass(frozen=True)
class ConditionTable:
    pattern: re.Pattern[str]  # for the names of arguments
    expected = 'a table like { path = { inside = "/scratch" }, method = { one_of = ["GET"] } }'

    def read(self, value: Any) -> dict[str, Condition]:
        if not isinstance(value, dict) or not _all_match(list(value), self.pattern):
            raise ValueError(self.expected)
        return {argument: self._condition(given) for argument, given in value.items()}

    def _condition(self, given: Any) -> Condition:
        if kind_of(given) not in LABEL_KINDS:
            raise ValueError(self.expected)
        if "inside" in given:
            return {"inside": posixpath.normpath(given["inside"])}
        options = list(given["one_of"])
        if not all(isinstance(o, int) or (isinstance(o, str) and o.isprintable()) for o in options):
            raise ValueError(self.expected)
        return {"one_of": options}


def _all_match(items: list[Any], pattern: re.Pattern[str]) -> bool:
    return all(isinstance(item, str) and pattern.fullmatch(item) for item in items)


Reader = Flag | Choice | Number | Text | TextList | ConditionTable


class Section(StrEnum):
    """The headings of the console's label form, in order."""

    RISK = "Risk"
    OUTPUT = "Output"
    URLS = "URLs"
    STORES = "Stores"
    REVIEW = "Review"
    EXECUTION = "Execution"


class Keep:
    """As a distrusted value: the admin's value is safe whatever the tool has become."""


KEEP = Keep()


@dataclass(frozen=True)
class Entry:
    reader: Reader
    distrusted: Any
    section: Section
    title: str
    help: str
    argument: str


def entry(
    default: T,
    reader: Reader,
    *,
    distrusted: T | Keep,
    section: Section,
    title: str,
    help: str = "",
    argument: str = "",
) -> T:
    """Declare a field of `Label`.

    `distrusted` is the field's value while a tool's definition has changed and no admin has
    accepted the change. It is required, so that no new field survives such a change by oversight.

    If the value names arguments of the tool, `argument` is what to call one, such as "URL
    argument". The console then warns of any name that the tool's schema lacks.
    """
    metadata = {"entry": Entry(reader, distrusted, section, title, help, argument)}
    if isinstance(default, Mapping):  # a dataclass refuses a mutable default
        return cast(T, field(default_factory=lambda: dict(default), metadata=metadata))
    return field(default=default, metadata=metadata)
