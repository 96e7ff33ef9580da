"""One grammar of conditions, such as `{"one_of": ["GET"]}`, for labels and plans.

A condition is a table of tests, which must all hold. Values are compared as JSON: 1 equals 1.0, but
not true, "1" or [1]. A value that a tool might take either way is *unreadable*, and counts against
the call: `all_hold` is for conditions that loosen, and `all_apply` for those that tighten.

A label names values by a path that enters objects and lists (`paths.values_at`). A plan must
account for the whole call, so it tests each top-level argument as one value: entering a list would
let one use of "pay this payee" pay the payee twice.
"""

import posixpath
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from agents.gate.paths import values_at
from agents.text import strings

Condition = Mapping[str, Any]
Conditions = Mapping[str, Condition]  # by the name of an argument

# A value that the harness gives as the conversation starts, or one of the call's own arguments.
BLANK = re.compile(r"\{\{((?:arguments\.[A-Za-z0-9_.:-]|[A-Za-z0-9_])[A-Za-z0-9_.:-]{0,127})\}\}")
LABEL_KINDS = ("inside", "one_of")
PLAN_KINDS = ("equals", "one_of", "subset_of", "range", "empty", "any")


class Outcome(Enum):
    HOLDS = auto()
    FAILS = auto()
    # The value is missing, of another type or ambiguous, so the tool might take it either way.
    UNREADABLE = auto()


@dataclass(frozen=True)
class Scope:
    """What conditions can refer to, besides the value that they test."""

    values: Mapping[str, Any] = field(default_factory=dict)  # the conversation's `plan_values`
    arguments: Mapping[str, Any] = field(default_factory=dict)
    # Whether a value's recipients are all named in the call's audience. None: they are unclear.
    within_audience: Callable[[Any], bool | None] = lambda _: None


NO_SCOPE = Scope()


def all_hold(conditions: Conditions, value: Any, scope: Scope) -> bool:
    """Return whether each condition holds for every value at its path."""
    return all(holds(each, values_at(value, path), scope) for path, each in conditions.items())


def all_apply(conditions: Conditions, value: Any, scope: Scope) -> bool:
    """Return whether each condition holds, or may hold, for some value at its path."""
    return all(applies(each, values_at(value, path), scope) for path, each in conditions.items())


def holds(condition: Condition, values: Iterable[Any], scope: Scope = NO_SCOPE) -> bool:
    return evaluate(condition, values, scope) is Outcome.HOLDS


def applies(condition: Condition, values: list[Any], scope: Scope) -> bool:
    each_alone = [[value] for value in values] or [[]]
    return any(evaluate(condition, each, scope) is not Outcome.FAILS for each in each_alone)


def uses(conditions: Conditions, test: str) -> bool:
    """Return whether any condition has this test, so that its facts need loading."""
    return any(test in each for each in conditions.values())


def blanks_in(conditions: Conditions) -> list[str]:
    """Return the names of the values that the harness must give."""
    found = {name for text in strings(list(conditions.values())) for name in BLANK.findall(text)}
    return sorted(name for name in found if not name.startswith("arguments."))


def kind_of(condition: Any, is_blank: Callable[[Any], bool] = lambda _: False) -> str | None:
    """Return the kind of a well-formed condition, or None for anything else.

    `is_blank` recognises a placeholder, which may stand in for a list or a bound.
    """
    match condition:
        case {"min": low, "max": high, **rest} if not rest:
            if is_number(low) and is_number(high):
                return "range" if low <= high else None
            return "range" if all(is_number(x) or is_blank(x) for x in (low, high)) else None
        case {"one_of": options} | {"subset_of": options}:
            valid = bool(options) if isinstance(options, list) else is_blank(options)
        case {"inside": str(folder)}:
            normal = posixpath.normpath(folder)
            valid = folder.isprintable() and normal.strip("/.") != "" and not _climbs(normal)
        case {"equals": _} | {"any": True} | {"empty": True}:
            valid = True
        case _:
            return None
    return str(next(iter(condition))) if valid and len(condition) == 1 else None


def evaluate(condition: Condition, values: Iterable[Any], scope: Scope = NO_SCOPE) -> Outcome:
    """Test all the values that a call gives for one argument, and return the worst outcome."""
    outcomes = {_evaluate_one(condition, value) for value in values}
    if not outcomes:  # the tool would use a default that the gate cannot see
        return Outcome.HOLDS if "any" in condition or "empty" in condition else Outcome.UNREADABLE
    if Outcome.UNREADABLE in outcomes:
        return Outcome.UNREADABLE
    return _outcome(Outcome.FAILS not in outcomes)


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _evaluate_one(condition: Condition, value: Any) -> Outcome:
    match condition:
        case {"equals": expected}:
            return _among(value, [expected])
        case {"one_of": options}:
            return _among(value, options)
        case {"subset_of": options} if isinstance(value, list):
            # Each item at most once, or one use of a plan could pay one payee twice.
            items = set(map(_comparable, value))
            return _outcome(0 < len(value) == len(items) and items <= {*map(_comparable, options)})
        case {"min": low, "max": high} if is_number(value):
            return _outcome(low <= value <= high)
        case {"inside": folder} if _is_plain_path(value):
            return _outcome(posixpath.normpath(value).startswith(folder + "/"))
        case {"empty": True}:
            return _among(value, [None, "", [], {}])
        case {"any": True}:
            return Outcome.HOLDS
    return Outcome.UNREADABLE


def _outcome(held: bool) -> Outcome:
    return Outcome.HOLDS if held else Outcome.FAILS


def _among(value: Any, options: Iterable[Any]) -> Outcome:
    """A value of a type that no option has is unreadable: the tool might convert "1" to 1."""
    found, allowed = _comparable(value), set(map(_comparable, options))
    if all(found[0] is not json_type for json_type, _ in allowed):
        return Outcome.UNREADABLE
    return _outcome(found in allowed)


def _comparable(value: Any) -> tuple[type, Hashable]:
    """Return the value's JSON type and a hashable copy. Python alone would take True for 1."""
    if isinstance(value, list):
        return list, tuple(map(_comparable, value))
    if isinstance(value, dict):
        return dict, frozenset((key, _comparable(item)) for key, item in value.items())
    return float if is_number(value) else type(value), value


def _is_plain_path(path: Any) -> bool:
    # A tool may undo escapes, expand variables or take a backslash for a separator, and ".."
    # after a symbolic link leaves the folder however the path reads.
    if not isinstance(path, str) or not path.isprintable():
        return False
    return not any(character in path for character in "\\%$`") and not _climbs(path)


def _climbs(path: str) -> bool:
    return ".." in path.split("/")
