"""The Responses API's items as transcript entries."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from pratique_client._transport.session import stable_key
from pratique_client.adapters import hosted
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry, Role
from pratique_client.models import Json

_ROLES: dict[str, Role] = {"user": "user", "system": "system", "developer": "system"}
_SHOWN_CHARS = 100_000  # of an item that may hold a whole image


def entries_of(items: Iterable[Any]) -> list[Entry]:
    return [entry for item in items for entry in _entries(_plain(item))]


def proposed_call(item: Any) -> ProposedCall:
    call = _plain(item)
    namespace, name = call.get("namespace"), call["name"]
    tool = f"{namespace}.{name}" if namespace and namespace != name else name
    return ProposedCall(call["call_id"], tool, call["arguments"])


def text_of(output: Any) -> str:
    """Return a function call's output as text. A file in the output is named, not copied."""
    if isinstance(output, str):
        return output
    return "\n".join(part["text"] if "text" in part else _file(part).text for part in output)


def _entries(item: Json) -> Iterator[Entry]:
    match item.get("type", "message" if "role" in item else ""):
        case "message":
            yield from _message(item)
        case "function_call":
            yield proposed_call(item).entry
        case "function_call_output":
            yield Entry("result", text_of(item["output"]), item["call_id"])
        case "reasoning" | "compaction":
            parts = [*item.get("summary", []), *item.get("content", [])]
            digest = stable_key(item.get("encrypted_content"))
            yield Entry("model", "\n".join(part["text"] for part in parts), digest)
        case kind:  # a hosted tool's work, or an item newer than this adapter
            kept = {name: item[name] for name in item.keys() - {"id", "status", "created_by"}}
            text = json.dumps(kept, sort_keys=True, ensure_ascii=False, default=str)
            shown, cut = text[:_SHOWN_CHARS], len(text) > _SHOWN_CHARS
            role: Role = "model" if hosted.needs_no_gate(kind) else "hosted_search"
            yield Entry(role, shown, stable_key(text), f"openai:{kind}", cut)
            action = item.get("action") or {}
            for page in [action, *(action.get("sources") or [])]:
                if url := page.get("url"):
                    yield Entry("hosted_search", url, uri=url)


def _message(item: Json) -> Iterator[Entry]:
    role, content = _ROLES.get(item["role"], "model"), item["content"]
    parts: list[Json] = [{"text": content}] if isinstance(content, str) else content
    for part in parts:
        text = part.get("text", part.get("refusal"))
        if text is None:
            yield _file(part)
        elif text:
            yield Entry(role, text)
        for note in part.get("annotations") or []:
            if url := note.get("url"):
                yield Entry("hosted_search", note.get("title", url), uri=url)


def _file(part: Json) -> Entry:
    url = str(part.get("image_url") or part.get("file_url") or "")
    uri = "" if url.startswith("data:") else url
    name = part.get("filename") or part.get("file_id") or uri
    digest = stable_key(sorted((k, str(v)) for k, v in part.items() if v is not None))
    return Entry("attachment", f"[{part.get('type')} {name} sha256:{digest}]", digest, uri)


def _plain(value: Any) -> Any:
    """Return an item as plain JSON without nulls, which the SDK drops from only some copies."""
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True, warnings=False)
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items() if each is not None}
    return [_plain(each) for each in value] if isinstance(value, list) else value
