"""The capability that puts an agent's runs behind the gate."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    AgentRunResult,
    ModelMessage,
    ModelResponse,
    ModelRetry,
    RunContext,
    Tool,
    ToolCallPart,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    WrapOutputProcessHandler,
    WrapRunHandler,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset

from pratique_client import tools
from pratique_client._transport import scope
from pratique_client.adapters import hosted
from pratique_client.adapters.conversation import Conversation, conversation_of
from pratique_client.adapters.proposed_calls import has_valid_json, refuse_ungated
from pratique_client.adapters.pydantic_ai import output_functions, parts, providers
from pratique_client.adapters.pydantic_ai.toolset import GuardedToolset, is_framework_tool
from pratique_client.adapters.transcript import Entry
from pratique_client.client import BaseClient
from pratique_client.core import start_fields_in
from pratique_client.errors import NoRun, RunPaused
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.runs import AsyncRun

# Native tools that only bring text in.
_HARMLESS = ("web_search", "x_search", "file_search", "image_generation", "tool_search")


@dataclass
class Guard(AbstractCapability[Any]):
    """Puts an agent behind the gate. Add it to the agent's `capabilities`.

    Also add `DeferredToolRequests` to the agent's output types. `memory` gives the agent the memory
    tools. `ungated` names tools that Pratique cannot decide on, such as a provider's MCP server,
    and that may act all the same. It may name output functions too.
    """

    pratique: BaseClient[Any]
    _: KW_ONLY
    memory: MemoryTools | None = None
    ungated: Collection[str] = ()
    _conversation: Conversation | None = field(default=None, repr=False)
    _begun: bool = field(default=False, repr=False)
    # For the current request: the keys of the run's own entries, and the unrendered messages.
    _own: Collection[str] = field(default=(), repr=False)
    _unrendered: Sequence[ModelMessage] = field(default=(), repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        """Return None, as a client cannot be serialised into an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """Go outside the other capabilities, so as to wrap the tools that they add."""
        return CapabilityOrdering(position="outermost")

    async def for_run(self, ctx: RunContext[Any]) -> Guard:
        session = self.pratique.session
        try:
            run_id = scope.run_id(session)
        except NoRun:
            if not (ctx.user_id and ctx.conversation_id):
                raise NoRun(
                    "Pass `user_id` to the agent's run, or make it inside `pratique.run(user=...)`."
                ) from None
            start_body = {"user": ctx.user_id, **start_fields_in(ctx.metadata or {})}
            run_id = await AsyncRun(session, start_body=start_body, key=ctx.conversation_id).start()
        return replace(self, _conversation=conversation_of(session, run_id))

    @property
    def conversation(self) -> Conversation:
        if self._conversation is None:
            raise NoRun("This Guard is not part of an agent's run.")
        return self._conversation

    def get_toolset(self) -> AbstractToolset[Any] | None:
        if self.memory is None:
            return None
        return FunctionToolset(
            [Tool.from_schema(dict, t.name, t.description, t.parameters) for t in self.memory.tools]
        )

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GuardedToolset(toolset, self.conversation, self.memory)

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        conversation = self.conversation
        try:
            with scope.inside(conversation.session, conversation.run.id):
                result = await handler()
            # Mark answers that no model has read yet, as the next run may be in another process.
            new = parts.entries_of(result.new_messages())
            await conversation.drive(conversation.transcript.mark_local_answers(new))
            return result
        except RunPaused as error:
            # Change the error in place, as the framework raises the original.
            error.ran = conversation.ran.copy() or error.ran
            raise
        finally:
            conversation.close()
            await conversation.drive(conversation.session.try_flush())

    async def process_history(
        self, ctx: RunContext[Any], messages: list[ModelMessage]
    ) -> list[ModelMessage]:
        """Correct the history's answers to calls that were left waiting, or have since settled."""
        returns = parts.returns_in(messages)
        corrections = await self.conversation.corrections([each[1:] for each in returns])
        fixes = {id(part): new for (part, *_), new in zip(returns, corrections, strict=True) if new}
        return [parts.with_corrections(each, fixes) for each in messages] if fixes else messages

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Record the input and hide tools not on offer. Calling one gets the gate's reason."""
        parameters = request_context.model_request_parameters
        definitions = parameters.function_tools
        entries = parts.entries_of(request_context.messages)
        # Only the first request holds the user's words. A later one may be text that was enqueued.
        first, self._begun = not self._begun, True
        self._own = {
            entry.key
            for entry in entries
            if first
            or entry.role != "user"
            or entry.key in self._own
            or self.conversation.transcript.was_written(entry)
        }
        gated = self._gated(ctx)
        self.conversation.register(gated.values())
        await self._read_added(entries)
        hidden = gated.keys() - await self.conversation.offer()
        shown = replace(parameters, function_tools=[d for d in definitions if d.name not in hidden])
        return replace(request_context, model_request_parameters=shown)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Refuse ungated tools, and record what other capabilities and the run's queue added."""
        parameters = request_context.model_request_parameters
        native = [tool.kind for tool in parameters.native_tools if tool.kind not in _HARMLESS]
        external = [each.name for each in parameters.function_tools if each.kind == "external"]
        refuse_ungated(native + external, self.ungated)
        self._unrendered = list(request_context.messages)
        kept = [hosted.history(id) for id in providers.history_ids(request_context)]
        await self._read_added([*kept, *parts.entries_of(self._unrendered)])
        run = self.conversation.run
        return await providers.with_tools_on_offer(run, request_context, self.ungated)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        conversation, gated = self.conversation, self._gated(ctx)
        # Record anything added after `prepare_model_request`. The sent messages are rendered, which
        # makes data and instructions look like user messages, so compare with a rendered copy.
        rendered = request_context.model.prepare_messages(
            list(self._unrendered), request_context.model_request_parameters
        )
        accounted = {entry.key for entry in parts.entries_of(rendered)}.difference(self._own)
        sent = parts.entries_of(request_context.messages)
        await self._read_added([entry for entry in sent if entry.key not in accounted])
        batch, later = [], []
        for call in response.tool_calls:
            if call.tool_name in gated and _runs_next(ctx, call):
                batch.append(parts.proposed_call(call))
            elif call.tool_name not in self.ungated:
                later.append(parts.proposed_call(call))
        entries = parts.entries_of([response])
        if response.provider_response_id:
            entries.append(hosted.history(response.provider_response_id))
        await conversation.decide(entries, batch, later)
        return response

    async def wrap_output_process(
        self,
        ctx: RunContext[Any],
        *,
        output_context: OutputContext,
        output: Any,
        handler: WrapOutputProcessHandler,
    ) -> Any:
        """Gate an output function, which then runs only once the output is complete."""
        name = output_functions.name_of(output_context)
        with output_functions.gating_choices(self.conversation, self.ungated):
            if not output_context.has_function or name in self.ungated:
                return await handler(output)
            if ctx.partial_output:
                raise ModelRetry("The output is not complete.")  # a stream skips it
            return await output_functions.call(self.conversation, output_context, output, handler)

    async def _read_added(self, entries: Sequence[Entry]) -> None:
        """Record the entries. User-role text that the user did not send counts as retrieved."""
        await self.conversation.read(
            [
                replace(e, role="retrieval") if e.role == "user" and e.key not in self._own else e
                for e in entries
            ]
        )

    def _gated(self, ctx: RunContext[Any]) -> dict[str, tools.Tool]:
        return {
            name: tools.Tool(name, each.description or "", each.parameters_json_schema)
            for name, each in ctx.tools.items()
            if each.kind in ("function", "unapproved")
            and not is_framework_tool(each)
            and not (self.memory and name in self.memory)
        }


def _runs_next(ctx: RunContext[Any], call: ToolCallPart) -> bool:
    """Whether the call runs at once: its arguments are valid, and it needs no user's approval."""
    tool = ((ctx.tool_manager and ctx.tool_manager.tools) or {})[call.tool_name]
    if tool.tool_def.kind == "unapproved" or not has_valid_json(parts.proposed_call(call)):
        return False
    try:
        tool.args_validator.validate_json(call.args_as_json_str(), context=ctx.validation_context)
    except ValidationError:
        return False
    return True
