"""Three limits that a label can put on calls: argument rules, budgets and prerequisites.

They hold in clean runs too, and no plan beats them. The fourth limit is the audience.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass
from datetime import timedelta
from decimal import Context, Decimal
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple

from agents.gate import outcomes
from agents.gate.conditions import Conditions, Scope, all_apply, all_hold, holds, is_number
from agents.gate.fields import (
    A_NAME,
    NAME,
    NAMES,
    Amount,
    Choice,
    ConditionTable,
    Text,
    as_written,
    part,
)
from agents.gate.paths import UNREADABLE, values_at
from agents.limits import BUDGET_ITEMS_PER_CALL, NAME_CHARS
from agents.text import digest

_THEN = Choice(review="Waits for review", deny="Is denied")
_GROUP = Text(
    re.compile(rf"(?!\s)[^\x00-\x1f]{{1,{NAME_CHARS}}}(?<!\s)"), "the name of a group of reviewers"
)
_WINDOW = Text(re.compile(r"[1-9][0-9]{0,3}[smhd]"), 'a length of time, such as "24h" or "30d"')
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_EXACT = Context(prec=1000)  # enough digits to add the least JSON number to the greatest


def total(amounts: Iterable[Decimal]) -> Decimal:
    """Add amounts without rounding."""
    return reduce(_EXACT.add, amounts, Decimal(0))


def _fingerprint(*parts: Any) -> str:
    return digest(json.dumps(parts, sort_keys=True))[:16]


@dataclass(frozen=True, kw_only=True)
class Rule:
    # fmt: off
    when: Conditions = part({}, ConditionTable(NAME), title="When", argument="argument")
    then: Literal["review", "deny"] = part(MISSING, _THEN, title="Then the call")
    group: str = part("", _GROUP, title="Reviewed by", help="A group of reviewers. Optional.")
    # fmt: on

    @property
    def id(self) -> str:
        return _fingerprint(as_written(self))

    def applies(self, arguments: Mapping[str, Any], scope: Scope) -> bool:
        return all_apply(self.when, arguments, scope)


class Charge(NamedTuple):
    """What a call would add to one of a budget's totals."""

    budget: str  # `Budget.id`
    by: str  # the value of the budget's `by` argument, folded. Empty if it has none
    amount: Decimal


# By budget and `by`, for one tool and the call's conversation, user, agent or tenant.
Spent = Mapping[tuple[str, str], Decimal]


@dataclass(frozen=True, kw_only=True)
class Budget:
    # fmt: off
    sum: str = part(
        "", A_NAME, title="Argument to add up", help="Leave it empty to count calls.",
        argument="summed argument",
    )
    max: int | float = part(MISSING, Amount(), title="At most")
    per: Literal["conversation", "user", "agent", "tenant"] = part(
        "conversation",
        Choice(conversation="Conversation", user="User", agent="Agent", tenant="The whole tenant"),
        title="For each",
    )
    by: str = part(
        "", A_NAME, title="And for each value of", help="An argument, such as order. Optional.",
        argument="argument",
    )
    window: str = part("", _WINDOW, title="Within the last", help="Such as 24h. Empty: ever.")
    then: Literal["review", "deny"] = part("deny", _THEN, title="A call beyond it")
    group: str = part("", _GROUP, title="Reviewed by", help="A group of reviewers. Optional.")
    # fmt: on

    @cached_property
    def id(self) -> str:
        """What is counted. Totals outlast a change of `max`, `then` or `group`."""
        return _fingerprint(self.sum, self.per, self.by, str(self.period))

    @cached_property
    def period(self) -> timedelta | None:
        if not self.window:
            return None
        return timedelta(**{_UNITS[self.window[-1]]: int(self.window[:-1])})

    @property
    def most(self) -> Decimal:
        return Decimal(str(self.max))

    def charges(self, arguments: Mapping[str, Any]) -> list[Charge] | None:
        """Return what the call would spend, or None if its amount or `by` value is unreadable."""
        amount, items = self._amount(arguments), self._items(arguments)
        if amount is None or (self.by and "" in items):
            return None
        return self._each(amount, items)

    def assumed_charges(self, arguments: Mapping[str, Any]) -> list[Charge]:
        """Return what the call spends if it runs, even where `charges` cannot tell.

        An unreadable amount could be any, so it spends the whole budget. Unreadable `by` values
        share one total.
        """
        amount = self._amount(arguments)
        return self._each(self.most if amount is None else amount, self._items(arguments))

    def exceeded(self, arguments: Mapping[str, Any], spent: Spent) -> bool:
        if (charges := self.charges(arguments)) is None:
            return True
        totals = (total([spent.get((id, by), Decimal(0)), amount]) for id, by, amount in charges)
        return max(totals) > self.most

    def _amount(self, arguments: Mapping[str, Any]) -> Decimal | None:
        amounts = values_at(arguments, self.sum) if self.sum else [1]
        if not (amounts and all(map(is_number, amounts))):
            return None
        return total(Decimal(str(each)) for each in amounts if each > 0)

    def _items(self, arguments: Mapping[str, Any]) -> list[str]:
        """Return the folded values of `by`. An unreadable one is empty, as is a list too long."""
        values = values_at(arguments, self.by) if self.by else []
        return list(map(folded, values)) if 0 < len(values) <= BUDGET_ITEMS_PER_CALL else [""]

    def _each(self, amount: Decimal, items: list[str]) -> list[Charge]:
        # Naming an item twice in one call counts twice. A sum goes whole to each item named.
        return [
            Charge(self.id, item, amount if self.sum else Decimal(count))
            for item, count in Counter(items).items()
        ]


def spending(
    budgets: Iterable[Budget], arguments: Mapping[str, Any]
) -> list[tuple[Budget, Charge]]:
    """Return all that a call spends if it runs. Budgets that count the same share one charge."""
    distinct = {each.id: each for each in sorted(budgets, key=lambda each: each.max)}
    return [(each, one) for each in distinct.values() for one in each.assumed_charges(arguments)]


def folded(value: Any) -> str:
    """Return one spelling for values that a tool may take for the same, such as 7 and " 007"."""
    if is_number(value):
        value = str(int(value) if value == int(value) else value)
    if not isinstance(value, str):
        return ""
    text = "".join(filter(str.isalnum, outcomes.folded(value)))
    return text.lstrip("0") or text[:1]


class Earlier(NamedTuple):
    """A call that has succeeded in the conversation."""

    tool: str
    arguments: Mapping[str, Any]
    output: Any = UNREADABLE  # its JSON output, parsed


def same_values(same: Iterable[str], arguments: Mapping[str, Any]) -> list[Any] | None:
    """Return the values by which a prerequisite finds a call, or None if any is unreadable."""
    values = [values_at(arguments, name) for name in same]
    return None if any(not each or UNREADABLE in each for each in values) else values


def read_output(text: str) -> Any:
    """Parse a tool's output as JSON, also where it is wrapped as an MCP result.

    JSON that is only part of a text is unreadable, as the rest could be an echo of the arguments.
    """
    match value := _parsed(text):
        case {"content": list(), "isError": True}:
            return UNREADABLE
        case {"content": list(), "structuredContent": dict(structured)}:
            return structured
        case [{"type": "text", "text": str(inner)}] | {
            "content": [{"type": "text", "text": str(inner)}]
        }:
            return _parsed(inner)
    return value


def _parsed(text: str) -> Any:
    """Parse JSON. NaN, Infinity and the value of a repeated key are unreadable."""

    def table(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            found[key] = UNREADABLE if key in found else value
        return found

    try:
        text = text.removeprefix("\ufeff")
        return json.loads(text, object_pairs_hook=table, parse_constant=lambda _: UNREADABLE)
    except (ValueError, RecursionError):
        return UNREADABLE


@dataclass(frozen=True, kw_only=True)
class Prerequisite:
    # fmt: off
    tool: str = part(MISSING, A_NAME, title="Tool that must have succeeded")
    same: tuple[str, ...] = part((), NAMES, title="With the same", argument="argument")
    result: Conditions = part({}, ConditionTable(NAME), title="And an output in which")
    # fmt: on

    def concerns(self, earlier: Earlier, arguments: Mapping[str, Any]) -> bool:
        """Return whether the earlier call is of this tool, with equal values for `same`."""
        pairs = ((values_at(earlier.arguments, n), values_at(arguments, n)) for n in self.same)
        return earlier.tool == self.tool and all(
            then and UNREADABLE not in then and holds({"equals": then}, [now])
            for then, now in pairs
        )

    def latest(self, calls: Iterable[Earlier], arguments: Mapping[str, Any]) -> Earlier | None:
        """Return the call that counts, of `calls` newest first. An older output may be stale."""
        return next((each for each in calls if self.concerns(each, arguments)), None)

    def accepts(self, earlier: Earlier, scope: Scope) -> bool:
        return all_hold(self.result, earlier.output, scope)
