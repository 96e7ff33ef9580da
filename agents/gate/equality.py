"""The tests that compare values: `equals`, `one_of`, `subset_of` and `empty`.

Values are compared as JSON: 1 equals 1.0, but not true, "1" or [1]. A value that only resembles an
option is unreadable, since a tool may trim it, ignore its case or convert it.
"""

import re
from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from agents.gate.outcomes import Outcome, folded
from agents.text import scalars

Exact = tuple[type, Any]

_ROUND_AN_ADDRESS = re.compile(r"[\s,;:<>()]+")


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def one_of(options: Sequence[Any], value: Any) -> Outcome:
    return _each_among(options, [value])


def subset_of(options: Sequence[Any], value: Any) -> Outcome:
    # Each item at most once, or one use of a plan could pay one payee twice.
    if not isinstance(value, list) or not 0 < len(value) == len(set(map(_exact, value))):
        return Outcome.UNREADABLE
    return _each_among(options, value)


def empty(value: Any) -> Outcome:
    outcome = one_of([None, "", [], {}], value)
    if outcome is Outcome.FAILS:
        return Outcome.missed(nearly=not any(folded(str(each)) for each in scalars(value)))
    return outcome


def _each_among(options: Sequence[Any], values: list[Any]) -> Outcome:
    allowed = frozenset(map(_exact, options))
    if not (others := set(map(_exact, values)) - allowed):
        return Outcome.HOLDS
    types, alike = _likenesses(allowed)
    return Outcome.missed(
        nearly=any(each[0] not in types or not alike.isdisjoint(_readings(each)) for each in others)
    )


def _exact(value: Any) -> Exact:
    """Return the value's JSON type and a hashable copy. Python alone would take True for 1."""
    if isinstance(value, list):
        return list, tuple(map(_exact, value))
    if isinstance(value, dict):
        return dict, frozenset((key, _exact(item)) for key, item in value.items())
    return float if is_number(value) else type(value), value


@lru_cache(128)  # a policy's lists can be long, and every call meets the same ones
def _likenesses(options: frozenset[Exact]) -> tuple[set[type], set[Hashable]]:
    return {json_type for json_type, _ in options}, set(map(_loose, options))


def _readings(exact: Exact) -> list[Hashable]:
    """Return all that a tool may take a value for. `Ana <ana@a.test>, …` names an address."""
    words = _ROUND_AN_ADDRESS.split(exact[1]) if exact[0] is str else []
    return [_loose(exact), *(_loose((str, word)) for word in words if "@" in word)]


def _loose(exact: Exact) -> Hashable:
    """Return one form for all the values that resemble each other, such as 7 and " 07.0"."""
    json_type, value = exact
    if json_type is list:
        return frozenset(map(_loose, value))
    if json_type is dict:
        return frozenset((folded(key), _loose(item)) for key, item in value)
    text = folded(str(value)).strip("'\"").rstrip("./")
    try:
        return number if (number := Decimal(text)).is_finite() else text
    except InvalidOperation:
        return text
