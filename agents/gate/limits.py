"""Three limits that a label can put on calls: argument rules, budgets and prerequisites.

They hold in clean runs too, and no plan beats them. The fourth limit is the audience.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple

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
from agents.limits import NAME_CHARS
from agents.text import digest

_THEN = Choice(review="Waits for review", deny="Is denied")
_GROUP = Text(re.compile(rf"[^\x00-\x1f]{{1,{NAME_CHARS}}}"), "the name of a group of reviewers")
_WINDOW = Text(re.compile(r"[1-9][0-9]{0,3}[smhd]"), 'a length of time, such as "24h" or "30d"')
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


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

    @property
    def id(self) -> str:
        """What is counted. Totals outlast a change of `max`, `then` or `group`."""
        return _fingerprint(self.sum, self.per, self.by, str(self.period))

    @property
    def period(self) -> timedelta | None:
        if not self.window:
            return None
        return timedelta(**{_UNITS[self.window[-1]]: int(self.window[:-1])})

    def charges(self, arguments: Mapping[str, Any]) -> list[Charge] | None:
        """Return what the call would spend, or None if its amount or `by` value is unreadable."""
        amounts = values_at(arguments, self.sum) if self.sum else [1]
        keys = [_folded(each) for each in values_at(arguments, self.by)] if self.by else [""]
        if not (amounts and keys and all(map(is_number, amounts))) or None in keys:
            return None
        amount = sum((Decimal(str(each)) for each in amounts if each > 0), Decimal(0))
        # Naming an item twice in one call counts twice. A sum goes whole to each item named.
        times = {key: 1 if self.sum else keys.count(key) for key in keys if key is not None}
        return [Charge(self.id, key, amount * count) for key, count in times.items()]

    def exceeded(self, arguments: Mapping[str, Any], spent: Spent) -> bool:
        if (charges := self.charges(arguments)) is None:
            return True
        most = Decimal(str(self.max))
        return any(spent.get((id, by), 0) + amount > most for id, by, amount in charges)


def _folded(value: Any) -> str | None:
    """Return one spelling for values that a tool may take for the same, such as 7 and " 007"."""
    if is_number(value):
        value = str(int(value) if value == int(value) else value)
    if not isinstance(value, str):
        return None
    text = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", value).casefold()))
    return text.lstrip("0") or text[:1] or None


class Earlier(NamedTuple):
    """A call that has succeeded in the conversation."""

    tool: str
    arguments: Mapping[str, Any]
    output: Any = UNREADABLE  # its JSON output, parsed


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
