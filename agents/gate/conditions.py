"""One grammar of conditions, such as `{"one_of": ["GET"]}`, for labels and plans.

A condition is a table of tests, which must all hold; `grammar` says how they are written. A value
that a tool might take either way is *unreadable*, and counts against the call: `all_hold` is for
conditions that loosen, and `all_apply` for those that tighten. Those two fill in blanks, whereas
`holds` and `evaluate` take all text literally.

A label names values by a path that enters objects and lists (`paths.values_at`). A plan must
account for the whole call, so it tests each top-level argument as one value: entering a list would
let one use of "pay this payee" pay the payee twice.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.gate import blanks, equality, folders, links, shell
from agents.gate.equality import is_number
from agents.gate.grammar import is_filled, is_finite
from agents.gate.outcomes import Outcome
from agents.gate.paths import UNREADABLE, values_at

__all__ = [
    "NO_SCOPE",
    "Condition",
    "Conditions",
    "Outcome",
    "Scope",
    "all_apply",
    "all_hold",
    "blanks_in",
    "evaluate",
    "filled",
    "holds",
    "is_number",
    "outcomes_at",
    "uses",
]

Condition = Mapping[str, Any]
Conditions = Mapping[str, Condition]  # by the name of an argument

_BOUNDS = {"min": operator.ge, "max": operator.le, "above": operator.gt, "below": operator.lt}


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
    return all(
        outcomes_at(path, each, value, scope) <= {Outcome.HOLDS}
        for path, each in conditions.items()
    )


def all_apply(conditions: Conditions, value: Any, scope: Scope) -> bool:
    """Return whether each condition holds, or may hold, for some value at its path."""
    return all(
        outcomes_at(path, each, value, scope) - {Outcome.FAILS} for path, each in conditions.items()
    )


def outcomes_at(path: str, written: Condition, value: Any, scope: Scope) -> set[Outcome]:
    """Return the outcomes for the values at a path. An optional one that is left out has none."""
    if (condition := filled(written, scope)) is None:
        return {Outcome.UNREADABLE}
    found = values_at(value, path, whole=_takes_whole_lists(condition), missing=None) or [None]
    return {
        evaluate(condition, [] if each is None else [each], scope)
        for each in found
        if not _is_left_out(condition, each)
    }


def filled(condition: Condition, scope: Scope) -> Condition | None:
    """Fill in a condition's blanks. Return None if a value is missing or unfit for its test."""
    if not blanks.names_in(condition):
        return condition
    result = blanks.fill(condition, lambda n: blanks.value_of(n, scope.values, scope.arguments))
    return result if is_filled(result) else None


def uses(conditions: Conditions, test: str) -> bool:
    """Return whether any condition has this test, so that its facts need loading."""
    return any(name == test for each in conditions.values() for name, _ in _tests_in(each))


def blanks_in(conditions: Conditions) -> list[str]:
    """Return the names of the values that the harness must give."""
    found = {name for each in conditions.values() for name in blanks.names_in(each)}
    return sorted(name for name in found if not name.startswith(blanks.ARGUMENTS))


def holds(condition: Condition, values: Iterable[Any], scope: Scope = NO_SCOPE) -> bool:
    return evaluate(condition, values, scope) is Outcome.HOLDS


def evaluate(condition: Condition, values: Iterable[Any], scope: Scope = NO_SCOPE) -> Outcome:
    """Test all the values that a call gives for one argument, and return the worst outcome."""
    if not (values := list(values)):
        return _evaluate_missing(condition)
    given = (value for value in values if not _is_left_out(condition, value))
    return Outcome.worst(_test(t, condition, value, scope) for value in given for t in condition)


def _evaluate_missing(condition: Condition) -> Outcome:
    if "any" in condition or condition.keys() == {"empty"}:
        return Outcome.HOLDS
    if condition.keys() == {"not"}:
        return _evaluate_missing(condition["not"]).negated()
    return Outcome.UNREADABLE  # the tool would use a default that the gate cannot see


def _is_left_out(condition: Condition, value: Any) -> bool:
    """Return whether `any` beside another test makes the value optional, and it is not given."""
    return "any" in condition and len(condition) > 1 and value in (None, [])


def _test(test: str, condition: Condition, value: Any, scope: Scope) -> Outcome:
    operand = condition[test]
    match test:
        case "any" | "except":
            return Outcome.HOLDS
        case _ if value is UNREADABLE:
            pass
        case "not":
            return evaluate(operand, [value], scope).negated()
        case "equals":
            return equality.one_of([operand], value)
        case "one_of":
            return equality.one_of(operand, value)
        case "subset_of":
            return equality.subset_of(operand, value)
        case "empty":
            return equality.empty(value)
        case "min" | "max" | "above" | "below" if is_finite(value):
            return Outcome.of(_BOUNDS[test](value, operand))
        case "inside":
            return folders.inside(_listed(operand), _listed(condition.get("except", [])), value)
        case "within_audience" if (within := scope.within_audience(value)) is not None:
            return Outcome.of(within)
        case "links_to":
            return links.links_to(operand, value)
        case "runs":
            return shell.runs(operand, value)
    return Outcome.UNREADABLE


def _takes_whole_lists(condition: Condition) -> bool:
    """Return whether testing a list item by item would miss the point.

    Some tests are about the list itself. Others would be dodged by an amount that is split into
    parts, or by a command that is given as a list of words.
    """
    return any(
        test in ("subset_of", "empty", "runs", *_BOUNDS)
        or (test == "equals" and isinstance(operand, list))
        or (test == "one_of" and any(isinstance(each, list) for each in operand))
        for test, operand in _tests_in(condition)
    )


def _tests_in(condition: Condition) -> Iterator[tuple[str, Any]]:
    yield from condition.items()
    if "not" in condition:
        yield from _tests_in(condition["not"])


def _listed(operand: Any) -> list[Any]:
    return operand if isinstance(operand, list) else [operand]
