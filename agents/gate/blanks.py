"""Blanks in conditions: `{{name}}` for a value from the harness, `{{arguments.x}}` for the call's.

A blank stands for a whole value, list or bound, or for part of a path between slashes. Filling is
one pass over what the admin wrote, so a value that looks like a blank stays text.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from agents.gate.folders import is_folder
from agents.gate.paths import UNREADABLE, values_at
from agents.text import strings

ARGUMENTS = "arguments."
BLANK = re.compile(r"\{\{(arguments\.[A-Za-z0-9_.:-]{1,128}|[A-Za-z0-9_]{1,64})\}\}")
PATH_TESTS = ("inside", "except")

Lookup = Callable[[str], Any]  # from a blank's name to its value, or None


def is_blank(value: Any) -> bool:
    return isinstance(value, str) and BLANK.fullmatch(value) is not None


def pieces(test: str, text: str) -> list[str]:
    """Return the pieces of a text in a test's operand, each of which may be a blank."""
    return text.split("/") if test in PATH_TESTS else [text]


def names_in(condition: Mapping[str, Any]) -> set[str]:
    found: set[str] = set()
    for test, operand in condition.items():
        if test == "not":
            found |= names_in(operand)
        else:
            texts = (each for text in strings(operand) for each in pieces(test, text))
            found |= {each[2:-2] for each in texts if is_blank(each)}
    return found


def arguments_in(condition: Mapping[str, Any]) -> set[str]:
    """Return the paths of the arguments that a condition's blanks refer to."""
    names = names_in(condition)
    return {name.removeprefix(ARGUMENTS) for name in names if name.startswith(ARGUMENTS)}


def value_of(name: str, values: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
    if not name.startswith(ARGUMENTS):
        return values.get(name)
    found = values_at(arguments, name.removeprefix(ARGUMENTS), whole=True)
    return found[0] if len(found) == 1 else None


def fill(condition: Mapping[str, Any], lookup: Lookup) -> dict[str, Any]:
    """Replace each blank. One with no value becomes `UNREADABLE`, which no test takes."""
    return {
        test: fill(operand, lookup) if test == "not" else _filled(test, operand, lookup)
        for test, operand in condition.items()
    }


def _filled(test: str, operand: Any, lookup: Lookup) -> Any:
    if isinstance(operand, Mapping):
        return {key: _filled(test, item, lookup) for key, item in operand.items()}
    if isinstance(operand, list):
        return [_filled(test, item, lookup) for item in operand]
    if is_blank(operand):
        return UNREADABLE if (value := lookup(operand[2:-2])) is None else value
    return _filled_path(operand, lookup) if test in PATH_TESTS else operand


def _filled_path(path: str, lookup: Lookup) -> Any:
    """A blank that starts a path takes a folder, and a later one a single name."""
    names = path.split("/")
    for place, name in enumerate(names):
        if is_blank(name):
            names[place] = value = lookup(name[2:-2])
            if not is_folder(value) or (place and "/" in value):
                return UNREADABLE
    return "/".join(names)
