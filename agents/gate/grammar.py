"""How a condition is written: its tests, what each takes, and the errors for a malformed one."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from agents.errors import FieldError
from agents.gate.blanks import PATH_TESTS, is_blank, pieces
from agents.gate.equality import is_number
from agents.gate.folders import is_folder
from agents.gate.urls import HOST
from agents.limits import JSON_DEPTH
from agents.spelling import nearest
from agents.text import UNSTORABLE, strings

Check = Callable[[Any, bool], bool]  # takes an operand, and whether it may hold blanks


class Operand(NamedTuple):
    expected: str  # completes "must be …"
    fits: Check


def is_finite(value: Any) -> bool:
    return is_number(value) and -math.inf < value < math.inf


def _is_json(value: Any, depth: int = JSON_DEPTH) -> bool:
    if isinstance(value, list | dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return depth > 0 and all(_is_json(item, depth - 1) for item in items)
    if isinstance(value, str):
        return not UNSTORABLE.search(value)
    return value is None or isinstance(value, bool) or is_finite(value)


def _one(fits: Callable[[Any], object]) -> Check:
    return lambda given, blanks: bool(fits(given)) or (blanks and is_blank(given))


def _list(item: Check, *, least: int = 1) -> Check:
    def fits(given: Any, blanks: bool) -> bool:
        if not isinstance(given, list):
            return blanks and is_blank(given)
        return len(given) >= least and all(item(each, blanks) for each in given)

    return fits


def _one_or_list(item: Check) -> Check:
    return lambda given, blanks: item(given, blanks) or _list(item)(given, blanks)


_VALUES = Operand("a list of one or more values", _list(_one(_is_json)))
_NUMBER = Operand("a number", _one(is_finite))
_TRUE = Operand("true", lambda given, _: given is True)
_WORD = _one(lambda word: isinstance(word, str) and word and word.isprintable())

TESTS: Mapping[str, Operand] = {
    "equals": Operand("a value that JSON can hold", _one(_is_json)),
    "one_of": _VALUES,
    "subset_of": _VALUES,
    "min": _NUMBER,
    "max": _NUMBER,
    "above": _NUMBER,
    "below": _NUMBER,
    "empty": _TRUE,
    "any": _TRUE,
    "inside": Operand(
        'a folder such as "/scratch", or a list of them (not the root, and with no "..")',
        _one_or_list(_one(is_folder)),
    ),
    "except": Operand(
        'a list of names or paths, such as [".git", ".env*"] (a name needs no "**")',
        _one_or_list(_one(lambda path: is_folder(path) and "**" not in path)),
    ),
    "within_audience": _TRUE,
    "links_to": Operand(
        'a list of ASCII hosts, such as ["example.com", "*.example.org"]',
        _list(_one(lambda host: isinstance(host, str) and HOST.fullmatch(host)), least=0),
    ),
    "runs": Operand(
        'a list of commands, each a list of words, such as [["git", "status"], ["ls"]]',
        _list(_list(_WORD)),
    ),
    "not": Operand("a table of tests", lambda given, _: isinstance(given, dict)),
}
# What other languages call a test, which spelling alone would not lead to.
_ALSO_CALLED = {
    **{"eq": "equals", "is": "equals", "in": "one_of", "enum": "one_of", "any_of": "one_of"},
    **{"gte": "min", "at_least": "min", "minimum": "min", "gt": "above", "greater_than": "above"},
    **{"lte": "max", "at_most": "max", "maximum": "max", "lt": "below", "less_than": "below"},
    **{"optional": "any", "exclude": "except"},
}
_MOST_NEGATIONS = 3


def check(where: str, condition: Any, *, blanks: bool, braces: bool = False) -> None:
    """Refuse a malformed condition. The error's field is `where`, then the test at fault.

    Without `blanks`, all text is literal. With them, "{{" outside a blank is taken for a mistake,
    unless `braces` is set.
    """
    for _ in range(_MOST_NEGATIONS + 1):
        if not isinstance(condition, dict) or not condition:
            raise FieldError(where, "must be a table of tests, such as { equals = 1 }.")
        for test, operand in condition.items():
            problem = _problem(test, operand, blanks) or _conflict(test, condition)
            if problem := problem or ("" if braces else _misplaced_blank(test, operand, blanks)):
                shown = test if test.isidentifier() else repr(test)
                raise FieldError(f"{where}.{shown:.80}", problem)
        if "not" not in condition:
            return
        where, condition = f"{where}.not", condition["not"]
    raise FieldError(where, f"is nested more than {_MOST_NEGATIONS} deep.")


def is_filled(condition: Mapping[str, Any], *, blanks: bool = False) -> bool:
    """Return whether the values that took the place of a condition's blanks suit their tests."""
    try:
        check("", condition, blanks=blanks, braces=True)
    except FieldError:
        return False
    return True


def _problem(test: str, operand: Any, blanks: bool) -> str:
    if test not in TESTS:
        if not (close := nearest(test, [*TESTS, *_ALSO_CALLED], cutoff=0.6)):
            return f"no such test. The tests are {', '.join(TESTS)}."
        return f"no such test. Did you mean {_ALSO_CALLED.get(close, close)}?"
    if TESTS[test].fits(operand, blanks):
        return ""
    return f"must be {TESTS[test].expected}, not {operand!r:.80}."


def _conflict(test: str, condition: Mapping[str, Any]) -> str:
    """Return why a test makes no sense beside the others, if it does not."""
    if test == "except" and "inside" not in condition:
        return "needs inside beside it."
    for upper in ("max", "below") if test in ("min", "above") else ():
        low, high = condition[test], condition.get(upper, math.inf)
        meets = operator.le if (test, upper) == ("min", "max") else operator.lt
        if is_number(low) and is_number(high) and not meets(low, high):
            return f"leaves no number that also meets {upper}."
    return ""


def _misplaced_blank(test: str, operand: Any, blanks: bool) -> str:
    if test == "not" or not (blanks or test in PATH_TESTS):
        return ""
    odd = [each for text in strings(operand) for each in pieces(test, text) if "{{" in each]
    if odd and not blanks:
        return "a declared plan has no blanks, so give the path itself."
    if all(map(is_blank, odd)):
        return ""
    return 'a blank is a whole value, such as "{{requester}}", or a whole name in a path.'
