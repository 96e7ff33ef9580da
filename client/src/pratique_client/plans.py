"""Plans: saying what a risky call will be before anything untrusted is read."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pratique_client._transport.session import parse
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore, allowed, send
from pratique_client.models import Json
from pratique_client.values import to_json


@dataclass(frozen=True)
class Rule:
    """The values that a plan allows for an argument. A plain value in a plan allows only itself.

    Join rules that must all hold with `&`. `~rule` allows what `rule` does not.
    """

    terms: Mapping[str, Any]

    def __and__(self, other: Rule) -> Rule:
        if twice := self.terms.keys() & other.terms.keys():
            raise ValueError(f"Both rules set {', '.join(sorted(twice))}.")
        return Rule({**self.terms, **other.terms})

    def __invert__(self) -> Rule:
        return Rule({"not": dict(self.terms)})

    @classmethod
    def one_of(cls, *values: Any) -> Rule:
        return cls({"one_of": list(values)})

    @classmethod
    def subset_of(cls, *values: Any) -> Rule:
        """Allow a non-empty list of these values, such as a mail's recipients."""
        return cls({"subset_of": list(values)})

    @classmethod
    def between(cls, low: float, high: float) -> Rule:
        return cls({"min": low, "max": high})

    @classmethod
    def at_least(cls, low: float) -> Rule:
        return cls({"min": low})

    @classmethod
    def at_most(cls, high: float) -> Rule:
        return cls({"max": high})

    @classmethod
    def above(cls, low: float) -> Rule:
        return cls({"above": low})

    @classmethod
    def below(cls, high: float) -> Rule:
        return cls({"below": high})

    @classmethod
    def inside(cls, *folders: str, excluding: Sequence[str] = ()) -> Rule:
        """Allow a path inside one of the folders, and inside none of `excluding`."""
        excluded = [excluding] if isinstance(excluding, str) else list(excluding)
        return cls({"inside": list(folders), **({"except": excluded} if excluded else {})})

    @classmethod
    def within_audience(cls) -> Rule:
        """Allow recipients who are each named in the audience of all that the run has read."""
        return cls({"within_audience": True})

    @classmethod
    def links_to(cls, *hosts: str) -> Rule:
        """Allow a text that links to no other hosts."""
        return cls({"links_to": list(hosts)})

    @classmethod
    def runs(cls, *commands: str) -> Rule:
        """Allow one plain shell command that starts with the words of one of these."""
        return cls({"runs": [shlex.split(each) for each in commands]})

    @classmethod
    def empty(cls) -> Rule:
        return cls({"empty": True})

    @classmethod
    def open(cls) -> Rule:
        """Allow any value. The tool's label must list the argument in `open_arguments`."""
        return cls({"any": True})


@dataclass(frozen=True)
class Plan:
    """A declared call. It may skip review `uses` times, and has done so `used` times."""

    id: str
    tool: str
    arguments: Json
    uses: int
    used: int
    expires_at: str | None = None
    standing: str | None = None


class PlanMixin(RunCore):
    @step
    def plan(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        uses: int = 1,
        seconds: int | None = None,
        key: str | None = None,
    ) -> Steps[Plan]:
        """Declare a call, so that matching calls skip review once the run is tainted.

        An argument that is left out must equal the function's default, or be absent if there is no
        default. Raises `Denied` if the service refuses the plan.
        """
        # The client sends a function's defaults with every call, so a plan has to name them.
        given = {**self.session.tool(tool).function_defaults, **arguments}
        rules = {
            name: dict(value.terms) if isinstance(value, Rule) else {"equals": to_json(value)}
            for name, value in given.items()
        }
        body: Json = {"tool": tool, "arguments": rules, "uses": uses}
        body |= {} if seconds is None else {"seconds": seconds}
        answer = yield from send(self.session, self.path("plans"), body, key)
        return parse(Plan, allowed(answer)["plan"])

    @step
    def plans(self) -> Steps[list[Plan]]:
        """Return this run's plans and those that it inherits."""
        found = yield from self.session.pages(self.path("plans"), "plans")
        return [parse(Plan, each) for each in found]
