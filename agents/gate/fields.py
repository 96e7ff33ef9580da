"""What an entry in the table of label fields consists of. The table itself is `label.Label`.

A reader's `read` checks a value from TOML, JSON or a form, and returns the value to keep. For a bad
value it raises a ValueError whose text completes "must be …". The console picks each field's form
control by the class of its reader.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from enum import StrEnum
from typing import Any, TypeVar, cast

from agents.errors import FieldError
from agents.gate import grammar
from agents.gate.audience import PUBLIC, USER, is_name
from agents.gate.conditions import Condition, is_number
from agents.gate.recipients import entries_of
from agents.limits import NAME_CHARS, ROWS_PER_LIMIT
from agents.spelling import hint

T = TypeVar("T")

NAME = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.:-]{{0,{NAME_CHARS - 1}}}")
NAME_RULE = f"up to {NAME_CHARS} letters, digits and _ . : -"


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
    braces: bool = False  # whether "{{" may be plain text, as it is in labels from version 0.1.0
    expected = 'a table like { path = { inside = "/scratch" }, method = { one_of = ["GET"] } }'

    def read(self, value: Any) -> dict[str, Condition]:
        if not isinstance(value, dict) or not _all_match(list(value), self.pattern):
            raise ValueError(self.expected)
        return {argument: self._condition(argument, given) for argument, given in value.items()}

    def _condition(self, argument: str, given: Any) -> Condition:
        match given:
            case {"inside": str(folder)} if "{{" not in folder and folder.isprintable():
                given = {**given, "inside": posixpath.normpath(folder)}
        grammar.check(argument, given, blanks=True, braces=self.braces)
        if _has_null(given):
            raise FieldError(argument, "may not hold null, which TOML lacks. Use empty = true.")
        return dict(given)


def _has_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_null, value.values() if isinstance(value, dict) else value))
    return value is None


def _all_match(items: list[Any], pattern: re.Pattern[str]) -> bool:
    return all(isinstance(item, str) and pattern.fullmatch(item) for item in items)


@dataclass(frozen=True)
class Amount:
    def read(self, value: Any) -> int | float:
        if not is_number(value) or not 0 <= value <= 10**12:
            raise ValueError("a number from 0 to 1,000,000,000,000")
        return cast(int | float, value)


class AudienceList:
    def read(self, value: Any) -> tuple[str, ...]:
        return entries_of(value)


@dataclass(frozen=True)
class Rows:
    """A list of small tables. `kind` is a dataclass whose fields are declared with `part`."""

    kind: type

    def read(self, value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
            raise ValueError(f"a list of tables, each with {', '.join(parts_of(self.kind))}")
        if len(value) > ROWS_PER_LIMIT:
            raise ValueError(f"a list of at most {ROWS_PER_LIMIT} tables")
        return tuple(self._row(number, given) for number, given in enumerate(value, 1))

    def _row(self, number: int, given: dict[str, Any]) -> Any:
        try:
            values = read_table(parts_of(self.kind), {k.lower(): v for k, v in given.items()})
            for each in fields(self.kind):
                required = each.default is each.default_factory is MISSING
                if required and values.get(each.name, "") == "":
                    raise FieldError(each.name, "is missing.")
        except FieldError as error:
            raise FieldError(f"{number}.{error.field}", error.problem, error.item) from None
        return self.kind(**values)


A_NAME = Text(NAME, f"a name of {NAME_RULE}")
NAMES = TextList(NAME, f"a list of names, each of {NAME_RULE}")
Reader = Flag | Choice | Number | Amount | Text | TextList | AudienceList | ConditionTable | Rows


def read_table(table: Mapping[str, "Part"], given: Mapping[str, Any]) -> dict[str, Any]:
    """Check each given value with its field's reader, and return the values to keep.

    For a mistake inside a list of tables, the error's field is a path such as `rules.2.then`.
    """
    values = {}
    for name, value in given.items():
        if name not in table:
            raise FieldError(name, f"no such field.{hint(name, table, cutoff=0.6)}")
        try:
            values[name] = table[name].reader.read(value)
        except ValueError as error:
            raise _refusal(name, table[name].reader, value, str(error)) from None
        except FieldError as error:
            raise FieldError(f"{name}.{error.field}", error.problem, error.item) from None
    return values


def _refusal(name: str, reader: Reader, value: Any, expected: str) -> FieldError:
    """Return the error for a bad value, with the nearest choice or the item at fault."""
    if isinstance(reader, TextList | AudienceList) and isinstance(value, list):
        for index, item in enumerate(value):
            try:
                reader.read([item])
            except ValueError as error:
                named = "" if isinstance(reader, AudienceList) else f", not {item!r:.80}"
                return FieldError(name, f"must be {error}{named}.", index)
    close = (
        hint(value, reader.options) if isinstance(reader, Choice) and isinstance(value, str) else ""
    )
    return FieldError(name, f"must be {expected}, not {value!r:.80}.{close}")


def as_written(value: Any) -> Any:
    """Return a kept value as its reader takes it. A row leaves out the parts at their defaults."""
    if isinstance(value, tuple):
        return [as_written(each) for each in value]
    if not is_dataclass(value):
        return value
    given = {each.name: getattr(value, each.name) for each in fields(value)}
    return {name: as_written(each) for name, each in given.items() if each not in ("", (), {})}


class Section(StrEnum):
    """The headings of the console's label form, in order."""

    RISK = "Risk"
    OUTPUT = "Output"
    AUDIENCE = "Who learns what"
    LIMITS = "Limits"
    URLS = "URLs"
    STORES = "Stores"
    REVIEW = "Review"
    EXECUTION = "Execution"


class Keep:
    """As a distrusted value: the admin's value is safe whatever the tool has become."""


KEEP = Keep()


@dataclass(frozen=True)
class Part:
    reader: Reader
    title: str
    help: str
    argument: str


@dataclass(frozen=True)
class Entry(Part):
    distrusted: Any
    section: Section


def parts_of(kind: type) -> dict[str, Any]:
    return {each.name: each.metadata["entry"] for each in fields(kind)}


def part(default: Any, reader: Reader, *, title: str, help: str = "", argument: str = "") -> Any:
    """Declare a field of a row, as `entry` does for a label. MISSING makes it required."""
    return _field(default, Part(reader, title, help, argument))


def _field(default: Any, about: Part) -> Any:
    if isinstance(default, Mapping):  # a dataclass refuses a mutable default
        return field(default_factory=lambda: dict(default), metadata={"entry": about})
    return field(default=default, metadata={"entry": about})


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
    return cast(T, _field(default, Entry(reader, title, help, argument, distrusted, section)))


def require_known(field: str, entries: Iterable[str] | None, audiences: Collection[str]) -> None:
    """Refuse a list of entries that names an audience which is not among `audiences`."""
    for position, entry in enumerate(entries or ()):
        if is_name(entry) and entry not in audiences:
            close = hint(entry, [*audiences, PUBLIC, USER])
            raise FieldError(field, f"there is no audience named {entry}.{close}", position)
