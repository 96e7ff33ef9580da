"""What a refusal tells the model: why, and what would work instead.

Every name and bound comes from the policy as an admin wrote it, or is the name of an argument in a
plan. Nothing comes from the call, an output, a filled blank or an audience.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from agents.gate import blanks, sentences
from agents.gate.arguments import secret_names
from agents.gate.conditions import Condition, Scope, all_hold
from agents.gate.label import Label
from agents.gate.limits import Budget, Earlier, Prerequisite, Rule, same_values
from agents.gate.plan import Plan, permitted

_LONGEST_BOUND = 200  # characters; a longer one is a list that the model need not learn
_MOST_NAMED = 3  # arguments at fault


def sibling(label: Label) -> str:
    return f" Use {label.sibling} instead." if label.sibling else ""


def on_block(label: Label, consequence: str) -> str:
    """Word the denial of a tainted run's call."""
    way = sibling(label) or " It would work before the reading, or in a new conversation."
    return f"This run has read untrusted text, so {consequence}.{way}"


def on_plans(plans: Sequence[Plan], label: Label, scope: Scope) -> str:
    """Word the denial of a tainted run's call that fits no plan."""
    misses = (_misses(plan, label, scope) for plan in permitted(plans, label))
    if not (nearest := min(misses, key=len, default=None)):
        return on_block(label, "this call needs a plan, and no plan with a use left covers it")
    return (
        "This run has read untrusted text, so this call must fit a plan. It would fit the nearest "
        f"one if {_some(nearest)}.{sibling(label)}"
    )


def on_audience(label: Label, argument: str) -> str:
    if argument:
        who, first = f"Someone in {_name(argument, label)}", "Name only those who may"
    else:
        who, first = "Someone whom this tool tells", "Use a tool that tells fewer people"
    return (
        f"{who} may not learn all that this run has read. {first}, make the call before such a "
        f"read, or read and send in a branch that reads only what they may learn.{sibling(label)}"
    )


def on_rule(rule: Rule, label: Label) -> str:
    verb = "holds for review" if rule.then == "review" else "denies"
    if not rule.when:
        return f"A rule {verb} every call to this tool.{sibling(label)}"
    # The values that a rule singles out are the call's own, and a list of them is best kept quiet.
    parts = [
        _clause(name, {} if each.keys() & {"equals", "one_of", "subset_of"} else each, label)
        or f"{_name(name, label)} has certain values"
        for name, each in rule.when.items()
    ]
    return (
        f"A rule {verb} a call in which {' and '.join(parts)}. A value that is missing, of "
        f"another type or ambiguous counts too.{sibling(label)}"
    )


def on_budget(budget: Budget, label: Label, arguments: Mapping[str, Any]) -> str:
    summed, by = (name and _name(name, label) for name in (budget.sum, budget.by))
    if budget.charges(arguments) is None:
        needs = (summed and f"{summed} as a number", by and f"{by} as a text or a number")
        return f"A budget cannot count this call. Give {' and '.join(filter(None, needs))}."
    most = sentences.amount(budget.max)
    if not summed:
        size = f"of {most} call{'s' * (budget.max != 1)}"
    else:
        size = f"for {summed}" if _is_secret(budget.sum, label) else f"of {most} for {summed}"
    parts = (size, f"per {budget.per}", by and f"and per {by}", sentences.window(budget))
    ways = (summed and "a smaller amount", budget.window and "a later call")
    way = f"{' or '.join(filter(None, ways)).capitalize()} may fit." if any(ways) else ""
    spent = f"The call would exceed a budget {' '.join(filter(None, parts))}."
    return f"{spent} {way or 'It does not refill, so tell the user.'}{sibling(label)}"


def on_prerequisite(
    needed: Prerequisite, earlier: Earlier | None, label: Label, scope: Scope
) -> str:
    """`earlier` is the call that counts for the prerequisite, if there is one."""
    names = sentences.joined(_name(each, label) for each in needed.same)
    same = f" with the same {names}" if names else ""
    if same_values(needed.same, scope.arguments) is None:  # no earlier call could match
        return f"Give {names} in this call, the same as in an earlier call of {needed.tool}."
    if earlier is None:
        return f"Call {needed.tool}{same} first. Once it has succeeded, make this call again."
    faults = [
        _clause(name, each, label) or f"{_name(name, label)} has a value that the policy accepts"
        for name, each in needed.result.items()
        if not all_hold({name: each}, earlier.output, scope)
    ]
    return (
        f"The last call of {needed.tool}{same} does not allow this one. "
        f"That needs a JSON result in which {_some(faults)}."
    )


def _misses(plan: Plan, label: Label, scope: Scope) -> list[str]:
    """Return a clause for each thing that would have to be true for the call to fit the plan."""
    misses = [
        _clause(name, plan.written.get(name, {}), label)
        or f"{_name(name, label)} is as the plan says"
        for name in plan.faults(scope)
    ]
    if scope.arguments.keys() - plan.rules.keys():  # the call may have made up their names
        names = sentences.joined(_name(each, label) for each in plan.rules)
        misses.append(f"it has no arguments but {names}" if names else "it has no arguments")
    return misses


def _clause(name: str, condition: Condition, label: Label) -> str:
    """Return a clause such as "`amount` is at most 200", or "" if the bound may not be told."""
    if not condition or any(_is_secret(n, label) for n in (name, *blanks.arguments_in(condition))):
        return ""
    bound = sentences.describe(condition)
    # An address in a condition may be that of a member of an audience.
    return "" if "@" in bound or len(bound) > _LONGEST_BOUND else f"`{name}` {bound}"


def _some(clauses: Iterable[str]) -> str:
    return sentences.joined(list(clauses)[:_MOST_NAMED])


def _name(path: str, label: Label) -> str:
    return "a secret argument" if _is_secret(path, label) else f"`{path}`"


def _is_secret(path: str, label: Label) -> bool:
    return not secret_names(label).isdisjoint((path, path.partition(".")[0]))
