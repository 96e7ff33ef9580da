"""Output as text, and reports that fit the service's limits."""

from __future__ import annotations

import asyncio
import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import httpx

from pratique_client.errors import OutcomeUnknown
from pratique_client.models import Json, Output, Source
from pratique_client.session import Report, route

SOURCE_CHARS = 1_000_000
SOURCES_PER_REPORT = 100
URI_CHARS = 4096
TEXT_BYTES = 3_500_000  # of a body's 4 MiB, leaving room for URIs
BRIEF_CHARS = 10_000

# After these, nobody here knows whether the effect happened.
_INCONCLUSIVE = (
    OutcomeUnknown,
    TimeoutError,
    asyncio.TimeoutError,
    ConnectionResetError,
    httpx.ReadTimeout,
    httpx.ReadError,
    httpx.RemoteProtocolError,
)


def text_of(value: Any) -> str:
    """What the model is shown of a tool's return value."""
    if isinstance(value, Output):
        if value.value is not None:
            return text_of(value.value)
        return "\n\n".join(f"{each.uri}\n{each.text}".strip() for each in value.sources)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError):  # keys that are no strings, or a cycle
        return str(value)


def error_text(error: BaseException | str) -> str:
    return error if isinstance(error, str) else f"{type(error).__name__}: {error}"


def is_inconclusive(error: BaseException | str) -> bool:
    interrupted = not isinstance(error, Exception | str)
    return interrupted or isinstance(error, _INCONCLUSIVE)


def success(call_id: str, value: Any) -> Report:
    output = value if isinstance(value, Output) else Output(value)
    kept = output.sources[:SOURCES_PER_REPORT]
    whole, *results = pieces([Source(text_of(output), output.uri), *kept])
    body = {
        "output": whole["text"],
        "uri": whole["uri"],
        "truncated": whole["truncated"] or len(output.sources) > SOURCES_PER_REPORT,
    }
    brief = {**body, "output": whole["text"][:BRIEF_CHARS], "truncated": True}
    body["results"] = results
    body["receipt"] = json.loads(json.dumps(dict(output.receipt), default=str))
    return Report(route("calls", call_id, "result"), body, brief)


def failure(call_id: str, error: BaseException | str) -> Report:
    [piece] = pieces([Source(error_text(error))])
    body = {
        "error": piece["text"],
        "truncated": piece["truncated"],
        "unknown": is_inconclusive(error),
    }
    brief = {**body, "error": piece["text"][:BRIEF_CHARS], "truncated": True}
    return Report(route("calls", call_id, "result"), body, brief)


def pieces(sources: Sequence[Source]) -> list[Json]:
    """Cut the longest texts until all fit in one request."""
    sources = [Source(text_of(each.text), str(each.uri or "")) for each in sources]
    most = SOURCE_CHARS
    while sum(len(json.dumps(each.text[:most])) for each in sources) > TEXT_BYTES and most:
        most = most * 3 // 4
    return [
        {"text": each.text[:most], "uri": each.uri[:URI_CHARS], "truncated": len(each.text) > most}
        for each in sources
    ]


def _plain(value: Any) -> Any:
    is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return dataclasses.asdict(value) if is_record else str(value)
