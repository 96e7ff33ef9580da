"""The wrapper round all of an agent's tools, and the way back in after a review."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    ModelRetry,
    RunContext,
    ToolReturn,
)
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset
from pydantic_core import to_json, to_jsonable_python

from pratique_client import outcomes
from pratique_client._transport import reports
from pratique_client.adapters.asking import Asked
from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.pydantic_ai import parts
from pratique_client.errors import Unavailable
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.models import Call, Json, Output

METADATA = "pratique"
_FRAMEWORKS_OWN = ("tool-search", "capability-load")


def reviewed(requests: DeferredToolRequests) -> DeferredToolResults:
    """Results that send each call in review back to the gate. One that still waits defers again.

    Add your own results for any other deferred calls.
    """
    ours = {id: data for id, data in requests.metadata.items() if METADATA in data}
    return requests.build_results(approvals=dict.fromkeys(ours, True), metadata=ours)


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    conversation: Conversation
    memory: MemoryTools | None

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        asked = _asked(ctx, name, tool_args)
        if self.memory and name in self.memory:
            run = self.conversation.run
            return (await run.call_memory(self.memory, name, tool_args, key=asked.key)).text
        if is_frameworks_own(tool.tool_def):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        if ours := (ctx.tool_call_metadata or {}).get(METADATA):
            # A reviewer's approval is not the one that the tool itself may ask its user for.
            ctx = replace(ctx, tool_call_approved=ours["approved"])
        value = await self._execute(asked, tool_args, ctx, tool)
        if isinstance(value, ToolReturn) and value.content:
            # It will come back in the shape of a user's message, and must not be taken for one.
            await self.conversation.transcript.wrote(list(parts.content_of(value.content, "user")))
        return value

    async def _execute(
        self, asked: Asked, given: Json, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        conversation = self.conversation
        ran: list[Any] = []
        now, resumed = _jsonable(given), ctx.tool_call_metadata or ctx.tool_call_approved

        async def run(call: Call, arguments: Json) -> Any:
            ran.append(None)
            proposed = (conversation.request(a) for a in (replace(asked, arguments=now), asked))
            # Even an allowed call comes back changed if it carried handles.
            unchanged = call.decision == "allow" and any(p.arguments == arguments for p in proposed)
            if unchanged and not resumed:
                arguments = given  # as validated, and as other capabilities' hooks have left them
            else:
                arguments = tool.args_validator.validate_json(
                    to_json(arguments), context=ctx.validation_context
                )
            value = await self.wrapped.call_tool(asked.tool, arguments, ctx, tool)
            ran[0] = reports.text_of(value) if isinstance(value, Output) else value
            return value if isinstance(value, Output) else parts.text_of(value)

        outcome = await conversation.execute(asked, run, now=now)
        call, error = outcome.call, outcome.error
        if call and call.state == "queued":
            conversation.transcript.answering.pop(asked.id, None)
            raise ApprovalRequired(
                {METADATA: {"call": call.id, "approved": ctx.tool_call_approved}}
            )
        if not (ran and call):
            if resumed and isinstance(error, Unavailable):
                raise error  # and not told, so that the run can be resumed and loses no approval
            if error and not outcome.pending:
                raise ToolFailed(outcome.text)
            return outcome.text
        if isinstance(error, ApprovalRequired | CallDeferred):
            conversation.postpone(asked)
        if call.state == "unknown" and isinstance(error, ModelRetry | ToolFailed):
            raise ToolFailed(outcome.text) from error  # a timeout, say: a retry could repeat it
        if call.edited and isinstance(error, ModelRetry | ToolFailed):
            raise type(error)(outcomes.told(call, error.message)) from error
        if error:
            raise error
        return _told(call, ran[0], outcome.text)


def is_frameworks_own(definition: Any) -> bool:
    """Searching the agent's tools and loading a capability reach nothing outside."""
    return definition.tool_kind in _FRAMEWORKS_OWN


def _asked(ctx: RunContext[Any], name: str, given: Json) -> Asked:
    response = next((m for m in reversed(ctx.messages) if isinstance(m, ModelResponse)), None)
    same = [
        c for c in (response.tool_calls if response else []) if c.tool_call_id == ctx.tool_call_id
    ]
    if len(same) == 1 and same[0].tool_name == name:
        return parts.asked_of(same[0])
    return Asked(ctx.tool_call_id or "", name, _jsonable(given))


def _jsonable(arguments: Json) -> Json:
    return dict(to_jsonable_python(arguments, bytes_mode="base64", fallback=str))


def _told(call: Call, value: Any, text: str) -> Any:
    if not call.edited:
        return value
    if isinstance(value, ToolReturn):
        return replace(value, return_value=[outcomes.told(call, ""), value.return_value])
    return text if isinstance(value, str | None) else [outcomes.told(call, ""), value]
