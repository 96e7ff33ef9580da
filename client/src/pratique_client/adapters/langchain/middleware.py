"""The gate, as middleware for `create_agent`."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from typing_extensions import NotRequired

from pratique_client import outcomes, previews
from pratique_client._transport import scope
from pratique_client._transport.session import INVALID_OR_TOO_LARGE
from pratique_client._transport.steps import Invoke, Steps
from pratique_client.adapters import marks
from pratique_client.adapters.followup import sub_agent_marks
from pratique_client.adapters.langchain import (
    deciding,
    definitions,
    followup,
    origins,
    other_middleware,
    running,
    threads,
    transcript,
)
from pratique_client.adapters.langchain.pauses import Pauses
from pratique_client.adapters.langchain.running import ToolResult
from pratique_client.client import BaseClient
from pratique_client.errors import ApiError, InvalidCall, RunPaused
from pratique_client.memory.model_tools import MemoryTools
from pratique_client.models import Json
from pratique_client.runs import Run

# Or a graph in a branch would be its caller's subgraph, and write to its checkpoints and streams.
scope.inherited.append(var_child_runnable_config)


class PratiqueState(AgentState[Any]):
    pratique_run: NotRequired[Annotated[str, PrivateStateAttr]]
    pratique_run_ends: NotRequired[Annotated[bool, PrivateStateAttr]]  # ends with this invocation


class PratiqueMiddleware(AgentMiddleware[PratiqueState, Any, Any]):
    """Gates an agent's tools. Put it last, so that it sees what the model and tools really get.

    A review interrupts the thread. With `pause=False`, or with no thread, the model is told that
    the call is queued, and goes on. Either kind of client serves both `invoke` and `ainvoke`.
    `ungated` names hosted tools that stay on offer in a tainted, private run. `memory` gives the
    model those tools.
    """

    state_schema = PratiqueState

    def __init__(
        self,
        pratique: BaseClient[Any],
        *,
        pause: bool = True,
        ungated: Collection[str] = (),
        memory: MemoryTools | None = None,
    ) -> None:
        self._session, self._driver = pratique.session, pratique.session.driver
        self._pause, self._ungated, self._memory = pause, ungated, memory
        self.tools = definitions.memory_tools(memory) if memory else []

    def before_agent(self, state: PratiqueState, runtime: Runtime[Any]) -> Json:
        return self._driver.run(self._begin(state, get_config()))

    async def abefore_agent(self, state: PratiqueState, runtime: Runtime[Any]) -> Json:
        return await self._driver.arun(self._begin(state, get_config()))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._driver.run(self._ask_model(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await self._driver.arun(self._ask_model(request, handler))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        def preview(name: str, arguments: Json) -> str:
            return running.preview_text(handler(running.as_preview(request, name, arguments)))

        with previews.using(preview):
            return self._driver.run(self._call_tool(request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        async def preview(name: str, arguments: Json) -> str:
            return running.preview_text(await handler(running.as_preview(request, name, arguments)))

        with previews.using(preview):
            return await self._driver.arun(self._call_tool(request, handler))

    def after_agent(self, state: PratiqueState, runtime: Runtime[Any]) -> None:
        self._driver.run(self._finish(state, get_config()))

    async def aafter_agent(self, state: PratiqueState, runtime: Runtime[Any]) -> None:
        await self._driver.arun(self._finish(state, get_config()))

    def _begin(self, state: PratiqueState, config: RunnableConfig) -> Steps[Json]:
        """Find or start the run, report the input, and return the update to the agent's state."""
        parent = scope.innermost()
        ends = bool(parent) or not threads.setting(config, "thread_id")
        if ends:
            start_body: Json = {"parent": parent}
            if not parent:
                start_body = threads.start_body(config, threads.user_of(config))
            elif user := threads.setting(config, "user_id"):
                start_body["user"] = user
            run = Run(self._session, start_body=start_body)
            yield from Run.start.method(run)
        else:
            run = yield from threads.of_thread(self._session, config)
        yield from threads.join(run, state.get("pratique_run", run.id))
        # Inside a larger graph, any node may have written what is in the user's role.
        nested = _is_node(config)
        author = None if scope.in_tool() else "outsider" if nested else "user"
        previous = state.get("pratique_run", "") if ends else ""
        revised = yield from followup.revised(run, state["messages"], previous)
        lost = []
        if nested and threads.setting(config, "thread_id"):
            pauses = Pauses(run, config)
            lost = yield from followup.dropped(run, pauses, revised or state["messages"])
        messages = yield from transcript.report_input(
            run, revised or state["messages"], author=author
        )
        if revised:  # the reducer can only append and replace, and an answer must follow its call
            marked = {message.id: message for message in messages}
            messages = [
                RemoveMessage(REMOVE_ALL_MESSAGES),
                *(marked.get(m.id, m) for m in revised),
            ]
        messages += yield from followup.restored_messages(run, lost)
        return {"messages": messages, "pratique_run": run.id, "pratique_run_ends": ends}

    def _finish(self, state: PratiqueState, config: RunnableConfig) -> Steps[None]:
        if _is_node(config):
            run = yield from self._run(state)
            yield from Pauses(run, config).remove(set(running.answered(state["messages"])))
        if state.get("pratique_run_ends"):
            yield from Run.end.method(Run(self._session, id=state["pratique_run"]))

    def _run(self, state: Any) -> Steps[Run]:
        """Return the state's run, or the current run if it has none, as in a plain `ToolNode`."""
        if id := state.get("pratique_run"):
            return Run(self._session, id=id)
        return (yield from threads.current(self._session))

    def _ask_model(
        self, request: ModelRequest[Any], handler: Callable[..., Any]
    ) -> Steps[ModelResponse[Any]]:
        run = yield from self._run(request.state)
        try:
            yield from other_middleware.accept_answers(run, request.messages)
            if revised := (yield from followup.revised(run, request.messages)):
                request = request.override(messages=revised)
            yield from transcript.report_history(run, request.messages)
            tools = yield from definitions.on_offer(run, request.tools, self._ungated)
        except RunPaused as error:
            answered = running.last_answered(request.messages)
            raise (yield from running.pause_error(run, error, answered)) from None
        shown = request.override(
            tools=tools, messages=transcript.with_custom_outputs(request.messages)
        )
        response: ModelResponse[Any] = yield Invoke(partial(handler, shown))
        for message in response.result:
            if isinstance(message, AIMessage):
                yield from transcript.report_hosted(run, message)
        return replace(response, result=(yield from origins.mark(run, *response.result, sign=True)))

    def _call_tool(
        self, request: ToolCallRequest, handler: Callable[..., Any]
    ) -> Steps[ToolResult]:
        run, messages = (yield from self._run(request.state)), request.state["messages"]
        yield from other_middleware.accept_answers(run, messages)
        yield from transcript.report_history(run, messages)
        if self._memory and isinstance(request.tool, definitions.MemoryTool):
            asked = request.tool_call
            try:
                outcome = yield from Run.call_memory.method(
                    run, self._memory, asked["name"], asked["args"]
                )
            except RunPaused as error:  # the next request to the model raises it
                outcome = outcomes.refused(error)
            return (yield from running.answer(run, asked, outcome))
        # An outage is raised, not shown to the model, so the thread can resume with its approval.
        try:
            decided = yield from deciding.decide(run, request, messages)
        except (InvalidCall, ApiError) as error:
            if isinstance(error, ApiError) and error.status not in INVALID_OR_TOO_LARGE:
                raise
            return (yield from running.answer(run, request.tool_call, outcomes.refused(error)))
        config, call = request.runtime.config, decided.call
        pause = self._pause and bool(threads.setting(config, "thread_id"))
        is_plain = "pratique_run" not in request.state  # no `before_agent` sees the inputs
        pauses = Pauses(run, config)
        try:
            if is_plain and pause:
                yield from followup.cancel_dropped(run, pauses, messages, decided.marks.values())
            return (yield from running.finish(run, call, request, handler, pause=pause))
        except RunPaused as error:
            raise (yield from running.pause_error(run, error, decided.marks.values())) from None
        except Exception as error:
            # The thread may go on without this turn. The marks let `followup` find its calls then.
            awaited = running.reviews_in(error.args[0] if isinstance(error, GraphInterrupt) else ())
            inner = sub_agent_marks(decided.key, set(awaited) - {call.id})
            yield from marks.put(self._session, run.id, decided.marks | inner)
            if is_plain or _is_node(config):
                yield from pauses.add(awaited)
            raise
        except BaseException:  # Ctrl-C or cancellation must not wait for a request
            marks.put_later(self._session, run.id, decided.marks)
            raise


def _is_node(config: RunnableConfig) -> bool:
    """Whether the agent is part of a larger graph, other than as a guarded tool's sub-agent."""
    return "|" in threads.setting(config, "checkpoint_ns") and not scope.in_tool()
