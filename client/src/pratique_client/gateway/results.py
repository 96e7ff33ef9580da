"""MCP results: the fields that are passed on to the host, and the text that is recorded."""

import hashlib
import json
from typing import Any, TypeVar

from mcp import types
from pydantic import BaseModel

from pratique_client._transport import audiences
from pratique_client.models import Output, Source

M = TypeVar("M", bound=BaseModel)
Contents = types.TextResourceContents | types.BlobResourceContents

AUDIENCE = "pratique/audience"  # in the `_meta` of a result, or of one of its parts
# Fields that could carry unrecorded text or URLs to the host.
_UNRECORDED = {"meta", "icons", "annotations"}


def stripped(model: M) -> M:
    def strip(value: Any) -> Any:
        if isinstance(value, list):
            return [strip(each) for each in value]
        return stripped(value) if isinstance(value, BaseModel) else value

    return model.model_copy(
        update={
            name: None if name in _UNRECORDED else strip(value)
            for name, value in model
            if value is not None
        }
    )


def text_result(text: str, *, error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=error)


def as_json(model: BaseModel) -> str:
    return model.model_dump_json(by_alias=True, exclude_none=True)


def text_of(part: types.ContentBlock | Contents) -> str:
    """Return a part's text. Bytes become a digest, so that a quarantine matches the same image."""
    match part:
        case types.TextContent() | types.TextResourceContents():
            return part.text
        case types.EmbeddedResource():
            return text_of(part.resource)
        case types.ResourceLink():
            return as_json(stripped(part))
    return f"[{part.mime_type or 'binary'}, {_digest(_encoded(part))}]"


def output_of(result: types.CallToolResult) -> Output:
    text = "\n".join(text_of(block) for block in result.content)
    if adds_to(result.structured_content, text):
        structured = json.dumps(result.structured_content, ensure_ascii=False)
        for encoded in filter(None, map(_encoded, result.content)):
            structured = structured.replace(json.dumps(encoded), json.dumps(_digest(encoded)))
        text = f"{text}\n{structured}".lstrip()
    sources = [
        each for each in map(source_of, result.content) if each.uri or each.audience is not None
    ]
    return Output(text, sources=sources, audience=audience_of(result))


def source_of(part: types.ContentBlock | Contents) -> Source:
    inner = part.resource if isinstance(part, types.EmbeddedResource) else part
    return Source(text_of(part), getattr(inner, "uri", ""), audience=audience_of(part, inner))


def audience_of(*models: Any) -> list[str] | None:
    """Return the audience that MCP results or parts state together, if any does."""
    return audiences.common((each.meta or {}).get(AUDIENCE) for each in models)


def adds_to(structured: Any, text: str) -> bool:
    """Whether structured content says more than the text. Most servers only repeat the text."""
    if structured in (None, {"result": text}, {"content": text}):
        return False
    try:
        return bool(json.loads(text) != structured)
    except (ValueError, RecursionError):
        return True


def _encoded(part: object) -> str:
    part = getattr(part, "resource", part)
    return getattr(part, "data", "") or getattr(part, "blob", "")


def _digest(encoded: str) -> str:
    digest = hashlib.sha256(encoded.encode(errors="replace")).hexdigest()
    return f"{len(encoded)} characters of base64, sha256:{digest}"
