"""The toolset that gates all of an agent's tools, and resuming after a review."""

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
from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.pydantic_ai import parts
from pratique_client.errors import Unavailable
from pratique_client.events import Event
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.models import Call, Json

METADATA = "pratique"
_FRAMEWORK_TOOL_KINDS = ("tool-search", "capability-load")


def reviewed(requests: DeferredToolRequests) -> DeferredToolResults:
    """Return the results that resume a run's calls in review. A call still waiting defers again.

    Add your own results for any other deferred calls.
    """
    ours = {id: data for id, data in requests.metadata.items() if METADATA in data}
    return requests.build_results(approvals=dict.fromkeys(ours, True), metadata=ours)


def resumed_by(requests: DeferredToolRequests, event: Event) -> DeferredToolResults | None:
    """As `reviewed`, or None unless the event ends the review of one of these calls."""
    waiting = (data[METADATA]["call"] for data in requests.metadata.values() if METADATA in data)
    return reviewed(requests) if event.ends_review and event.call in waiting else None


@dataclass
class GuardedToolset(WrapperToolset[Any]):
    conversation: Conversation
    memory: MemoryTools | None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)

        async def preview(name: str, arguments: Json) -> str:
            tool, inner = tools[name], replace(ctx, tool_name=name)
            valid = tool.args_validator.validate_json(
                to_json(arguments), context=ctx.validation_context
            )
            return parts.text_of(await self.wrapped.call_tool(name, valid, inner, tool))

        self.conversation.previewer = preview
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        proposed = _proposed_call(ctx, name, tool_args)
        if self.memory and name in self.memory:
            run = self.conversation.run
            return (await run.call_memory(self.memory, name, tool_args, key=proposed.key)).text
        if is_framework_tool(tool.tool_def):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        if ours := (ctx.tool_call_metadata or {}).get(METADATA):
            # A reviewer's approval does not replace the approval that the tool asks its user for.
            ctx = replace(ctx, tool_call_approved=ours["approved"])
        value = await self._execute(proposed, tool_args, ctx, tool)
        if isinstance(value, ToolReturn) and value.content:
            # This content returns in the user's role, and must not be taken for the user's words.
            entries = list(parts.content_of(value.content, "user"))
            await self.conversation.drive(self.conversation.transcript.mark_own(entries))
        return value

    async def _execute(
        self, proposed: ProposedCall, given: Json, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        conversation = self.conversation
        current, resumed = _jsonable(given), ctx.tool_call_metadata or ctx.tool_call_approved

        async def run(call: Call, arguments: Json) -> Any:
            requests = map(conversation.request, (replace(proposed, arguments=current), proposed))
            # Even an allowed call comes back changed if it carried handles.
            unchanged = call.decision == "allow" and any(r.arguments == arguments for r in requests)
            if unchanged and not resumed:
                arguments = given  # as validated, and as other capabilities' hooks have left them
            else:
                arguments = tool.args_validator.validate_json(
                    to_json(arguments), context=ctx.validation_context
                )
            return await self.wrapped.call_tool(proposed.tool, arguments, ctx, tool)

        outcome, ran = await conversation.execute(proposed, run, parts.text_of, current=current)
        call, error = outcome.call, outcome.error
        if call and call.state == "queued":
            conversation.transcript.local_answers.pop(proposed.id, None)
            raise ApprovalRequired(
                {METADATA: {"call": call.id, "approved": ctx.tool_call_approved}}
            )
        if not (ran and call):
            if resumed and isinstance(error, Unavailable):
                raise error  # instead of telling the model, so the run can resume with its approval
            if error and not outcome.pending:
                raise ToolFailed(outcome.text)
            return outcome.text
        if isinstance(error, ApprovalRequired | CallDeferred):
            conversation.decide_again_later(proposed)
        if call.state == "unknown" and isinstance(error, ModelRetry | ToolFailed):
            raise ToolFailed(outcome.text) from error  # a timeout, say: a retry could repeat it
        if call.edited and isinstance(error, ModelRetry | ToolFailed):
            raise type(error)(outcomes.with_edit_notice(call, error.message)) from error
        if error:
            raise error
        return _with_edit_notice(call, outcome.value, outcome.text)


def is_framework_tool(definition: Any) -> bool:
    """Whether the tool only searches the agent's tools or loads a capability, so needs no gate."""
    return definition.tool_kind in _FRAMEWORK_TOOL_KINDS


def _proposed_call(ctx: RunContext[Any], name: str, given: Json) -> ProposedCall:
    response = next((m for m in reversed(ctx.messages) if isinstance(m, ModelResponse)), None)
    same = [
        c for c in (response.tool_calls if response else []) if c.tool_call_id == ctx.tool_call_id
    ]
    if len(same) == 1 and same[0].tool_name == name:
        return parts.proposed_call(same[0])
    return ProposedCall(ctx.tool_call_id or "", name, _jsonable(given))


def _jsonable(arguments: Json) -> Json:
    return dict(to_jsonable_python(arguments, bytes_mode="base64", fallback=str))


def _with_edit_notice(call: Call, value: Any, text: str) -> Any:
    if not call.edited:
        return value
    notice = outcomes.with_edit_notice(call, "")
    if isinstance(value, ToolReturn):
        return replace(value, return_value=[notice, value.return_value])
    return text if isinstance(value, str | None) else [notice, value]
