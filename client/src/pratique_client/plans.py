"""Plans: saying what a risky call will be before anything untrusted is read."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pratique_client._transport.session import PAUSED, Answer, stable_key
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore
from pratique_client.errors import Denied, RunPaused
from pratique_client.models import Json, parse
from pratique_client.tools import Tool


@dataclass(frozen=True)
class Rule:
    """What an argument may be, as the API spells it. Any other value in a plan is pinned."""

    terms: Mapping[str, Any]

    @classmethod
    def one_of(cls, *values: Any) -> Rule:
        return cls({"one_of": list(values)})

    @classmethod
    def subset_of(cls, *values: Any) -> Rule:
        """A list of one or more of these, such as a mail's recipients."""
        return cls({"subset_of": list(values)})

    @classmethod
    def between(cls, low: float, high: float) -> Rule:
        return cls({"min": low, "max": high})

    @classmethod
    def empty(cls) -> Rule:
        return cls({"empty": True})

    @classmethod
    def open(cls) -> Rule:
        """Anything. The tool's label must list the argument in `open_arguments`."""
        return cls({"any": True})


@dataclass(frozen=True)
class Plan:
    id: str
    tool: str
    arguments: Json
    uses: int
    used: int
    expires_at: str | None = None
    standing: str | None = None


class Planning(RunCore):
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
        """Let calls that fit go without review once the run is tainted. Raises `Denied`.

        An argument that is left out is pinned to the function's default, or else may not be sent.
        """
        given = {**_defaults(self.session.tools.get(tool)), **arguments}
        rules = {
            name: dict(value.terms) if isinstance(value, Rule) else {"equals": value}
            for name, value in given.items()
        }
        body: Json = {"tool": tool, "arguments": rules, "uses": uses}
        body |= {} if seconds is None else {"seconds": seconds}
        yield from self.session.flush_outbox()
        path = self.path("plans")
        answer = yield from self.session.post(path, body, key=key and stable_key(path, key))
        return parse(Plan, allowed(answer)["plan"])

    @step
    def plans(self) -> Steps[list[Plan]]:
        """This run's plans and those that it inherits, with how often each has been used."""
        found = yield from self.session.pages(self.path("plans"), "plans")
        return [parse(Plan, each) for each in found]


def allowed(answer: Answer) -> Answer:
    if answer["rule"] == "run_paused":
        raise RunPaused(PAUSED)
    if answer["decision"] != "allow":
        raise Denied(answer["reason"])
    return answer


def _defaults(tool: Tool | None) -> Json:
    """The client sends a function's defaults with every call, so a plan has to name them."""
    if tool is None or tool.function is None:
        return {}
    parameters = inspect.signature(tool.function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
