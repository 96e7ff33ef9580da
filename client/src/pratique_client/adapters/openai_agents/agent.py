"""Guarding an agent in place: its list of tools, and the hooks round its model's calls."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from agents import (
    Agent,
    AgentHooks,
    FileSearchTool,
    FunctionTool,
    ImageGenerationTool,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolSearchTool,
    WebSearchTool,
)
from agents.tool import ProgrammaticToolCallingTool
from openai.types.responses import ResponseFunctionToolCall

from pratique_client import outcomes
from pratique_client._transport import scope
from pratique_client._transport.session import Session
from pratique_client.adapters.asking import Asked, is_readable, refuse_ungated
from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.openai_agents import followup, items, resuming, tools
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import NoRun, RunPaused
from pratique_client.memory.model_tools import MemoryTools

UNREADABLE = "The call was not run: its arguments must be a JSON object."
# These only bring text in, or call function tools.
_HARMLESS = (
    WebSearchTool,
    FileSearchTool,
    ImageGenerationTool,
    ToolSearchTool,
    ProgrammaticToolCallingTool,
)


@dataclass(frozen=True)
class Guard:
    session: Session
    memory: MemoryTools | None
    ungated: Collection[str]

    def current(self) -> Conversation:
        return Conversation.of(self.session, scope.run_id(self.session))

    def apply(self, agent: Agent[Any]) -> None:
        """By changing its class, which is the one thing that every `clone` keeps."""
        base = agent.unguarded if isinstance(agent, _Guarded) else type(agent)
        members = {"guard": self, "unguarded": base, "__module__": base.__module__}
        agent.__class__ = type(base.__name__, (_Guarded, base), members)
        _Hooks.install(agent)
        self.spread(agent)

    def spread(self, agent: Agent[Any]) -> None:
        """To every agent that this one can hand off to or call."""
        reached = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
        for each in agent.handoffs:
            reached.append(
                each if isinstance(each, Agent) else each._agent_ref and each._agent_ref()
            )
        for other in reached:
            self.cover(other)

    def cover(self, agent: object) -> None:
        if isinstance(agent, Agent) and not isinstance(agent, _Guarded):
            replace(self, memory=None).apply(agent)

    async def wrap(self, agent: Agent[Any], own: list[Tool]) -> list[Tool]:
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
            state, conversation.resumed = conversation.resumed, None
            offered = await conversation.offer(map(tools.definition, gated.values()))
            if state:
                await resuming.claim_approved(conversation, state)
        except (NoRun, RunPaused):  # a saved state must still load. `on_llm_start` raises them
            offered = set(gated)
        wrapped: list[Tool] = []
        for tool in own:
            if not isinstance(tool, FunctionTool):
                wrapped.append(tool)
            elif tool._agent_instance is not None:
                self.cover(tool._agent_instance)
                wrapped.append(tools.delegating(tool, self.current))
            elif tool.qualified_name in offered:
                wrapped.append(tools.gated(tool, self.current))
        return [*wrapped, *(tools.remembering(self.memory, self.current) if self.memory else [])]

    async def decide(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        conversation = self.current()
        gated: dict[str, FunctionTool] = conversation.tools.get(agent.name, {})
        entries = items.entries_of(response.output)
        together: list[Asked] = []
        others: list[Asked] = []
        blank: dict[str, ToolApprovalItem] = {}
        for item in response.output:
            if not isinstance(item, ResponseFunctionToolCall):
                continue
            asked = items.asked_of(item)
            if not (tool := gated.get(asked.tool)):
                others.append(asked)
                continue
            # The SDK pauses for arguments that it cannot parse, though no reviewer will see them.
            approval = ToolApprovalItem(agent, item, tool.name, tool_namespace=item.namespace)
            later = not is_readable(asked)
            if later:
                context.reject_tool(approval, rejection_message=UNREADABLE)
            elif await tools.asks_its_user(tool, context, item.arguments or "{}", asked.id):
                entries.append(confirmation(asked))
                later = conversation.modes.get(asked.tool) == "direct"  # no lease outlasts a pause
            elif not item.arguments:
                blank[asked.id] = approval
            (others if later else together).append(asked)
        if response.response_id:
            entries.append(kept_by_provider(response.response_id))
        await conversation.decide(entries, together, others)
        for id, approval in blank.items():
            if not conversation.is_queued(id):
                context.approve_tool(approval)


def confirmation(asked: Asked) -> Entry:
    """Marks a call that the application must approve as well."""
    return Entry("model", "needs_approval", asked.key)


def kept_by_provider(id: str) -> Entry:
    return Entry("model", f"[History that the model's provider keeps: {id}]")


class _Guarded(Agent[Any]):
    guard: ClassVar[Guard]
    unguarded: ClassVar[type]

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """The SDK calls this before every turn, so it also covers what was changed since."""
        _Hooks.install(self)
        self.guard.spread(self)
        return await self.guard.wrap(self, await super().get_all_tools(run_context))


class _Hooks(AgentHooks[Any]):
    """Ours, round the agent's own."""

    def __init__(self, own: AgentHooks[Any]) -> None:
        self.own = own

    @classmethod
    def install(cls, agent: Agent[Any]) -> None:
        if not isinstance(agent.hooks, cls):
            agent.hooks = cls(agent.hooks or AgentHooks())

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        conversation = agent.guard.current()
        if not conversation.revising:  # under plain `Runner`, which sends this very list
            conversation.corrected.forget()  # nothing says where one of its runs ends
            input_items[:] = await followup.revised(conversation, input_items, [])
        if conversation.paused:
            raise outcomes.paused(None, conversation.ran)
        await conversation.read(items.entries_of(input_items))
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        await self.own.on_llm_end(context, agent, response)
        await agent.guard.decide(context, agent, response)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        source.guard.cover(agent)  # a custom `Handoff` may choose its agent only now
        await self.own.on_handoff(context, agent, source)

    async def on_start(self, context: Any, agent: Any) -> None:
        await self.own.on_start(context, agent)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        await self.own.on_end(context, agent, output)

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        await self.own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: object) -> None:
        await self.own.on_tool_end(context, agent, tool, result)
