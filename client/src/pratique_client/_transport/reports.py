"""Building the reports of a tool's output or error, of messages, and of other content."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pratique_client._transport import audiences, fitting
from pratique_client._transport.fitting import FALLBACK_BYTES, RECEIPT_BYTES, SOURCES_PER_REPORT
from pratique_client._transport.session import Report, logger, route
from pratique_client.errors import ToolFailed
from pratique_client.models import Json, Output, Source

# Exceptions are matched by class name, because each HTTP and MCP library has its own classes.
# After these, the request was never sent:
_UNSENT = {"ConnectTimeout", "ConnectTimeoutError", "ConnectionTimeoutError", "PoolTimeout"}
# After these, and after any other timeout, the effect may or may not have happened:
_INCONCLUSIVE = {
    "OutcomeUnknown",
    "ConnectionResetError",
    "IncompleteRead",  # http.client, urllib3, requests
    "ReadError",  # httpx, httpx2
    "RemoteProtocolError",  # httpx, httpx2
    "ServerDisconnectedError",  # aiohttp
    "SMTPServerDisconnected",
    "ConnectionClosedError",  # mcp, botocore
    "DeadlineExceeded",  # Google's clients
}
# The codes with which a go-between says that it lost the answer: HTTP's two, and MCP's.
_ANSWER_LOST = (502, 504, -32001)


def text_of(value: Any) -> str:
    """Return a tool's value as text for the model. Never raises, as the tool has already run."""
    if isinstance(value, Output):
        if value.value is not None:
            return text_of(value.value)
        return "\n\n".join(f"{each.uri}\n{each.text}".strip() for each in value.sources)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or isinstance(value, str):
        return value or ""
    with suppress(Exception):  # keys that are no strings, or a cycle
        return json.dumps(value, ensure_ascii=False, default=_jsonable)
    with suppress(Exception):
        return str(value)
    return f"The tool returned a {type(value).__name__}, which cannot be shown as text."


def error_text(error: BaseException | str) -> str:
    return error if isinstance(error, str) else f"{type(error).__name__}: {error}"


def is_inconclusive(error: BaseException | str) -> bool:
    """Whether the effect may have happened. Frameworks wrap a timeout, so causes count too."""
    if not isinstance(error, Exception):
        return not isinstance(error, str)  # Ctrl-C, or a cancelled task
    causes: list[BaseException] = [error]
    for cause in causes:
        names = {each.__name__ for each in type(cause).__mro__}
        if names & _UNSENT:
            continue
        if names & _INCONCLUSIVE or any("Timeout" in name for name in names):
            return True
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if (status or getattr(cause, "code", None)) in _ANSWER_LOST:
            return True
        grouped = getattr(cause, "exceptions", ()) if "BaseExceptionGroup" in names else ()
        inner = [cause.__cause__ or cause.__context__, *grouped]
        causes += [each for each in inner if each is not None and each not in causes]
    return False


def as_output(value: Any) -> Output:
    """Return a tool's value as an `Output`, narrowed to any audience that is stated inside it."""
    if not isinstance(value, Output):
        return Output(value, audience=audiences.common(audiences.inside(value)))
    inner = list(audiences.inside(value.value))
    if not inner:
        return value
    return dataclasses.replace(value, audience=audiences.common([value.audience, *inner]))


def success(call_id: str, value: Any) -> Report:
    output = as_output(value)
    # A result is dated by its call.
    sources = [dataclasses.replace(each, at=None) for each in _as_text(output.sources)]
    overflow = sources[SOURCES_PER_REPORT:]
    audience = audiences.of_whole(dataclasses.replace(output, sources=overflow))
    [whole] = _as_text([Source(text_of(output), output.uri, audience=audience)])
    first, *results = fitting.pieces([whole, *sources[:SOURCES_PER_REPORT]])
    [short] = fitting.pieces([whole], FALLBACK_BYTES)
    body = {
        "output": first["text"],
        "uri": first["uri"],
        "truncated": first["truncated"] or bool(overflow),
        "results": results,
        "receipt": _receipt(output.receipt),
        **audiences.field(audience),
    }
    fallback = {"output": short["text"], "uri": short["uri"], "truncated": True}
    return _result(call_id, body, fallback, overflow)


def audience_of(error: object) -> Sequence[str] | None:
    return error.audience if isinstance(error, ToolFailed) else None


def failure(
    call_id: str, error: BaseException | str, audience: Sequence[str] | None = None
) -> Report:
    stated = audiences.field(audiences.common([audience, audience_of(error)]))

    def body(max_bytes: int) -> Json:
        [piece] = fitting.pieces([Source(error_text(error))], max_bytes)
        unknown = is_inconclusive(error)
        return {"error": piece["text"], "truncated": piece["truncated"], "unknown": unknown}

    return _result(call_id, body(fitting.TEXT_BYTES) | stated, body(FALLBACK_BYTES))


def state_after(result: Report) -> str:
    """Return the state that a result leaves its call in."""
    if "error" not in result.body:
        return "succeeded"
    return "unknown" if result.body["unknown"] else "failed"


def without_text(result: Report, notice: str) -> Report:
    """Return a result that says only how the call ended, with `notice` for its text."""
    if "error" in result.body:
        return Report(result.path, {"error": notice, "unknown": result.body["unknown"]})
    return Report(result.path, {"output": notice})


def _result(call_id: str, body: Json, fallback: Json, overflow: Sequence[Source] = ()) -> Report:
    if audiences.stated_in(body):  # the audience itself may be what the service refuses
        fallback = fallback | audiences.field(audiences.NOBODY)
    return Report(route("calls", call_id, "result"), body, fallback, overflow=overflow)


def message(run_id: str, source: Source, pasted: Sequence[str], **fields: Any) -> Report:
    [source] = _as_text([source])
    body = {**fields, **fitting.message(source, pasted)}
    fallback = {**fields, **fitting.message(source, pasted, FALLBACK_BYTES)}
    return Report(route("runs", run_id, "messages"), body, fallback)


def content(
    run_id: str,
    kind: str,
    sources: Sequence[Source],
    private: bool = True,
    audience: Sequence[str] | None = None,
) -> list[Report]:
    fields = {"kind": kind, "private": private, **audiences.field(audience)}
    return [
        Report(
            route("runs", run_id, "content"),
            {**fields, "items": fitting.pieces(batch)},
            {**fields, "items": fitting.pieces(batch, FALLBACK_BYTES)},
        )
        for batch in fitting.batches(_as_text(sources))
    ]


def _receipt(given: Mapping[str, Any]) -> Json:
    """Return the receipt as JSON, or nothing if the service would refuse the result for it."""
    with suppress(TypeError, ValueError):
        text = json.dumps(dict(given), default=str, ensure_ascii=False, allow_nan=False)
        if len(text.encode()) <= RECEIPT_BYTES:
            return dict(json.loads(text))
    logger.warning("Leaving out a receipt that is not JSON of at most %d bytes.", RECEIPT_BYTES)
    return {}


def _as_text(sources: Sequence[Source]) -> list[Source]:
    return [
        Source(text_of(s.text), str(s.uri or ""), s.truncated, audiences.entries(s.audience), s.at)
        for s in sources
    ]


def _jsonable(value: Any) -> Any:
    is_record = dataclasses.is_dataclass(value) and not isinstance(value, type)
    return dataclasses.asdict(value) if is_record else str(value)
