"""What a request has the model's provider do: run native tools, and add history that it keeps."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, cast

from pydantic_ai import ModelResponse
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.settings import ModelSettings

from pratique_client.adapters import hosted
from pratique_client.runs import AsyncRun

_HISTORY_SETTINGS = ("_previous_response_id", "_conversation_id", "_cached_content")  # their ends
_TOOLS_SETTING = "openai_native_tools"


def history_ids(request: ModelRequestContext) -> Iterator[str]:
    """Yield the ids of what the provider may add to the request's messages."""
    settings = _settings(request)
    if settings.get("openai_transport") == "websocket":
        settings.setdefault("openai_previous_response_id", "auto")
    # A setting gives way to the ids in the messages, which anyone may have written.
    responses = [each for each in request.messages if isinstance(each, ModelResponse)]
    for name, value in settings.items():
        if not (value and name.endswith(_HISTORY_SETTINGS)):
            continue
        found = [] if value == "auto" else [value]
        if name.endswith("_previous_response_id"):
            found += [each.provider_response_id for each in responses]
        elif name.endswith("_conversation_id"):
            found += [(each.provider_details or {}).get("conversation_id") for each in responses]
        yield from map(str, filter(None, found))


async def with_tools_on_offer(
    run: AsyncRun, request: ModelRequestContext, ungated: Collection[str]
) -> ModelRequestContext:
    """Return the request, without its native tools if the run's hosted tools are withdrawn."""
    parameters = request.model_request_parameters
    native, raw = parameters.native_tools, _settings(request).get(_TOOLS_SETTING, ())
    kept = [tool for tool in native if tool.kind in ungated or hosted.needs_no_gate(tool.kind)]
    if not ((raw or len(kept) < len(native)) and hosted.withdrawn(await run.status())):
        return request
    request = replace(request, model_request_parameters=replace(parameters, native_tools=kept))
    if raw:
        changed = {_TOOLS_SETTING: [tool for tool in raw if tool["type"] in ungated]}
        request.model_settings = cast(ModelSettings, {**(request.model_settings or {}), **changed})
    return request


def _settings(request: ModelRequestContext) -> dict[str, Any]:
    return {**(request.model.settings or {}), **(request.model_settings or {})}
