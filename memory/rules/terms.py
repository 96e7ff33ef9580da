"""A preference's typed fields (value, scope, conditions, dates), and the text made from them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from memory.rules.attributes import plain

Fact = str | int | bool
Scope = frozenset[str]  # tags such as project:cedar. More tags are narrower; none: everywhere

_EVERYWHERE = {"", "*", "global", "user"}


def parse_scope(given: str | Mapping[str, str]) -> Scope:
    """Parse "project:cedar/team:ops" or {"project": "cedar", "team": "ops"} into tags."""
    if not isinstance(given, str):
        given = "/".join(f"{name}:{value}" for name, value in given.items())
    tags = (re.sub(r" ?[:=] ?", ":", plain(tag)) for tag in re.split("[/,]", given))
    return frozenset(tags) - _EVERYWHERE


def show_scope(scope: Scope) -> str:
    return "/".join(sorted(scope))


def parse_facts(given: Mapping[str, Fact]) -> dict[str, Fact]:
    return {plain(k): plain(v) if isinstance(v, str) else v for k, v in given.items()}


@dataclass(frozen=True)
class Terms:
    subject: str = ""
    attribute: str = ""
    value: str = ""
    scope: Scope = frozenset()
    conditions: Mapping[str, Fact] = field(default_factory=dict)
    valid_from: datetime | None = None  # None: from its admission
    valid_until: datetime | None = None

    def same_matter(self, other: "Terms") -> bool:
        return (self.subject, self.attribute) == (other.subject, other.attribute)

    def within(self, other: "Terms") -> bool:
        """Whether `other` applies wherever these terms do, ignoring dates."""
        return (
            self.same_matter(other)
            and self.scope >= other.scope
            and self.conditions.items() >= other.conditions.items()
        )

    def same_slot(self, other: "Terms") -> bool:
        """Whether both have the same subject, attribute, scope and conditions."""
        return self.within(other) and other.within(self)

    def caveats(self) -> list[str]:
        said = [f"Only for {show_scope(self.scope)}."] if self.scope else []
        said += [f"Only when {_condition(*each)}." for each in sorted(self.conditions.items())]
        said += [f"From {_instant(self.valid_from)}."] if self.valid_from else []
        return said + ([f"Until {_instant(self.valid_until)}."] if self.valid_until else [])

    def text(self) -> str:
        about = "" if self.subject == "user" else f" of {self.subject}"
        return " ".join([f"{self.attribute}{about}: {self.value}.", *self.caveats()])


def _condition(name: str, value: Fact) -> str:
    return name if value is True else f"{name} is {str(value).lower()}"


def _instant(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(" ", "seconds").replace("+00:00", " UTC")
