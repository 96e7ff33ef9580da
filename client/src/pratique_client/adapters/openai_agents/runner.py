"""A wrapper for the SDK's `Runner`, for the guarding that needs a run's options and state."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    RunConfig,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    Session,
    ToolErrorFormatterArgs,
    TResponseInputItem,
)
from agents.run_config import CallModelData, ModelInputData

from pratique_client.adapters import hosted
from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.openai_agents import followup
from pratique_client.adapters.openai_agents.agent import Guard, approval_entry
from pratique_client.adapters.openai_agents.resuming import paused_calls
from pratique_client.client import BaseClient
from pratique_client.events import Event
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.runs import AsyncRun

Input = str | list[TResponseInputItem] | RunState[Any]


def guard(
    agent: Agent[Any],
    pratique: BaseClient[Any],
    *,
    memory: MemoryTools | None = None,
    ungated: Collection[str] = (),
) -> GuardedRunner:
    """Guard `agent` in place, with every agent it can reach. Use the result in place of `Runner`.

    `memory` gives this agent the memory tools. `ungated` names tools that Pratique cannot decide
    on, such as a shell, and that may act all the same.
    """
    applied = Guard(pratique.session, memory, ungated)
    applied.apply(agent)
    return GuardedRunner(applied)


class GuardedRunner:
    """Replaces `Runner`, with the same methods and arguments. Use it inside a Pratique run."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def run(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        conversation = self._guard.current()
        self._prepare(conversation, starting_agent, input, options)
        try:
            return await Runner.run(starting_agent, input, **options)
        finally:
            conversation.close()
            await conversation.drive(conversation.session.try_flush())

    def run_sync(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        with closing(self._guard.current()) as conversation:
            self._prepare(conversation, starting_agent, input, options)
            return Runner.run_sync(starting_agent, input, **options)

    def run_streamed(
        self, starting_agent: Agent[Any], input: Input, **options: Any
    ) -> RunResultStreaming:
        conversation = self._guard.current()
        self._prepare(conversation, starting_agent, input, options)
        result = Runner.run_streamed(starting_agent, input, **options)
        if result.run_loop_task:
            result.run_loop_task.add_done_callback(lambda _: conversation.close())
        return result

    async def apply_reviews(self, state: RunState[Any]) -> bool:
        """Let the calls that reviewers have settled resume. Return True if no call still waits.

        A resumed call does not always run: the gate answers again, and the model is told of a
        rejection.
        """
        conversation, settled = self._guard.current(), True
        for item, proposed in paused_calls(state):
            if (call := await conversation.find(proposed)) is None:
                continue
            if call.state == "queued":
                settled = False
            elif await conversation.mark_at(approval_entry(proposed).key) is None:
                state.approve(item)
        return settled

    async def resume(
        self, starting_agent: Agent[Any], state: RunState[Any], event: Event, **options: Any
    ) -> RunResult | None:
        """Resume `state`, in the event's run, if the event ends a review that it waits for.

        Otherwise return None. Calls that are still in review pause the result again.
        """
        if not event.ends_review:
            return None
        async with AsyncRun(self._guard.session, id=event.run, keep_open=True):
            find = self._guard.current().find
            paused = [await find(proposed) for _, proposed in paused_calls(state)]
            if not any(call and call.id == event.call for call in paused):
                return None
            await self.apply_reviews(state)
            return await self.run(starting_agent, state, **options)

    def _prepare(
        self, conversation: Conversation, agent: Agent[Any], input: Input, options: dict[str, Any]
    ) -> None:
        self._guard.ensure_guarded(agent)
        conversation.runner_corrects = True
        conversation.resumed = input if isinstance(input, RunState) else None
        given = options.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else given
        held = [options.get(name) for name in ("previous_response_id", "conversation_id")]
        conversation.transcript.implied += [hosted.history(id) for id in held if id]

        async def explain(error: ToolErrorFormatterArgs[Any]) -> str | None:
            call = conversation.decided(error.call_id)
            if error.kind == "tool_not_found" and call and call.state == "denied":
                return call.reason
            text = config.tool_error_formatter(error) if config.tool_error_formatter else None
            return await text if inspect.isawaitable(text) else text

        options["run_config"] = replace(
            config,
            tool_not_found_behavior="return_error_to_model",
            tool_error_formatter=explain,
            call_model_input_filter=_input_filter(conversation, config, options.get("session")),
        )


def _input_filter(conversation: Conversation, config: RunConfig, session: Session | None) -> Any:
    """Return a filter that brings a model's input up to date, and then applies the caller's own."""
    dropped = None

    async def revise(data: CallModelData[Any]) -> ModelInputData:
        nonlocal dropped
        if dropped is None:
            dropped = await followup.dropped_from(session, data.context) if session else []
        given = data.model_data
        given.input = await followup.revised(conversation, given.input, dropped)
        own = config.call_model_input_filter(data) if config.call_model_input_filter else given
        return await own if inspect.isawaitable(own) else own

    return revise
