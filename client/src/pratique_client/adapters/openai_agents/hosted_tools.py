"""Withdrawing tools from the request that is about to be sent.

The SDK asks for an agent's tools before it shows any hook the model's input, which may be what
taints the run. So the function that makes its final list is wrapped, though it is private.
"""

from collections.abc import Collection
from contextvars import ContextVar
from typing import Any

from agents import FileSearchTool, FunctionTool, ImageGenerationTool, Tool, WebSearchTool
from agents.run_internal import run_loop

from pratique_client.adapters import hosted
from pratique_client.runs import AsyncRun

# These only bring text in, so they need not be named in `ungated`.
READING = (WebSearchTool, FileSearchTool, ImageGenerationTool)

_final: ContextVar[list[Tool]] = ContextVar("pratique_final_tools")
_latest: ContextVar[list[Tool]] = ContextVar("pratique_latest_tools")
_resolve = run_loop.resolve_tool_name_collisions  # type: ignore[attr-defined]


def _keep_list(*args: Any, **kwargs: Any) -> Any:
    tools, handoffs = _resolve(*args, **kwargs)
    _latest.set(tools)
    if any(isinstance(tool, READING) for tool in tools):  # an input filter may run another agent
        _final.set(tools)
    return tools, handoffs


run_loop.resolve_tool_name_collisions = _keep_list  # type: ignore[attr-defined]


def hide(names: Collection[str]) -> None:
    """Take the function tools with these names out of the request."""
    tools = _latest.get([])
    tools[:] = [t for t in tools if not (isinstance(t, FunctionTool) and t.qualified_name in names)]


async def withdraw_if_due(run: AsyncRun, ungated: Collection[str]) -> None:
    tools = _final.get([])
    kept = [tool for tool in tools if not isinstance(tool, READING) or tool.name in ungated]
    if len(kept) < len(tools) and hosted.withdrawn(await run.status()):
        tools[:] = kept
