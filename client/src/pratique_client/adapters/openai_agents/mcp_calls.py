"""What the SDK does not tell of an MCP call: that it failed, or that it is being sent again.

The SDK returns an error result as it does any other, and `max_retry_attempts` repeats a call that
timed out. It has no hook for either, so two of its private methods are wrapped.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents.mcp._compat import result_is_error
from agents.mcp.server import _MCPServerWithClientSession, _MCPToolDefinitionError
from agents.mcp.util import MCPUtil

from pratique_client import outcomes
from pratique_client._transport import reports


@dataclass
class Watched:
    is_error: bool = False
    lost: BaseException | None = None  # the error that left an attempt's effect in doubt


_watched: ContextVar[Watched | None] = ContextVar("pratique_mcp_call", default=None)
_send, _extract = _MCPServerWithClientSession._call_tool_with_session, MCPUtil._extract_custom_data


@contextmanager
def watching(*, is_mcp: bool) -> Iterator[Watched]:
    """Watch a tool's call. Any MCP calls that a plain function makes are its own business."""
    watched = Watched()
    token = _watched.set(watched if is_mcp else None)
    try:
        yield watched
    finally:
        _watched.reset(token)


async def _send_unless_in_doubt(*args: Any, **kwargs: Any) -> Any:
    watched = _watched.get() or Watched()
    if watched.lost:  # this is the one kind of error that ends the SDK's retries
        raise _MCPToolDefinitionError(outcomes.UNCERTAIN) from watched.lost
    try:
        return await _send(*args, **kwargs)
    except BaseException as error:
        watched.lost = error if reports.is_inconclusive(error) else None
        raise


async def _note_result(**kwargs: Any) -> Any:
    if watched := _watched.get():
        watched.is_error = bool(result_is_error(kwargs["result"]))
    return await _extract(**kwargs)


_MCPServerWithClientSession._call_tool_with_session = _send_unless_in_doubt  # type: ignore[method-assign]
MCPUtil._extract_custom_data = staticmethod(_note_result)  # type: ignore[method-assign]
