"""Guarding an agent in place: its list of tools, and the hooks around its model calls."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolSearchTool,
)
from agents.tool import ProgrammaticToolCallingTool
from openai.types.responses import ResponseFunctionToolCall

from pratique_client._transport import scope
from pratique_client._transport.session import Session
from pratique_client.adapters import hosted
from pratique_client.adapters.conversation import Conversation, conversation_of
from pratique_client.adapters.openai_agents import followup, hosted_tools, items, resuming, tools
from pratique_client.adapters.proposed_calls import ProposedCall, has_valid_json, refuse_ungated
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import NoRun, RunPaused
from pratique_client.memory.model_tools import MemoryTools

INVALID_JSON = "The call was not run: its arguments must be a JSON object."
# These only bring text in, or call function tools.
_HARMLESS = (*hosted_tools.READING, ToolSearchTool, ProgrammaticToolCallingTool)


@dataclass(frozen=True)
class Guard:
    session: Session
    memory: MemoryTools | None
    ungated: Collection[str]

    def current(self) -> Conversation:
        return conversation_of(self.session, scope.run_id(self.session))

    def apply(self, agent: Agent[Any]) -> None:
        """Guard the agent by changing its class, the only thing that every `clone` keeps."""
        base = agent.unguarded if isinstance(agent, _Guarded) else type(agent)
        members = {"guard": self, "unguarded": base, "__module__": base.__module__}
        agent.__class__ = type(base.__name__, (_Guarded, base), members)
        _Hooks.install(agent)
        self.guard_reachable(agent)

    def guard_reachable(self, agent: Agent[Any]) -> None:
        """Guard every agent that `agent` can hand off to or call as a tool."""
        reached = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
        for each in agent.handoffs:
            reached.append(
                each if isinstance(each, Agent) else each._agent_ref and each._agent_ref()
            )
        for other in reached:
            self.ensure_guarded(other)

    def ensure_guarded(self, agent: object) -> None:
        if isinstance(agent, Agent) and not isinstance(agent, _Guarded):
            replace(self, memory=None).apply(agent)

    async def wrap(
        self, context: RunContextWrapper[Any], agent: Agent[Any], own: list[Tool]
    ) -> list[Tool]:
        """Return the agent's tools for this turn: gated copies of those on offer, and memory's."""
        refuse_ungated(
            (tool.name for tool in own if not isinstance(tool, (FunctionTool, *_HARMLESS))),
            self.ungated,
        )
        gated = {
            tool.qualified_name: tool
            for tool in own
            if isinstance(tool, FunctionTool) and tool._agent_instance is None
        }
        try:
            conversation = self.current()
            conversation.tools[agent.name] = gated
            conversation.previewer = partial(tools.preview, gated, context)
            state, conversation.resumed = conversation.resumed, None
            conversation.marks_answers = True
            conversation.register(map(tools.definition, gated.values()))
            if state or conversation.ran or conversation.paused:
                offered = await conversation.offer()
            else:  # the answer to the report of the model's input will name the tools on offer
                offered = set(gated)
                conversation.unoffered.add(agent.name)
            if state:
                await resuming.claim_approved(conversation, state)
        except (NoRun, RunPaused):  # a saved state must still load. `on_llm_start` raises them
            offered = set(gated)
        wrapped: list[Tool] = []
        for tool in own:
            if not isinstance(tool, FunctionTool):
                wrapped.append(tool)
            elif tool._agent_instance is not None:
                self.ensure_guarded(tool._agent_instance)
                wrapped.append(tools.delegating(tool, self.current))
            elif tool.qualified_name in offered:
                wrapped.append(tools.gated(tool, self.current))
        return [*wrapped, *(tools.memory_tools(self.memory, self.current) if self.memory else [])]

    async def decide(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        conversation = self.current()
        gated: dict[str, FunctionTool] = conversation.tools.get(agent.name, {})
        entries = items.entries_of(response.output)
        batch: list[ProposedCall] = []
        later: list[ProposedCall] = []
        blank: dict[str, ToolApprovalItem] = {}
        for item in response.output:
            if not isinstance(item, ResponseFunctionToolCall):
                continue
            proposed = items.proposed_call(item)
            if not (tool := gated.get(proposed.tool)):
                later.append(proposed)
                continue
            # The SDK pauses for arguments that it cannot parse, though no reviewer will see them.
            approval = ToolApprovalItem(agent, item, tool.name, tool_namespace=item.namespace)
            deferred = not has_valid_json(proposed)
            if deferred:
                context.reject_tool(approval, rejection_message=INVALID_JSON)
            elif await tools.needs_own_approval(tool, context, item.arguments or "{}", proposed.id):
                entries.append(approval_entry(proposed))
                # Its lease would not outlast the pause, so it is decided when it comes to run.
                deferred = conversation.modes.get(proposed.tool) == "direct"
            elif not item.arguments:
                blank[proposed.id] = approval
            (later if deferred else batch).append(proposed)
        if response.response_id:
            entries.append(hosted.history(response.response_id))
        await conversation.decide(entries, batch, later)
        for id, approval in blank.items():
            if not conversation.is_queued(id):
                context.approve_tool(approval)


def approval_entry(proposed: ProposedCall) -> Entry:
    """Return the entry whose mark says that the application must also approve the call."""
    return Entry("model", "needs_approval", proposed.key)


class _Guarded(Agent[Any]):
    guard: ClassVar[Guard]
    unguarded: ClassVar[type]

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """Return the gated tools. The SDK asks each turn, so later changes are guarded too."""
        _Hooks.install(self)
        self.guard.guard_reachable(self)
        return await self.guard.wrap(run_context, self, await super().get_all_tools(run_context))


class _Hooks(AgentHooks[Any]):
    """Pratique's hooks, wrapped around the agent's own."""

    def __init__(self, own: AgentHooks[Any]) -> None:
        self.own = own
        for unchanged in ("on_start", "on_end", "on_tool_start", "on_tool_end"):
            setattr(self, unchanged, getattr(own, unchanged))

    @classmethod
    def install(cls, agent: Agent[Any]) -> None:
        if not isinstance(agent.hooks, cls):
            agent.hooks = cls(agent.hooks or AgentHooks())

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        conversation = agent.guard.current()
        if not conversation.runner_corrects:  # under plain `Runner`, which sends this very list
            conversation.corrected.clear()  # plain `Runner` gives no sign that a run has ended
            input_items[:] = await followup.revised(conversation, input_items, [])
        if conversation.paused:
            raise RunPaused(ran=conversation.ran)
        await conversation.read(items.entries_of(input_items))
        if agent.name in conversation.unoffered:
            conversation.unoffered.discard(agent.name)
            gated = conversation.tools[agent.name]
            hosted_tools.hide(gated.keys() - await conversation.offer())
        await hosted_tools.withdraw_if_due(conversation.run, agent.guard.ungated)
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        await self.own.on_llm_end(context, agent, response)
        await agent.guard.decide(context, agent, response)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        source.guard.ensure_guarded(agent)  # a custom `Handoff` may choose its agent only now
        await self.own.on_handoff(context, agent, source)
