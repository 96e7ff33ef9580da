"""Plans: what a call may look like, fixed before anything untrusted was read.

A plan's rules give one condition for each top-level argument that the call may have.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from agents import limits
from agents.errors import FieldError, Invalid, TooLarge
from agents.gate import blanks as blank
from agents.gate import grammar
from agents.gate.conditions import NO_SCOPE, Condition, Conditions, Scope, blanks_in, filled, holds
from agents.gate.fields import NAME, NAME_RULE
from agents.gate.label import Label
from agents.text import canonical, strings

Rules = Conditions

# These tests still leave an attacker nearly every value to choose from.
_UNBOUNDED = frozenset(["any", "except", "links_to", "not"])


class PlanError(Invalid):
    code = "invalid_plan"


@dataclass(frozen=True)
class Plan:
    """A plan that is in force and has a use left."""

    id: str
    rules: Rules  # as declared, or as `fill` returns them
    # A standing plan's rules as the admin wrote them. Only these say what is a blank.
    written: Rules = field(default_factory=dict)
    granted: bool = False  # an approver made it, after the reading

    @property
    def open_arguments(self) -> list[str]:
        return left_open(self.written or self.rules, blanks=bool(self.written))

    def faults(self, scope: Scope) -> list[str]:
        """Return the arguments whose conditions the call does not meet."""
        return [name for name in self.rules if not self._accepts(name, scope)]

    def _accepts(self, name: str, scope: Scope) -> bool:
        refers = blank.arguments_in(self.written.get(name, {}))
        rule = filled(self.rules[name], scope) if refers else self.rules[name]
        given = [scope.arguments[name]] if name in scope.arguments else []
        return rule is not None and holds(rule, given, scope)


def first_match(
    plans: Iterable[Plan], label: Label, arguments: Mapping[str, Any], scope: Scope = NO_SCOPE
) -> Plan | None:
    """Return the tightest plan that fits, saving looser plans' uses for calls that need them."""
    scope = replace(scope, arguments=arguments)
    fitting = (
        plan
        for plan in permitted(plans, label)
        if arguments.keys() <= plan.rules.keys() and not plan.faults(scope)
    )
    return min(fitting, key=lambda plan: len(plan.open_arguments), default=None)


def matches(
    rules: Rules, label: Label, arguments: Mapping[str, Any], scope: Scope = NO_SCOPE
) -> bool:
    return first_match([Plan("", rules)], label, arguments, scope) is not None


def permitted(plans: Iterable[Plan], label: Label) -> list[Plan]:
    """Return the plans that leave open only what the label lets them."""
    return [plan for plan in plans if set(plan.open_arguments) <= set(label.open_arguments)]


def left_open(rules: Rules, *, blanks: bool = False) -> list[str]:
    """Return the arguments that no test bounds. `blanks` is for a standing plan's rules."""

    def bounded_given(known: set[str]) -> set[str]:
        return {
            name
            for name, rule in rules.items()
            for test in rule.keys() - _UNBOUNDED
            if not blanks or blank.arguments_in({test: rule[test]}) <= known
        }

    # A test that refers to another argument bounds only if that argument has a bound of its own.
    bounded = bounded_given(bounded_given(set()))
    return [name for name in rules if name not in bounded]


def wrongly_open(rules: Rules, label: Label, *, blanks: bool = False) -> list[str]:
    """Return the arguments that the plan leaves open although the label forbids that."""
    return [name for name in left_open(rules, blanks=blanks) if name not in label.open_arguments]


def check_rules(rules: Mapping[str, Any], *, blanks: bool = False) -> None:
    """Refuse malformed rules. A standing plan has `blanks`; a declared one's text is literal."""
    for name, rule in rules.items():
        if not NAME.fullmatch(name):
            canonical(name, what="arguments")  # text that cannot be stored has its own error
            raise PlanError(f"An argument's name is {NAME_RULE}, not {name!r:.80}.")
        try:
            grammar.check(name, rule, blanks=blanks)
        except FieldError as error:
            if not _is_exact_json(rule):  # this has the same code as in any other field
                raise Invalid(f"arguments.{error.detail}", field=error.field) from None
            raise PlanError(error.detail, field=error.field) from None
    if len(canonical(rules, what="arguments").encode()) > limits.PLAN_BYTES:
        raise TooLarge(f"A plan's arguments are at most {limits.PLAN_BYTES} bytes of JSON.")


def _is_exact_json(value: Any) -> bool:
    try:
        canonical(value, what="arguments")
    except Invalid:
        return False
    return True


def fill(rules: Rules, values: Mapping[str, Any]) -> Rules | None:
    """Fill in a standing plan from the harness's values. Return None if one is missing or unfit.

    Blanks for the call's own arguments stay until there is a call.
    """
    result = {name: _fill(rule, values) for name, rule in rules.items()}
    kept = {name: rule for name, rule in result.items() if rule is not None}
    return kept if len(kept) == len(rules) else None


def _fill(rule: Condition, values: Mapping[str, Any]) -> Condition | None:
    if not blank.arguments_in(rule):
        return filled(rule, Scope(values))
    # This rule is filled a second time, so no value in it may look like a blank.
    given = {name: values.get(name) for name in blanks_in({"": rule})}
    if any("{{" in text for text in strings(given)):
        return None
    result = blank.fill(rule, lambda name: given.get(name, "{{" + name + "}}"))
    return result if grammar.is_filled(result, blanks=True) else None
