"""Plans: what a call may look like, fixed before anything untrusted was read.

A plan has one rule for each argument. Nothing is tidied before it is compared, so a look-alike
address, a number sent as text and `true` for 1 all differ from what was planned.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.gate.label import NAME, NAME_RULE, Label
from agents.text import canonical, strings

Rules = Mapping[str, Mapping[str, Any]]

BLANK = re.compile(r"\{\{([A-Za-z0-9_]{1,64})\}\}")  # a whole value that the harness fills in
_FORMS = (
    "must be one of: equals (a value), one_of or subset_of (a list), min and max (numbers, in "
    "that order), empty (true), any (true)"
)


class PlanError(Invalid):
    code = "invalid_plan"


@dataclass(frozen=True)
class Plan:
    """One that is in force, with a use left."""

    id: str
    rules: Rules


def first_match(plans: Iterable[Plan], label: Label, arguments: Mapping[str, Any]) -> Plan | None:
    """The tightest goes first, which saves a looser plan's uses for the calls that need them."""
    fitting = (plan for plan in plans if matches(plan.rules, label, arguments))
    return min(fitting, key=lambda plan: len(left_open(plan.rules)), default=None)


def matches(rules: Rules, label: Label, arguments: Mapping[str, Any]) -> bool:
    if arguments.keys() - rules.keys() or wrongly_open(rules, label):
        return False
    return all(
        _holds(rule, arguments[name]) if name in arguments else "any" in rule or "empty" in rule
        for name, rule in rules.items()
    )


def left_open(rules: Rules) -> list[str]:
    return [name for name, rule in rules.items() if "any" in rule]


def wrongly_open(rules: Rules, label: Label) -> list[str]:
    return [name for name in left_open(rules) if name not in label.open_arguments]


def check_rules(rules: Mapping[str, Any], *, blanks: bool = False) -> None:
    """With `blanks`, as in a standing plan, "{{name}}" may stand for a value, list or bound."""
    if len(canonical(rules, what="arguments").encode()) > limits.PLAN_BYTES:
        raise TooLarge(f"A plan's arguments are at most {limits.PLAN_BYTES} bytes of JSON.")
    for name, rule in rules.items():
        if not NAME.fullmatch(name):
            raise PlanError(f"An argument's name is {NAME_RULE}, not {name!r:.80}.")
        if not _is_rule(rule, blanks=blanks):
            raise PlanError(f"{name}: {_FORMS}.")
        if blanks and any("{{" in text and not _is_blank(text) for text in strings(rule)):
            raise PlanError(f'{name}: a blank is a whole value, such as "{{{{requester}}}}".')


def blanks_in(rules: Rules) -> list[str]:
    return sorted({text[2:-2] for text in strings(list(rules.values())) if _is_blank(text)})


def fill(rules: Rules, values: Mapping[str, Any]) -> Rules | None:
    """A standing plan's rules for one run, or None if a value is missing or of no use there."""
    if any(values.get(name) is None for name in blanks_in(rules)):
        return None
    filled = {name: _filled(rule, values) for name, rule in rules.items()}
    return filled if all(_is_rule(rule, blanks=False) for rule in filled.values()) else None


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, Mapping):
        return {name: _filled(item, values) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return values[value[2:-2]] if _is_blank(value) else value


def _is_rule(rule: Any, *, blanks: bool) -> bool:
    match rule:
        case {"equals": _, **rest}:
            return not rest
        case {"any": True, **rest} | {"empty": True, **rest}:
            return not rest
        case {"one_of": options, **rest} | {"subset_of": options, **rest} if not rest:
            return bool(options) if isinstance(options, list) else blanks and _is_blank(options)
        case {"min": low, "max": high, **rest} if not rest:
            if is_number(low) and is_number(high):
                return bool(low <= high)
            return blanks and all(is_number(each) or _is_blank(each) for each in (low, high))
    return False


def _holds(rule: Mapping[str, Any], value: Any) -> bool:
    match rule:
        case {"equals": planned}:
            return among([value], [planned])
        case {"one_of": options}:
            return among([value], options)
        case {"subset_of": options}:  # each at most once, or one use could pay one payee twice
            listed = isinstance(value, list) and len(_spelt(value)) == len(value) > 0
            return listed and among(value, options)
        case {"min": low, "max": high}:
            return is_number(value) and bool(low <= value <= high)
        case {"empty": True}:
            return among([value], [None, "", [], {}])
    return rule.get("any") is True


def among(values: Iterable[Any], options: Iterable[Any]) -> bool:
    """As JSON compares: 1 is 1.0, and is neither true nor "1"."""
    return _spelt(values) <= _spelt(options)


def _spelt(values: Iterable[Any]) -> set[str]:
    return {canonical(value, what="arguments") for value in values}


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and BLANK.fullmatch(value) is not None
