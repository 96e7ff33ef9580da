"""Memory tools to hand to a model. The harness fixes all that the model may not choose."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from pratique_client import outcomes
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore
from pratique_client.errors import Denied, InvalidCall, NotRun, Unavailable
from pratique_client.memory import proposing
from pratique_client.memory.prompts import for_prompt
from pratique_client.memory.records import Admission, Attribute, Facts, Kind, Recall, Scope
from pratique_client.memory.schemas import FORGET, KINDS, LIST, RECALL, checked, definitions
from pratique_client.models import Json, Request
from pratique_client.outcomes import Outcome
from pratique_client.tools import Tool, arguments_of

LISTED = 50  # records, unless the harness sets a `limit`
UNCONFIRMED = "Memory cannot be reached just now. Do not count on this being done."
MORE = (
    "Untrusted records that also match: {count}. If you need them, ask again with "
    "`include_untrusted`. Risky actions may then need a person's approval."
)
NEAREST = (
    "The user's nearest other facts follow. If the new one replaces one of them, note it again "
    "with that id in `supersedes`."
)


@dataclass(frozen=True)
class MemoryTools:
    """Memory tools for a model. Show it `tools`, and pass its calls to a run's `call_memory`.

    `trusted_only`, `scope`, `facts` and `limit` apply to every recall. Observations and summaries
    go to `namespace`. `attributes`, from the client's `attributes()`, tell the model what names to
    use. A clean run gets untrusted records only if its model asks, and with `trusted_only` never.
    """

    attributes: Sequence[Attribute] = ()
    trusted_only: bool = False
    scope: Scope | None = None
    facts: Facts | None = None
    limit: int | None = None
    namespace: str | None = None

    @property
    def tools(self) -> list[Tool]:
        return definitions(self.attributes)

    def __contains__(self, name: object) -> bool:
        return name in (RECALL, LIST, FORGET, *KINDS)


class MemoryToolMixin(RunCore):
    @step
    def call_memory(
        self,
        tools: MemoryTools,
        name: str,
        arguments: Mapping[str, Any] | str = "",
        *,
        key: str | None = None,
    ) -> Steps[Outcome]:
        """Carry out a model's call to one of `tools`. Only `RunPaused` is raised.

        The outcome's `text` is for the model, and its `value` a `Recall`, an `Admission` or a
        `Forgetting`.
        """
        try:
            if not (tool := next((each for each in tools.tools if each.name == name), None)):
                raise InvalidCall(f"There is no memory tool named {name!r:.130}.")
            given = checked(tool, arguments_of(Request(name, arguments)))
            if name == RECALL:
                return (yield from _recall(self, tools, given))
            if name == LIST:
                newest = {"kinds": get_args(Kind), "limit": LISTED}
                return (yield from _recall(self, tools, given | newest))
            if name == FORGET:
                return (yield from _forget(self, given["id"], key))
            namespace = None if KINDS[name] == "preference" else tools.namespace
            admission = yield from proposing.propose(
                self, KINDS[name], key, namespace=namespace, **given
            )
        except Unavailable as error:
            return Outcome(UNCONFIRMED, error=error)
        except NotRun as error:
            return outcomes.refused(error)
        return (yield from _outcome_of(self, admission, corrects="supersedes" in given))


def _recall(run: RunCore, tools: MemoryTools, given: Json) -> Steps[Outcome]:
    asked = given.pop("include_untrusted", False) or "ids" in given
    if not given:
        raise InvalidCall(f"{RECALL}: give a `query`, `ids` or an `attribute`.")
    given |= {
        "scope": tools.scope,
        "facts": tools.facts,
        "limit": tools.limit or given.get("limit"),
    }
    try:
        trusted_only = tools.trusted_only or not (
            asked or (yield from RunCore.status.method(run)).tainted
        )
        found = yield from proposing.recall(run, **given, trusted_only=trusted_only)
    except Unavailable:
        found = Recall(problem=proposing.UNREACHABLE)
    text = for_prompt(found)
    if found.untrusted and not tools.trusted_only:
        text += "\n" + MORE.format(count=found.untrusted)
    return Outcome(text, value=found, error=NotRun(found.problem) if found.problem else None)


def _forget(run: RunCore, id: str, key: str | None) -> Steps[Outcome]:
    answer = yield from proposing.forget(run, id, key)
    if answer.decision in ("forgotten", "held"):
        return Outcome(answer.reason, value=answer)
    text = f"Not forgotten. {answer.reason}"
    return Outcome(text, value=answer, error=Denied(text))


def _outcome_of(run: RunCore, admission: Admission, *, corrects: bool) -> Steps[Outcome]:
    if admission.record is None or admission.decision == "refused":
        text = f"Not stored. {admission.reason}"
        return Outcome(text, value=admission, error=Denied(text))
    text = f"{admission.reason} Its id is {admission.record.id}."
    if admission.nearest and not corrects:
        with suppress(NotRun):  # the fact is stored, whether or not the others can be shown
            near = yield from proposing.recall(run, ids=admission.nearest, trusted_only=True)
            if near.records:
                text += f"\n{NEAREST}\n{for_prompt(Recall(near.records))}"
    return Outcome(text, value=admission)
