"""Output functions, which the model calls to end a run. They are gated as tools are."""

import uuid
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from pydantic_ai import ModelRetry, _output
from pydantic_ai.output import OutputContext
from pydantic_core import to_jsonable_python

from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.pydantic_ai import parts
from pratique_client.errors import Denied, OutcomeUnknown
from pratique_client.models import Call, Json
from pratique_client.tools import Tool

Action = Callable[[], Any]

# No hook is told that a `Choice` has an action, so the private function that calls one is wrapped.
_execute_choice = _output.execute_choice_action
_choice_gate = ContextVar[Callable[[Action], Awaitable[Any]]]("pratique_choice_gate")


async def _choose(action: Action) -> Any:
    return await _choice_gate.get(_execute_choice)(action)


_output.execute_choice_action = _choose


def name_of(context: OutputContext) -> str:
    """Return the name to label the function by. A lambda has none, nor has a union of several."""
    return _label_name(context.function_name or "")


def _label_name(name: str) -> str:
    return name if name.isidentifier() else "output"


async def call(
    conversation: Conversation,
    context: OutputContext,
    output: Any,
    handler: Callable[[Any], Awaitable[Any]],
) -> Any:
    """Run the function if the gate allows it. Raises `Pending`, as a run cannot pause here."""
    tool, arguments = _described(context, output)
    id = context.tool_call.tool_call_id if context.tool_call else uuid.uuid4().hex
    return await _gated(conversation, id, tool, arguments, partial(handler, output))


@contextmanager
def gating_choices(conversation: Conversation, ungated: Collection[str]) -> Iterator[None]:
    """Gate the action of any `Choice` that the block runs, under its function's name."""

    async def gate(action: Action) -> Any:
        function, arguments = action, {}
        if isinstance(action, partial):
            function, arguments = action.func, _jsonable(action.keywords)
        if (name := _label_name(getattr(function, "__name__", ""))) in ungated:
            return await _execute_choice(action)
        tool = conversation.session.tools.get(name) or Tool(name)
        run = partial(_execute_choice, action)
        return await _gated(conversation, uuid.uuid4().hex, tool, arguments, run)

    token = _choice_gate.set(gate)
    try:
        yield
    finally:
        _choice_gate.reset(token)


async def _gated(
    conversation: Conversation, id: str, tool: Tool, arguments: Json, function: Action
) -> Any:
    proposed = ProposedCall(id, tool.name, arguments)

    async def run(call: Call, cleared: Json) -> Any:
        return await function()

    conversation.register([tool])
    await conversation.offer()
    await conversation.decide([], [proposed], [])
    outcome, ran = await conversation.execute(proposed, run, parts.text_of)
    if outcome.error and outcome.call and outcome.call.state == "unknown":
        raise OutcomeUnknown(outcome.text, outcome.call) from outcome.error  # so nothing retries
    if isinstance(outcome.error, Denied):
        raise ModelRetry(outcome.text)
    value = outcome.unwrap()
    return value if ran else outcome.text


def _described(context: OutputContext, output: Any) -> tuple[Tool, Json]:
    """Return the function's definition and arguments. A lone argument comes without its name."""
    value, name = _jsonable(output), name_of(context)
    if not (context.object_def and context.function_name):
        return Tool(name), {"output": value}
    schema = context.object_def.json_schema
    names = list(schema.get("properties", ()))
    if len(names) == 1 and not (isinstance(value, dict) and list(value) == names):
        value = {names[0]: value}
    return Tool(name, context.object_def.description or "", schema), value


def _jsonable(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)
