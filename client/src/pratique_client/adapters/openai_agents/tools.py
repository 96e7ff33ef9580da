"""Function tools that ask the gate. They are copies: the agent's own tools stay as they are."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable
from typing import Any

from agents import FunctionTool, ItemHelpers, RunContextWrapper
from agents.tool import (
    _DEFAULT_FAILURE_HANDLED_ATTR,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from pratique_client import outcomes
from pratique_client._transport import reports
from pratique_client.adapters.asking import Asked
from pratique_client.adapters.conversation import WITHDRAWN, Conversation, delegated
from pratique_client.adapters.openai_agents.items import text_of
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import RunPaused
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.models import Call, Json, Output
from pratique_client.tools import Tool

Current = Callable[[], Conversation]


def definition(tool: FunctionTool) -> Tool:
    return Tool(tool.qualified_name, tool.description, tool.params_json_schema)


async def asks_its_user(
    tool: FunctionTool, context: RunContextWrapper[Any], arguments: str, call_id: str
) -> bool:
    """Whether the tool's own `needs_approval` holds, which a reviewer's approval does not lift."""
    approval = await evaluate_function_tool_approval(tool, context, arguments, call_id)
    return approval.outcome != "invoke"


def gated(tool: FunctionTool, current: Current) -> FunctionTool:
    async def needs_approval(context: RunContextWrapper[Any], arguments: Json, id: str) -> bool:
        if current().is_queued(id):
            return True
        return await asks_its_user(tool, context, json.dumps(arguments), id)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        conversation = current()
        try:
            value = await _execute(conversation, tool, context, arguments)
        except RunPaused as error:  # the SDK would wrap it. The next turn raises it as it is
            value = _own_words(context, str(error))
        return await _answer(conversation, context, value)

    guarded = copy.copy(tool)
    guarded.needs_approval, guarded.on_invoke_tool = needs_approval, invoke
    return guarded


def delegating(tool: FunctionTool, current: Current) -> FunctionTool:
    """An agent as a tool. Like a hand-off it is no call: its own calls are, in the same run."""

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        conversation, asked = current(), Asked(context.tool_call_id, tool.qualified_name, arguments)
        token = delegated.set(delegated.get() or asked.key)
        conversation.transcript.answering[asked.id] = ""
        try:
            value = await tool.on_invoke_tool(context, arguments)
        finally:
            delegated.reset(token)
        return await _answer(conversation, context, value)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    return guarded


def remembering(memory: MemoryTools, current: Current) -> list[FunctionTool]:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        conversation = current()
        key = Asked(context.tool_call_id, context.tool_name, arguments).key
        try:
            outcome = await conversation.run.call_memory(
                memory, context.tool_name, arguments, key=key
            )
        except RunPaused as error:
            outcome = outcomes.refused(error)
        return await _answer(conversation, context, outcome.text)

    return [FunctionTool(t.name, t.description, t.parameters, invoke) for t in memory.tools]


async def _execute(
    conversation: Conversation, tool: FunctionTool, context: ToolContext[Any], written: str
) -> Any:
    # The SDK turns a tool's exception into text, which would be reported as a success.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)
    ran: list[Any] = []

    async def run(call: Call, arguments: Json) -> Any:
        ran.append(None)
        context.tool_arguments = json.dumps(arguments)
        value = await raising.on_invoke_tool(context, context.tool_arguments)
        ran[0] = reports.text_of(value) if isinstance(value, Output) else value
        return value if isinstance(value, Output) else _shown(value)

    asked = Asked(context.tool_call_id, tool.qualified_name, written)
    outcome = await conversation.execute(asked, run)
    call = outcome.call
    if not (ran and call):
        # The SDK cannot pause twice for one call, so nothing would be left to run it.
        withdrawn = call and call.state == "queued" and await conversation.withdraw(call)
        return _own_words(context, WITHDRAWN if withdrawn else outcome.text)
    if outcome.error:
        text = await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=outcome.error
        )
        if text is None:
            raise outcome.error
        caution = f"\n{outcomes.UNCERTAIN}" if call.state == "unknown" else ""
        return outcomes.told(call, text + caution)
    if not call.edited:
        return ran[0]
    return _own_words(context, outcome.text)


async def _answer(conversation: Conversation, context: ToolContext[Any], value: Any) -> Any:
    await conversation.transcript.wrote([Entry("result", _shown(value), context.tool_call_id)])
    return value


def _shown(value: Any) -> str:
    return text_of(ItemHelpers._convert_tool_output(value))


def _own_words(context: ToolContext[Any], text: str) -> str:
    """Text of ours, which the SDK must not hold to the tool's output schema."""
    setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, True)
    return text
