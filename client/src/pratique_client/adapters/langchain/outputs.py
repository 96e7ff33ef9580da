"""Catching the `Output` that a tool returns, before LangChain turns it into text.

LangChain would lose its audience, and show its text to callbacks and streams before the service has
been asked. It has no hook between a tool and its message, so the function there is wrapped.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import base

from pratique_client._transport import audiences, reports
from pratique_client.models import Output

UNCHECKED = "Pratique has yet to check who may learn this output."


@dataclass
class Caught:
    tool_call_id: str | None
    output: Output | None = None


_caught: ContextVar[Caught | None] = ContextVar("pratique_output", default=None)
_format_output = base._format_output


def _format(content: Any, artifact: Any, tool_call_id: str | None, *more: Any) -> Any:
    if (caught := _caught.get()) and tool_call_id == caught.tool_call_id:
        output = reports.as_output(content)
        restricted = audiences.of_whole(output) is not None
        if restricted or isinstance(content, Output):
            caught.output = output
            content = UNCHECKED if restricted else reports.text_of(output)
    return _format_output(content, artifact, tool_call_id, *more)


base._format_output = _format  # type: ignore[assignment]  # LangChain passes all by position


@contextmanager
def catching(tool_call_id: str | None) -> Iterator[Caught]:
    outer, caught = _caught.get(), Caught(tool_call_id)
    _caught.set(caught)
    try:
        yield caught
    finally:
        _caught.set(outer)
