"""Memory tools to hand to a model. The harness fixes all that the model may not choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pratique_client import outcomes
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore
from pratique_client.errors import Denied, InvalidCall, NotRun, Unavailable
from pratique_client.memory import proposing
from pratique_client.memory.prompts import for_prompt
from pratique_client.memory.records import Admission, Attribute, Facts, Scope
from pratique_client.memory.schemas import KINDS, RECALL, checked, definitions
from pratique_client.models import Json, Request
from pratique_client.outcomes import Outcome
from pratique_client.tools import Tool, arguments_of

UNCONFIRMED = "Memory cannot be reached just now. Do not count on this being stored."


@dataclass(frozen=True)
class MemoryTools:
    """Memory tools for a model. Show it `tools`, and pass its calls to a run's `call_memory`.

    `trusted_only`, `scope`, `facts` and `limit` apply to every recall. Observations and summaries
    go to `namespace`. `attributes`, from the client's `attributes()`, tell the model what names to
    use.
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
        return name == RECALL or name in KINDS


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

        The outcome's `text` is for the model, and its `value` a `Recall` or an `Admission`.
        """
        try:
            if not (tool := next((each for each in tools.tools if each.name == name), None)):
                raise InvalidCall(f"There is no memory tool named {name!r:.130}.")
            given = checked(tool, arguments_of(Request(name, arguments)))
            if name == RECALL:
                return (yield from _recall(self, tools, given))
            namespace = None if KINDS[name] == "preference" else tools.namespace
            admission = yield from proposing.propose(
                self, KINDS[name], key, namespace=namespace, **given
            )
        except Unavailable as error:
            return Outcome(UNCONFIRMED, error=error)
        except NotRun as error:
            return outcomes.refused(error)
        return _outcome_of(admission)


def _recall(run: RunCore, tools: MemoryTools, given: Json) -> Steps[Outcome]:
    if not given:
        raise InvalidCall(f"{RECALL}: give a `query`, `ids` or an `attribute`.")
    fixed = {name: getattr(tools, name) for name in ("trusted_only", "scope", "facts", "limit")}
    found = yield from proposing.recall(run, **given, **fixed)
    error = NotRun(found.problem) if found.problem else None
    return Outcome(for_prompt(found), value=found, error=error)


def _outcome_of(admission: Admission) -> Outcome:
    if admission.record is None or admission.decision == "refused":
        text = f"Not stored. {admission.reason}"
        return Outcome(text, value=admission, error=Denied(text))
    return Outcome(f"{admission.reason} Its id is {admission.record.id}.", value=admission)
