"""Which records apply to a reader: by scope, dates and conditions, never by order of arrival."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from memory.rules.corrections import Version
from memory.rules.terms import Fact, Scope, Terms


@dataclass(frozen=True)
class Situation:
    at: datetime
    scope: Scope | None = None  # None: the reader has not said, and is shown every scope
    facts: Mapping[str, Fact] = field(default_factory=dict)


def inapplicable(record: Version, now: Situation, others: Iterable[Version] = ()) -> str | None:
    """Return why `record` does not apply, or None. `others` are the eligible preferences."""
    if now.at >= record.ends:
        expired = record.ends == record.terms.valid_until
        return "expired" if expired else "superseded"
    if now.at < record.starts:
        return "not_yet_in_effect"
    if now.scope is not None and not record.terms.scope <= now.scope:
        return "out_of_scope"
    conditions = record.terms.conditions.items()
    if any(now.facts.get(name, value) != value for name, value in conditions):
        return "condition_not_met"
    if record.kind == "preference" and any(_overrides(other, record, now) for other in others):
        return "overridden"
    return None


def _overrides(other: Version, record: Version, now: Situation) -> bool:
    if not other.terms.within(record.terms) or inapplicable(other, now):
        return False
    if other.terms.same_slot(record.terms):
        return other.number > record.number and not (other.disputed and record.disputed)
    return _surely_holds(other.terms, record.terms, now)


def _surely_holds(narrow: Terms, wide: Terms, now: Situation) -> bool:
    """Whether `narrow` surely applies to the reader. If that is unknown, both are recalled."""
    known = {**wide.conditions, **now.facts}
    in_scope = narrow.scope <= wide.scope | (now.scope or frozenset())
    return in_scope and narrow.conditions.items() <= known.items()
