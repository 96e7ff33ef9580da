"""Output functions, which the model calls to end a run. They are gated as tools are."""

import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai import ModelRetry
from pydantic_ai.output import OutputContext
from pydantic_core import to_jsonable_python

from pratique_client.adapters.conversation import Conversation
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.pydantic_ai import parts
from pratique_client.errors import Denied, OutcomeUnknown
from pratique_client.models import Call, Json
from pratique_client.tools import Tool


def name_of(context: OutputContext) -> str:
    """Return the name to label the function by. A lambda has none, nor has a union of several."""
    name = context.function_name or ""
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
    proposed = ProposedCall(id, tool.name, arguments)

    async def run(call: Call, cleared: Json) -> Any:
        return await handler(output)

    await conversation.offer([tool])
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
    value, name = to_jsonable_python(output, bytes_mode="base64", fallback=str), name_of(context)
    if not (context.object_def and context.function_name):
        return Tool(name), {"output": value}
    schema = context.object_def.json_schema
    names = list(schema.get("properties", ()))
    if len(names) == 1 and not (isinstance(value, dict) and list(value) == names):
        value = {names[0]: value}
    return Tool(name, context.object_def.description or "", schema), value
