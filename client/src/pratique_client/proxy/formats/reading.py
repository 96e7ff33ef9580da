"""Reading what the formats have in common, into entries that survive an SDK's round trip."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NoReturn

from pratique_client._transport.session import stable_key
from pratique_client.adapters import hosted
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry, Role
from pratique_client.models import Json
from pratique_client.proxy.exchange import REASONING, NotUnderstood
from pratique_client.tools import Tool

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "model",
}
_TEXTS = {"text", "input_text", "output_text", "refusal"}
_FILES = {
    *("image_url", "input_audio", "file", "video_url"),  # Chat Completions
    *("input_image", "input_file", "input_video", "computer_screenshot"),  # Responses
    *("image", "document", "search_result", "container_upload", "browser_state"),  # Messages
}
# Fields that differ between two copies of one block.
_INCIDENTAL = {"cache_control", "prompt_cache_breakpoint", "status", "created_by", "detail"}
_SHOWN_CHARS = 100_000  # of a block that may hold a whole image


def unknown(what: str, kind: object) -> NoReturn:
    raise NotUnderstood(f"Pratique cannot check {what} of type {str(kind)[:80]!r}.")


def refuse_fields(body: Json, **reasons: str) -> None:
    """Refuse a request that uses one of these fields."""
    for name, reason in reasons.items():
        if body.get(name) and body[name] != {"type": "disabled"}:
            raise NotUnderstood(f"Pratique does not support `{name}`: {reason}.")


def without(value: Json, *names: str) -> Json:
    return {name: each for name, each in value.items() if name not in names}


def role_of(message: Json) -> Role:
    return _ROLES.get(message["role"]) or unknown("a message", message["role"])


def parts_of(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def is_content(part: Json) -> bool:
    """Whether a part of a message is text or a file."""
    return part["type"] in _TEXTS or part["type"] in _FILES


def content_entries(role: Role, content: str | list[Json] | None) -> list[Entry]:
    """Return an entry for each of a message's files, and then one for all of its text."""
    parts = parts_of(content)
    entries = [_file(part) for part in parts if part["type"] not in _TEXTS]
    texts = (_text(part) for part in parts if part["type"] in _TEXTS)
    text = ("" if role == "model" else "\n").join(texts).strip()
    return [*entries, Entry(role, text)] if text else entries


def result_entry(call_id: str, content: str | list[Json] | None) -> Entry:
    """Return a tool's result as one entry. A file in it is named, not copied."""
    return Entry("result", "\n".join(map(_text, parts_of(content))), call_id)


def reasoning_entries(text: str, sealed: object = None) -> list[Entry]:
    """Return the entry of a model's reasoning, and of the encrypted form that it reads instead."""
    text = f"{text}\n[sha256:{stable_key(sealed)}]" if sealed else text
    return [Entry("model", text.strip(), REASONING)] if text.strip() else []


def hosted_entries(kind: str, block: Json) -> list[Entry]:
    """Return the entry of a call or result of a tool that the provider runs."""
    text = as_text(block)
    if hosted.needs_no_gate(kind):
        return reasoning_entries(text)
    shown, cut = text[:_SHOWN_CHARS], len(text) > _SHOWN_CHARS
    return [Entry("hosted_search", shown, stable_key(text), f"provider:{kind}", cut)]


def cited_entries(citations: Iterable[Json]) -> list[Entry]:
    """Return an entry for each page that the provider's search has found or cited."""
    pages = (page for page in citations if page.get("url"))
    return [Entry("hosted_search", p.get("title") or p["url"], uri=p["url"]) for p in pages]


def call_of(call_id: str, tool: str, arguments: object) -> ProposedCall:
    """Return a call. Arguments that are no JSON object stay text, which the gate refuses."""
    if not (isinstance(call_id, str) and isinstance(tool, str) and call_id and tool):
        raise NotUnderstood("A tool call has no id or no name.")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := _ARGUMENTS.decode(text or "{}"), dict):
            return ProposedCall(call_id, tool, parsed)
    return ProposedCall(call_id, tool, text)


def tool_of(name: str, definition: Json) -> Tool:
    """Return a tool. One that the provider defines is described by its type."""
    schema = definition.get("parameters") or definition.get("input_schema") or {}
    kind = definition.get("type") or "function"
    if kind == "custom" and not schema:  # its call is one text, which an edit must leave so
        schema = {"type": "object", "properties": {"input": {"type": "string"}}}
        schema["required"] = ["input"]
    described_by_type = "" if kind in ("function", "custom") else kind
    return Tool(name, definition.get("description") or described_by_type, schema)


def refuse_shared_names(*kinds: Collection[str]) -> None:
    """Refuse tools of different kinds with one name, as one label would then stand for both."""
    seen: set[str] = set()
    for names in kinds:
        if shared := seen.intersection(names):
            raise NotUnderstood(f"Two kinds of tool are both named {min(shared)[:80]!r}.")
        seen.update(names)


def as_text(value: object) -> str:
    """Return JSON that is the same for every copy of a block."""
    return json.dumps(without_nulls(value, _INCIDENTAL), sort_keys=True, ensure_ascii=False)


def without_nulls(value: Any, also: Collection[str] = ()) -> Any:
    """Return a value without null fields, which SDKs add and drop, nor its own fields in `also`."""
    if isinstance(value, dict):
        return {k: without_nulls(v) for k, v in value.items() if v is not None and k not in also}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


def _text(part: Json) -> str:
    if part["type"] == "tool_reference":
        return as_text(part)
    if part["type"] not in _TEXTS:
        return _file(part).text
    text: str = part["refusal" if part["type"] == "refusal" else "text"]
    return text


def _file(part: Json) -> Entry:
    kind = part["type"]
    if kind not in _FILES:
        unknown("a part of a message", kind)
    source = part.get("source") or part.get(kind) or part.get("image_url") or part.get("file_url")
    details = source if isinstance(source, dict) else {"url": source}
    url = details.get("url") or ""
    uri = "" if url.startswith("data:") else url
    digest = stable_key(as_text(part))
    name = part.get("filename") or details.get("filename") or part.get("title") or uri
    text = details["data"] if details.get("type") == "text" else ""
    if kind == "search_result":
        text = "\n".join(map(_text, part["content"]))
    return Entry("attachment", f"[{kind} {name} sha256:{digest}]\n{text}".strip(), digest, uri)


def _number(text: str) -> float:
    """Read `1.0` as `1`, which is how JavaScript and Go write it back."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


_ARGUMENTS = json.JSONDecoder(parse_float=_number)
