"""Mending what a server sends, so that one odd tool or block does not cost the whole answer."""

import json
import re
from typing import Any

from mcp import types
from mcp_types.methods import is_input_required, validate_server_result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from pratique_client.gateway import results
from pratique_client.models import Json

# The first revision that has each of the later kinds of block.
_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}
_EMPTY = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def read_odd_answers() -> None:
    """Make the SDK, in this process, mend an answer that it would drop, leaving its call waiting.

    All its transports parse with this one adapter, before any hook that it offers.
    """
    adapter = types.jsonrpc_message_adapter

    def parse(data: str | bytes, **options: Any) -> Any:
        try:
            return TypeAdapter.validate_json(adapter, data, **options)
        except ValidationError:
            return TypeAdapter.validate_json(adapter, _answer(data), **options)

    adapter.validate_json = parse  # type: ignore[method-assign, assignment]


def _answer(data: str | bytes) -> str | bytes:
    """Return an answer with an object for its result or error, and no half of a character."""
    try:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        message = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return data
    if not isinstance(message, dict) or "jsonrpc" not in message or "method" in message:
        return data  # such as a line of a server's log
    if (error := message.pop("error", None)) is not None:
        coded = isinstance(error, dict) and isinstance(error.get("code"), int)
        code = error["code"] if coded else types.INTERNAL_ERROR
        message["error"] = {"code": code, "message": _as_text(error)}
        message.pop("result", None)
    elif not isinstance(message.get("result"), dict):
        message["result"] = {"content": message.get("result")}
    return _as_text(message).encode(errors="replace")


def tool_list(answer: Json, revision: str) -> tuple[Json, list[str]]:
    """Return the list with the tools that can be read, and the names of those that cannot."""
    if not isinstance(answer.get("tools"), list):
        return answer, []
    usable, unusable = [], []
    for tool in answer["tools"]:
        tool = tool if isinstance(tool, dict) else {"name": None}
        schema = tool.get("inputSchema") or {}
        if isinstance(schema, dict):
            unset = {name for name in ("properties", "required") if schema.get(name) is None}
            schema = {"type": "object"} | {k: v for k, v in schema.items() if k not in unset}
        bare = {name: tool.get(name) for name in ("name", "description")} | {"inputSchema": schema}
        forms = (bare | {"annotations": tool.get("annotations")}, bare)
        if form := next((x for x in forms if _is_valid("tools/list", revision, tools=[x])), None):
            usable.append(form)
        else:
            unusable.append(str(tool.get("name")))
    return answer | {"tools": usable}, unusable


def tool_result(answer: Json, revision: str) -> Json:
    """Return a result that fits the revision, with whatever did not fit it as text."""
    if is_input_required(answer):
        return answer
    content, structured = answer.get("content"), answer.get("structuredContent")
    if content is None and structured is None:  # it may have `toolResult`, or fields of its own
        content = {k: v for k, v in answer.items() if k not in ("_meta", "isError", *_EMPTY)}
        content = {k: v for k, v in content.items() if v is not None} or None
    parts = content if isinstance(content, list) else [content]
    blocks = [_block(each, revision) for each in parts if each is not None]
    if not isinstance(structured, dict | None) and revision not in MODERN_PROTOCOL_VERSIONS:
        if results.adds_to(structured, "\n".join(str(each.get("text", "")) for each in blocks)):
            blocks.append({"type": "text", "text": _as_text(structured)})
        structured = None
    return {
        "resultType": "complete",
        "content": blocks,
        "structuredContent": structured,
        "isError": answer.get("isError") not in (None, False, "false"),
        "_meta": _meta(answer),
    }


def for_host(result: types.CallToolResult, revision: str) -> types.CallToolResult:
    """Return a result that a host on this revision accepts. Its server's may be a later one."""
    sent = result.model_dump(by_alias=True, mode="json", exclude_none=True)
    return types.CallToolResult.model_validate(tool_result(sent, revision) | {"_meta": result.meta})


def _block(block: Any, revision: str) -> Json:
    if not isinstance(block, dict):
        return {"type": "text", "text": _as_text(block)}
    kept = {k: v for k, v in block.items() if k not in ("_meta", "annotations", "icons")}
    known = revision >= _SINCE.get(str(block.get("type")), "")
    if not (known and "type" in kept and _is_valid("tools/call", revision, content=[kept])):
        kept = {k: v for k, v in kept.items() if not _is_bytes(v)}
        plain = kept.keys() <= {"type", "text"} and "text" in kept
        kept = {"type": "text", "text": _as_text(kept["text"] if plain else kept)}
        return kept | {"_meta": _meta(block) or _meta(block.get("resource"))}
    return kept | {"_meta": _meta(block)}


def _is_bytes(value: Any) -> bool:
    """Return whether a value is a long run of base64, which as text would only flood the model."""
    return isinstance(value, str) and bool(re.fullmatch(r"[A-Za-z0-9+/]{1000,}=*", value))


def _meta(part: Any) -> Json | None:
    """Return all that the gateway reads of a part's `_meta`: its audience."""
    meta = part.get("_meta") if isinstance(part, dict) else None
    stated = isinstance(meta, dict) and results.AUDIENCE in meta
    return {results.AUDIENCE: part["_meta"][results.AUDIENCE]} if stated else None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_valid(method: str, revision: str, **answer: Any) -> bool:
    try:  # a host may speak an older revision than its server, and that one asks more of a schema
        for each in {revision, "2025-11-25"}:
            validate_server_result(method, each, _EMPTY | answer)
    except ValidationError:
        return False
    return True
