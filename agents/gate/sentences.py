"""A tool's policy in plain sentences. They are text, to be escaped like any other."""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from agents.gate.audience import PUBLIC, UNNAMED, USER, Audience, is_name
from agents.gate.blanks import BLANK
from agents.gate.conditions import Condition, Conditions
from agents.gate.label import Label
from agents.gate.limits import Budget, Prerequisite, Rule

# By test, in the order of the form's menu. A phrase follows the argument's name.
PHRASES = {
    "equals": "is",
    "one_of": "is one of",
    "subset_of": "lists only",
    "min": "is at least",
    "max": "is at most",
    "above": "is above",
    "below": "is below",
    "inside": "is inside",
    "except": "avoids",
    "links_to": "links only to",
    "runs": "runs only",
    "within_audience": "is within the audience",
    "empty": "is empty",
    "any": "is open",
}
NEGATED = {  # for a `not` that holds just that test
    "equals": "is not",
    "one_of": "is none of",
    "subset_of": "lists more than",
    "inside": "is outside",
    "links_to": "links beyond",
    "runs": "runs other than",
    "within_audience": "is outside the audience",
    "empty": "is not empty",
}
FLAGS = ("within_audience", "empty", "any")  # the tests that take no value

_LISTED = 8  # entries of an audience, before "and 12 more"
_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day"}
_PER = {
    "conversation": "in each conversation",
    "user": "for each user",
    "agent": "for each agent",
    "tenant": "in the whole tenant",
}
_BUT = "Staff alone decide if a limit applies, or if outsiders write to the agent."
_DECIDES = {
    "staff": "Staff decide it, because a user cannot give several approvals.",
    "user": f"The run's user decides it, and reviewers do not see it. {_BUT}",
    "either": f"The run's user or a reviewer decides it, whoever is first. {_BUT}",
}
_WHEN_TAINTED = {
    "review": "waits for review, unless it fits a plan",
    "block": "is denied",
    "plan_or_block": "runs if it fits a plan, and is denied otherwise",
}


def of_label(label: Label) -> list[str]:
    """Return all that a label says, the most important first."""
    return [
        *_risk(label),
        *_output(label),
        *_told(label),
        *map(of_prerequisite, label.requires),
        *map(of_rule, label.rules),
        *map(of_budget, label.budgets),
        *_stores(label),
        *_review(label),
    ]


def of_rule(rule: Rule) -> str:
    which = f"A call in which {of_conditions(rule.when)}" if rule.when else "Every call"
    return f"{which} {_outcome(rule.then, rule.group)}."


def of_budget(budget: Budget) -> str:
    most = amount(budget.max)
    limit = (
        f"Its calls' {budget.sum} may add up to at most {most}"
        if budget.sum
        else f"It may be called at most {'once' if budget.max == 1 else f'{most} times'}"
    )
    parts = (limit, budget.by and f"for each {budget.by}", _PER[budget.per], window(budget))
    beyond = _outcome(budget.then, budget.group)
    return f"{' '.join(filter(None, parts))}. A call beyond that {beyond}."


def of_prerequisite(needed: Prerequisite) -> str:
    same = f", with the same {joined(needed.same)}" if needed.same else ""
    result = f", and with an output in which {of_conditions(needed.result)}" * bool(needed.result)
    return f"A call is denied unless {needed.tool} has succeeded in the conversation{same}{result}."


def of_conditions(conditions: Conditions) -> str:
    return " and ".join(f"{name} {describe(each)}" for name, each in conditions.items())


def describe(condition: Condition) -> str:
    """Return a phrase such as "is from 1 to 50"."""
    if condition.keys() == {"min", "max"}:
        return f"is from {_operand(condition['min'])} to {_operand(condition['max'])}"
    tests = [test for test in PHRASES if test in condition and test != "any"]
    phrases = [_phrase(PHRASES[test], test, condition[test]) for test in tests]
    if negated := negated_test(condition):
        phrases.append(_phrase(NEGATED[negated], negated, condition["not"][negated]))
    elif "not" in condition:
        phrases.append(f"is not such that it {describe(condition['not'])}")
    if not phrases:
        return PHRASES["any"]
    return " and ".join(phrases) + " (or is left out)" * ("any" in condition)


def negated_test(condition: Condition) -> str:
    """Return the one test in a condition's `not`, if `NEGATED` has words for it."""
    tests = list(condition.get("not", ()))
    return str(tests[0]) if len(tests) == 1 and tests[0] in NEGATED else ""


def of_audience(entries: Iterable[str]) -> str:
    names = [_entry(each) for each in entries]
    more = [f"{len(names) - _LISTED:,} more"] if len(names) > _LISTED else []
    return joined(names[:_LISTED] + more) or "nobody"


def of_readers(audience: Audience) -> str:
    """Return who may learn all that a run has seen."""
    lists = sorted(of_audience(sorted(each)) for each in audience.stated)
    if len(lists) < 2:
        return lists[0] if lists else "everyone"
    return "those who are in each of these: " + "; ".join(lists)


def amount(number: Decimal | float) -> str:
    """Return a number such as 1,000 or 12.5."""
    return f"{Decimal(str(number)).normalize():,f}"


def window(budget: Budget) -> str:
    """Return a phrase such as "in the last 24 hours", or "" for a budget that never refills."""
    if not budget.window:
        return ""
    return f"in the last {_length(int(budget.window[:-1]), budget.window[-1]).removeprefix('1 ')}"


def joined(names: Iterable[str]) -> str:
    *first, last = [*names] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _risk(label: Label) -> Iterator[str]:
    if label.always_review:
        yield "Every call waits for review, even from a clean run."
    if label.sink_risk == "low":
        yield "It is low-risk, so a tainted run may call it too."
    else:
        unless = f", except when {of_conditions(label.low_risk_when)}" * bool(label.low_risk_when)
        yield f"It is high-risk{unless}."
        yield f"A tainted run's risky call {_when_tainted(label)}."
    if label.sibling:
        yield f"Its low-risk stand-in is {label.sibling}."
    if label.preview:
        yield f"An approver is shown the output of {label.preview}, which must not change."
    if label.open_arguments:
        yield f"A plan may leave {joined(label.open_arguments)} open."
    if label.url_arguments:
        hosts = f", or any on {joined(label.fetch_allowlist)}" * bool(label.fetch_allowlist)
        yield (
            f"It fetches what is in {joined(label.url_arguments)}. In a tainted run with private "
            f"data, only a URL from the user or from a search is low-risk{hosts}."
        )


def _when_tainted(label: Label) -> str:
    if label.approvals > 1:  # it takes no plan
        return _outcome(label.when_tainted)
    return _WHEN_TAINTED[label.when_tainted]


def _output(label: Label) -> Iterator[str]:
    if label.source:
        yield "Outsiders can write its output, so calling it taints the run."
    if label.audience is not None:
        limited = bool(label.audience) and PUBLIC not in label.audience
        who = f"{'only ' * limited}{of_audience(label.audience)}"
        yield f"{who[0].upper()}{who[1:]} may learn its output."
    if label.private:
        yield "Its output must not leak."
    if label.search:
        yield "It is a search: what it is asked is public, and its results' URLs may be fetched."


def _told(label: Label) -> Iterator[str]:
    names = label.recipient_arguments
    told = [f"whoever is in its argument{'s' * (len(names) > 1)} {joined(names)}"] if names else []
    if label.publishes_to:
        told.append(of_audience(label.publishes_to))
    elif label.publishes_to is None and not told and label.sink_risk == "high":
        told.append("everyone, as it names no recipients")
    if told:
        yield (
            f"A call counts as telling {', and '.join(told)}. If any of them may not learn all "
            f"that the run has read, it {_outcome(label.when_outside)}."
        )
    elif label.publishes_to is not None:
        yield "A call tells nobody anything."


def _stores(label: Label) -> Iterator[str]:
    for verb, names in (("reads", label.reads), ("writes to", label.writes)):
        if names:
            whose = "the user's own" if label.per == "user" else "the shared"
            item = f", in the item that {label.store_key} names" * bool(label.store_key)
            yield f"It {verb} {whose} store{'s' * (len(names) > 1)} {joined(names)}{item}."


def _review(label: Label) -> Iterator[str]:
    approvals = f"{label.approvals} approval{'s' * (label.approvals > 1)}"
    yield (
        f"A waiting call needs {approvals} within {_duration(label.deadline_seconds)}, and must "
        f"then run within {_duration(label.approval_seconds)}."
    )
    if label.approver != "staff":
        yield _DECIDES[label.decided_by]
    if label.secret_arguments:
        yield f"Reviewers cannot see {joined(label.secret_arguments)}."
    runner = "The agent's harness runs it"
    if label.connector:
        runner = f"Pratique runs it through the {label.executor} connector {label.connector}"
    yield f"{runner}, and a result is due within {_duration(label.timeout_seconds)}."
    if count := len(label.definitions):
        yield f"It accepts {count} definition{'s' * (count > 1)} of the tool by digest."


def _outcome(then: str, group: str = "") -> str:
    if then != "review":
        return "is denied"
    return f"waits for review by the group {group}" if group else "waits for review"


def _entry(entry: str) -> str:
    if entry.startswith("*@"):
        return f"anyone at {entry[2:]}"
    if entry.startswith(f"{USER}:"):
        return f"the user {entry.partition(':')[2]}"
    if entry.startswith(UNNAMED) and is_name(entry):
        return "those on a long reported list"
    return {PUBLIC: "everyone", USER: "the run's user"}.get(entry, entry)


def _duration(seconds: int) -> str:
    sizes = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    unit = next(unit for unit, size in sizes.items() if seconds % size == 0)
    return _length(seconds // sizes[unit], unit)


def _length(count: int, unit: str) -> str:
    return f"{count:,} {_UNITS[unit]}{'s' * (count != 1)}"


def _phrase(words: str, test: str, operand: Any) -> str:
    if test in FLAGS:
        return words
    if test == "equals" or not isinstance(operand, list):
        return f"{words} {_operand(operand)}"
    if test == "runs":
        operand = [" ".join(each) if isinstance(each, list) else each for each in operand]
    if test == "except" and (spared := [each for each in operand if each.startswith("!")]):
        avoided = _phrase(words, test, [each for each in operand if each not in spared])
        return f"{avoided} (but may end in {' or '.join(_operand(each[1:]) for each in spared)})"
    joint = " or " if test in ("inside", "except") else ", "
    return f"{words} {joint.join(map(_operand, operand)) or 'nothing'}"


def _operand(value: Any) -> str:
    if isinstance(value, str) and (blank := BLANK.fullmatch(value)):
        own = blank[1].removeprefix("arguments.")
        return value if own == blank[1] else f"this call's {own}"
    return json.dumps(value, ensure_ascii=False)
