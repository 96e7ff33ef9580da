"""Plans: what a call may look like, fixed before anything untrusted was read.

A plan's rules give one condition for each top-level argument that the call may have.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.gate.conditions import NO_SCOPE, PLAN_KINDS, Condition, Scope, holds, kind_of
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.label import Label
from agents.text import canonical, strings

Rules = Mapping[str, Condition]

BLANK = re.compile(r"\{\{([A-Za-z0-9_]{1,64})\}\}")  # a whole value that the harness fills in
_FORMS = (
    "must be one of: equals (a value), one_of or subset_of (a list), min and max (numbers, in "
    "that order), empty (true), any (true)"
)


class PlanError(Invalid):
    code = "invalid_plan"


@dataclass(frozen=True)
class Plan:
    """A plan that is in force and has a use left."""

    id: str
    rules: Rules


def first_match(
    plans: Iterable[Plan], label: Label, arguments: Mapping[str, Any], scope: Scope = NO_SCOPE
) -> Plan | None:
    """Return the tightest plan that fits, saving looser plans' uses for calls that need them."""
    fitting = (plan for plan in plans if matches(plan.rules, label, arguments, scope))
    return min(fitting, key=lambda plan: len(left_open(plan.rules)), default=None)


def matches(
    rules: Rules, label: Label, arguments: Mapping[str, Any], scope: Scope = NO_SCOPE
) -> bool:
    if arguments.keys() - rules.keys() or wrongly_open(rules, label):
        return False
    return all(
        holds(rule, [arguments[name]] if name in arguments else [], scope)
        for name, rule in rules.items()
    )


def left_open(rules: Rules) -> list[str]:
    return [name for name, rule in rules.items() if "any" in rule]


def wrongly_open(rules: Rules, label: Label) -> list[str]:
    """Return the arguments that the plan leaves open although the label forbids that."""
    return [name for name in left_open(rules) if name not in label.open_arguments]


def check_rules(rules: Mapping[str, Any], *, blanks: bool = False) -> None:
    """Refuse malformed rules. With `blanks`, "{{name}}" may stand for a value, list or bound."""
    if len(canonical(rules, what="arguments").encode()) > limits.PLAN_BYTES:
        raise TooLarge(f"A plan's arguments are at most {limits.PLAN_BYTES} bytes of JSON.")
    for name, rule in rules.items():
        if not NAME.fullmatch(name):
            raise PlanError(f"An argument's name is {NAME_RULE}, not {name!r:.80}.")
        if (kind_of(rule, _is_blank) if blanks else kind_of(rule)) not in PLAN_KINDS:
            raise PlanError(f"{name}: {_FORMS}.")
        if blanks and any("{{" in text and not _is_blank(text) for text in strings(rule)):
            raise PlanError(f'{name}: a blank is a whole value, such as "{{{{requester}}}}".')


def blanks_in(rules: Rules) -> list[str]:
    return sorted({text[2:-2] for text in strings(list(rules.values())) if _is_blank(text)})


def fill(rules: Rules, values: Mapping[str, Any]) -> Rules | None:
    """Fill a standing plan's blanks. Return None if a value is missing or unfit for its rule."""
    if any(values.get(name) is None for name in blanks_in(rules)):
        return None
    filled = {name: _filled(rule, values) for name, rule in rules.items()}
    return filled if all(kind_of(rule) in PLAN_KINDS for rule in filled.values()) else None


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, Mapping):
        return {name: _filled(item, values) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    return values[value[2:-2]] if _is_blank(value) else value


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and BLANK.fullmatch(value) is not None
