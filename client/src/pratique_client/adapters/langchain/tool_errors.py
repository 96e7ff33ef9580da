"""Catching a tool's error before LangChain turns it into text.

Only the error says whether the call failed, or timed out and may have taken effect. A tool's
`handle_tool_error` and a `ToolNode`'s `handle_tool_errors` both act before middleware does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import ToolException
from langchain_core.tools.base import _handle_tool_error
from langchain_core.tracers.context import register_configure_hook
from langgraph.prebuilt.tool_node import ToolCallRequest


class Watcher(BaseCallbackHandler):
    """Keeps the last error, which is the outermost if the tool runs other tools."""

    run_inline = True
    error: BaseException | None = None

    def on_tool_error(self, error: BaseException, **_: Any) -> None:
        self.error = error


_watcher: ContextVar[Watcher | None] = ContextVar("pratique_watcher", default=None)
register_configure_hook(_watcher, inheritable=False)


@dataclass(frozen=True)
class _Watched:
    """Wraps a tool's `handle_tool_error`, as LangChain fires no callback for handled errors."""

    own: Any

    def __call__(self, error: ToolException) -> Any:
        if watcher := _watcher.get():
            watcher.error = error
        return _handle_tool_error(error, flag=self.own)


@contextmanager
def watching(request: ToolCallRequest) -> Iterator[Watcher]:
    # The tool is changed in place, as a copy would lose any state that the tool keeps on itself.
    tool = request.tool
    if tool and (own := tool.handle_tool_error) and not isinstance(own, _Watched):
        tool.handle_tool_error = _Watched(own)
    outer, watcher = _watcher.get(), Watcher()
    _watcher.set(watcher)
    try:
        yield watcher
    finally:
        _watcher.set(outer)
