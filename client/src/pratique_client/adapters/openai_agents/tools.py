"""Function tools that ask the gate. They are copies: the agent's own tools stay as they are."""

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
from pratique_client.adapters.conversation import Conversation, inside_tool
from pratique_client.adapters.openai_agents import mcp_calls
from pratique_client.adapters.openai_agents.items import text_of
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import RunPaused
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.models import Call, Json
from pratique_client.tools import Tool

Current = Callable[[], Conversation]

WITHDRAWN = "The call was not run, and is withdrawn: no reviewer had approved it."


class McpToolError(Exception):
    """An MCP server answered a call with `isError`."""


def definition(tool: FunctionTool) -> Tool:
    return Tool(tool.qualified_name, tool.description, tool.params_json_schema)


async def needs_own_approval(
    tool: FunctionTool, context: RunContextWrapper[Any], arguments: str, call_id: str
) -> bool:
    """Whether the tool's own `needs_approval` applies. A reviewer's approval does not lift it."""
    approval = await evaluate_function_tool_approval(tool, context, arguments, call_id)
    return approval.outcome != "invoke"


def gated(tool: FunctionTool, current: Current) -> FunctionTool:
    async def needs_approval(context: RunContextWrapper[Any], arguments: Json, id: str) -> bool:
        if current().is_queued(id):
            return True
        return await needs_own_approval(tool, context, json.dumps(arguments), id)

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        conversation = current()
        try:
            value = await _execute(conversation, tool, context, arguments)
        except RunPaused as error:  # the SDK would wrap this error, so the next turn raises it
            value = _skip_output_schema(context, str(error))
        return await _mark_answer(conversation, context, value)

    guarded = copy.copy(tool)
    guarded.needs_approval, guarded.on_invoke_tool = needs_approval, invoke
    return guarded


def delegating(tool: FunctionTool, current: Current) -> FunctionTool:
    """Wrap an agent that is used as a tool. Only the sub-agent's own calls go to the gate."""

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        conversation = current()
        proposed = ProposedCall(context.tool_call_id, tool.qualified_name, arguments)
        conversation.transcript.local_answers[proposed.id] = ""
        with inside_tool(proposed):
            value = await tool.on_invoke_tool(context, arguments)
        return await _mark_answer(conversation, context, value)

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    return guarded


async def preview(
    tools: dict[str, FunctionTool], context: RunContextWrapper[Any], name: str, arguments: Json
) -> str:
    """Run a tool as another call's preview, and return its output."""
    raising = set_function_tool_failure_error_function(copy.copy(tools[name]), None)
    written = json.dumps(arguments)
    inner = ToolContext.from_agent_context(
        context, "preview", tool_name=raising.name, tool_arguments=written
    )
    return _output_text(await raising.on_invoke_tool(inner, written))


def memory_tools(memory: MemoryTools, current: Current) -> list[FunctionTool]:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        conversation = current()
        key = ProposedCall(context.tool_call_id, context.tool_name, arguments).key
        try:
            outcome = await conversation.run.call_memory(
                memory, context.tool_name, arguments, key=key
            )
        except RunPaused as error:
            outcome = outcomes.refused(error)
        return await _mark_answer(conversation, context, outcome.text)

    return [FunctionTool(t.name, t.description, t.parameters, invoke) for t in memory.tools]


async def _execute(
    conversation: Conversation, tool: FunctionTool, context: ToolContext[Any], written: str
) -> Any:
    # The SDK turns a tool's exception into text, which would be reported as a success.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def run(call: Call, arguments: Json) -> Any:
        context.tool_arguments = json.dumps(arguments)
        with mcp_calls.watching(is_mcp=tool._mcp_tool_binding is not None) as watched:
            value = await raising.on_invoke_tool(context, context.tool_arguments)
        if watched.is_error:
            raise McpToolError(_output_text(value))
        return value

    proposed = ProposedCall(context.tool_call_id, tool.qualified_name, written)
    outcome, ran = await conversation.execute(proposed, run, _output_text)
    call = outcome.call
    if not (ran and call):
        # The SDK cannot pause twice for one call, so nothing would be left to run it.
        withdrawn = call and call.state == "queued" and await conversation.withdraw(call)
        return _skip_output_schema(context, WITHDRAWN if withdrawn else outcome.text)
    if isinstance(outcome.error, McpToolError):  # the model reads it, as it does unguarded
        return _skip_output_schema(context, outcomes.with_edit_notice(call, str(outcome.error)))
    if outcome.error:
        text = await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=outcome.error
        )
        if text is None:
            raise outcome.error
        caution = f"\n{outcomes.UNCERTAIN}" if call.state == "unknown" else ""
        return outcomes.with_edit_notice(call, text + caution)
    return _skip_output_schema(context, outcome.text) if call.edited else outcome.value


async def _mark_answer(conversation: Conversation, context: ToolContext[Any], value: Any) -> Any:
    entry = Entry("result", _output_text(value), context.tool_call_id)
    await conversation.drive(conversation.transcript.mark_own([entry]))
    return value


def _output_text(value: Any) -> str:
    return text_of(ItemHelpers._convert_tool_output(value))


def _skip_output_schema(context: ToolContext[Any], text: str) -> str:
    """Return `text`, and tell the SDK not to check it against the tool's output schema."""
    setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, True)
    return text
