"""Holding later middleware to the call that the gate cleared.

Middleware that comes after Pratique's can change a call, or run it again. Only `ToolNode` sees what
the tool really gets, so the two methods that run a tool are wrapped, though they are private.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode

from pratique_client import outcomes
from pratique_client._transport import reports
from pratique_client.adapters.langchain.tool_errors import Watcher
from pratique_client.errors import OutcomeUnknown

CHANGED = (
    "The call was not run: middleware changed it after the gate had cleared it. "
    "PratiqueMiddleware must come after any middleware that changes a call."
)


@dataclass
class _Cleared:
    name: str
    arguments: dict[str, Any]
    watcher: Watcher
    started: bool = False


_cleared: ContextVar[_Cleared | None] = ContextVar("pratique_cleared", default=None)
_execute, _aexecute = ToolNode._execute_tool_sync, ToolNode._execute_tool_async


@contextmanager
def only(request: ToolCallRequest, watcher: Watcher) -> Iterator[None]:
    """Let the block run this call alone, and again only after an attempt that had no effect."""
    arguments = copy.deepcopy(request.tool_call["args"])
    with _expecting(_Cleared(_name_of(request), arguments, watcher)):
        yield


@contextmanager
def _expecting(cleared: _Cleared | None) -> Iterator[None]:
    outer = _cleared.get()
    _cleared.set(cleared)
    try:
        yield
    finally:
        _cleared.set(outer)


def _name_of(request: ToolCallRequest) -> str:
    return request.tool.name if request.tool else request.tool_call["name"]


def _refusal(request: ToolCallRequest) -> ToolMessage | None:
    """Return the answer to a call that was changed. Raises if it may have had its effect."""
    if not (cleared := _cleared.get()):
        return None
    error = cleared.watcher.error
    if cleared.started and (error is None or reports.is_inconclusive(error)):
        cleared.watcher.error = error or OutcomeUnknown(outcomes.UNCERTAIN)
        raise cleared.watcher.error
    if (_name_of(request), request.tool_call["args"]) != (cleared.name, cleared.arguments):
        return ToolMessage(CHANGED, tool_call_id=request.tool_call["id"], status="error")
    cleared.started, cleared.watcher.error = True, None
    return None


def _checked(self: ToolNode, request: ToolCallRequest, *more: Any) -> Any:
    if refusal := _refusal(request):
        return refusal
    with _expecting(None):  # the tool may run a graph of its own
        return _execute(self, request, *more)


async def _achecked(self: ToolNode, request: ToolCallRequest, *more: Any) -> Any:
    if refusal := _refusal(request):
        return refusal
    with _expecting(None):
        return await _aexecute(self, request, *more)


ToolNode._execute_tool_sync = _checked  # type: ignore[assignment]  # it passes all by position
ToolNode._execute_tool_async = _achecked  # type: ignore[assignment]
