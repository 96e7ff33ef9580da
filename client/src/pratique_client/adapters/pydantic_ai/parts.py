"""Pydantic AI's messages as transcript entries."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as m
from pydantic_core import PydanticSerializationError, to_json

from pratique_client._transport import reports
from pratique_client._transport.session import stable_key
from pratique_client.adapters import hosted
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry, Role
from pratique_client.outcomes import Outcome

# The framework's own bookkeeping, and instructions, which are the harness's.
_IGNORED = {
    "tool-availability-delta",
    "capability-load-delta",
    "model-settings-delta",
    "instruction-delta",
    "instruction-baseline",
}


def entries_of(messages: Iterable[m.ModelMessage]) -> list[Entry]:
    return [entry for message in messages for part in message.parts for entry in _entries(part)]


def proposed_call(call: m.ToolCallPart | m.NativeToolCallPart) -> ProposedCall:
    return ProposedCall(call.tool_call_id, call.tool_name, call.args or {})


def returns_in(messages: Iterable[m.ModelMessage]) -> list[tuple[Any, ProposedCall, str | None]]:
    """Return each tool's return with its call and its text, which is None for a placeholder."""
    latest: dict[str, ProposedCall] = {}
    found: list[tuple[Any, ProposedCall, str | None]] = []
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, m.ToolCallPart):
            latest[part.tool_call_id] = proposed_call(part)
        elif isinstance(part, m.ToolReturnPart) and part.tool_call_id in latest:
            text = None if part.outcome == "interrupted" else _return_text(part)
            found.append((part, latest[part.tool_call_id], text))
    return found


def with_corrections(message: Any, corrections: Mapping[int, Outcome]) -> Any:
    """Return the message with new outcomes in the parts whose `id()` is in `corrections`."""

    def correct(part: Any) -> Any:
        if not (new := corrections.get(id(part))):
            return part
        outcome = "success" if new.ok or new.pending else "failed"
        return replace(part, content=new.text, outcome=outcome)

    if not any(id(part) in corrections for part in message.parts):
        return message
    return replace(message, parts=[correct(part) for part in message.parts])


def text_of(value: Any) -> str:
    """Return a tool's value as text. A file in the value is named, not copied."""
    if isinstance(value, m.ToolReturn):
        extra = (entry.text for entry in content_of(value.content or "", "user"))
        return "\n".join([text_of(value.return_value), *extra])
    try:
        return _return_text(m.ToolReturnPart("", value))
    except PydanticSerializationError:  # the tool has run, so it must not be reported as failed
        return reports.text_of(value)


def _entries(part: Any) -> Iterator[Entry]:
    match part:
        case m.SystemPromptPart():
            if not part.dynamic_ref:  # a dynamic one is written anew by the harness for each run
                yield Entry("system", part.content)
        case m.UserPromptPart():
            yield from content_of(part.content, "user")
        case m.CapabilityPart():
            if part.source.authority != "operator":
                yield from content_of(part.model_content(), "retrieval")
        case m.ToolReturnPart():
            yield Entry("result", _return_text(part), part.tool_call_id)
        case m.NativeToolReturnPart():
            yield _native(part, _return_text(part))
            yield from (Entry("hosted_search", url, uri=url) for url in _urls(part.content))
        case m.ToolCallPart():
            yield proposed_call(part).entry
        case m.NativeToolCallPart():
            yield _native(part, proposed_call(part).text)
        case m.TextPart() | m.ThinkingPart() | m.CompactionPart():
            yield Entry("model", part.content or "")
        case m.FilePart():
            yield Entry("model", _file(part.content).text)
        case m.RetryFeedbackPart():
            yield Entry("system", to_json(part.content, fallback=str).decode())
        case _ if part.part_kind not in _IGNORED:
            yield Entry("retrieval", to_json(part, bytes_mode="base64", fallback=str).decode())


def _native(part: Any, text: str) -> Entry:
    role: Role = "model" if hosted.needs_no_gate(part.tool_name) else "hosted_search"
    return Entry(role, text, part.tool_call_id, f"native:{part.tool_name}")


def content_of(content: Any, role: Role) -> Iterator[Entry]:
    for item in [content] if isinstance(content, str | m.TextContent) else content:
        if isinstance(item, str | m.TextContent):
            if text := item if isinstance(item, str) else item.content:
                yield Entry(role, text)
        elif not isinstance(item, m.CachePoint):
            yield _file(item)


def _return_text(part: m.BaseToolReturnPart[Any, Any]) -> str:
    items = part.content_items(mode="str", wrap_if_error=False)
    return "\n".join(item if isinstance(item, str) else _file(item).text for item in items)


def _file(item: Any) -> Entry:
    if isinstance(item, m.BinaryContent):
        digest = hashlib.sha256(item.data).hexdigest()
        return Entry("attachment", f"[{item.media_type} sha256:{digest}]")
    url = getattr(item, "url", "")
    if url.startswith("data:"):
        return Entry("attachment", f"[{item.kind} {stable_key(url)}]")
    return Entry("attachment", f"[{item.kind} {url or item.file_id}]", uri=url)


def _urls(content: Any) -> Iterator[str]:
    """Yield the URLs in a provider's search, so that quarantining their origin finds the run."""
    if isinstance(content, dict):
        yield from (url for name in ("url", "uri") if isinstance(url := content.get(name), str))
        content = list(content.values())
    if isinstance(content, list):
        for each in content:
            yield from _urls(each)
