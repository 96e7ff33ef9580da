"""The limits that a call breaks, in words for a person. The model is told less."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from agents.calls.budgets import Use
from agents.gate import sentences
from agents.gate.audience import PUBLIC, USER, Audience
from agents.gate.decision import Situation, outsiders, scope_of
from agents.gate.label import Label
from agents.gate.limits import Budget
from agents.gate.paths import values_at
from agents.masking.arguments import masked

_NAMED = 8  # outsiders, before "and 12 more"


class Reading(NamedTuple):
    """A text that may have narrowed a call's audience."""

    words: str  # completes "… may not learn"
    audience: Audience
    url: str = ""  # of its page, if it has one


class Fault(NamedTuple):
    limit: str
    text: str  # may hold an argument, so it is untrusted
    url: str = ""  # of the text that it speaks of


def faults(
    now: Situation, tool: str, label: Label, arguments: Mapping[str, Any], read: Iterable[Reading]
) -> list[Fault]:
    """Return each limit that a call breaks. `read` is what its run has read, the oldest first."""
    scope, stores = scope_of(now, label, arguments), sentences.joined(label.reads)
    own = [
        Reading(f"what {tool} returns", now.people.audience(label.audience)),
        Reading(f"what the call reads from {stores}", now.stores.audience),
    ]
    found = [
        Fault("Audience", f"This run's user may not learn {each.words}.")
        for each in own
        if not now.people.may_be_shown(each.audience)
    ]
    if told := list(dict.fromkeys(outsiders(now, label, scope))):
        found += _outside(now, label, arguments, told, [*own, *read])
    for needed in label.requires:
        earlier = needed.latest(now.earlier, arguments)
        if not (earlier and needed.accepts(earlier, scope)):
            found.append(Fault("Prerequisite", sentences.of_prerequisite(needed)))
    for rule in label.rules:
        if rule.applies(arguments, scope):
            found.append(Fault("Argument rule", sentences.of_rule(rule)))
    for budget in label.budgets:
        if budget.exceeded(arguments, now.spent):
            found.append(Fault("Budget", _overspending(now, label, arguments, budget)))
    return found


def _outside(
    now: Situation,
    label: Label,
    arguments: Mapping[str, Any],
    told: list[tuple[str, str]],
    read: list[Reading],
) -> Iterator[Fault]:
    """Yield a fault for each text, naming the outsiders whom it was the first to leave out."""
    unknown = Reading("all that the run has read", now.context.audience)
    left_out: dict[Reading, dict[str, None]] = defaultdict(dict)
    for argument, entry in told[:_NAMED]:
        hidden = (each for each in read if not now.people.directory.may_learn(each.audience, entry))
        left_out[next(hidden, unknown)][_who(label, arguments, argument, entry)] = None
    for text, people in left_out.items():
        yield Fault("Audience", f"{sentences.joined(people)} may not learn {text.words}.", text.url)
    if more := len(told[_NAMED:]):
        yield Fault("Audience", f"The call tells {more:,} more who are outside the audience.")


def _who(label: Label, arguments: Mapping[str, Any], argument: str, entry: str) -> str:
    if argument and (entry == PUBLIC or _is_secret(label, arguments, argument)):
        return f"Whoever is in {argument}"
    if entry == PUBLIC:
        return "The public"
    return entry.removeprefix(f"{USER}:").replace("*@", "Some at ")


def _overspending(
    now: Situation, label: Label, arguments: Mapping[str, Any], budget: Budget
) -> str:
    rule, charges = sentences.of_budget(budget), budget.charges(arguments)
    if charges is None:
        return f"The gate cannot tell what this call would spend. {rule}"
    if budget.sum and _is_secret(label, arguments, budget.sum):
        return rule
    totals = ((now.spent.get((id, by), Decimal(0)), amount) for id, by, amount in charges)
    spent, asked = max(totals, key=sum)
    return f"{Use(budget, spent)}, and this call adds {sentences.amount(asked)}. {rule}"


def _is_secret(label: Label, arguments: Mapping[str, Any], path: str) -> bool:
    shown = masked(dict(arguments), label.secret_arguments)
    return values_at(shown, path) != values_at(arguments, path)
