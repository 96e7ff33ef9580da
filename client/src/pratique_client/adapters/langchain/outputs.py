"""Catching what a tool says of its output's audience, before LangChain turns the output into text.

LangChain would lose the audience, and show the text to callbacks and streams before the service has
been asked. Middleware comes too late for both, and a callback cannot change what other callbacks
get. So the function that makes the tool's message is wrapped, though it is private.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from langchain_core.tools import base

from pratique_client._transport import audiences, reports
from pratique_client.adapters.langchain import transcript
from pratique_client.models import Output, Source

UNCHECKED = "Pratique has yet to check who may learn this output."


@dataclass
class Caught:
    """What a tool stated of its result, and the result itself if a placeholder took its place."""

    tool_call_id: str | None
    stated: Output = field(default_factory=Output)
    result: Any = None


_caught: ContextVar[Caught | None] = ContextVar("pratique_output", default=None)
_format_output = base._format_output


def _format(content: Any, artifact: Any, tool_call_id: str | None, *more: Any) -> Any:
    caught = _caught.get()
    if not caught or tool_call_id != caught.tool_call_id:
        return _format_output(content, artifact, tool_call_id, *more)
    output = reports.as_output(content)
    restricted = [each for each in _sources([content, artifact]) if each.audience is not None]
    caught.stated = replace(
        output,
        sources=[*output.sources, *restricted],
        audience=audiences.common([output.audience, *audiences.inside(artifact)]),
    )
    shown = reports.text_of(content) if isinstance(content, Output) else content
    result = _format_output(shown, artifact, tool_call_id, *more)
    if audiences.of_whole(caught.stated) is None:
        return result
    caught.result = result
    return _format_output(UNCHECKED, None, tool_call_id, *more)


base._format_output = _format  # type: ignore[assignment]  # LangChain passes all by position


@contextmanager
def catching(tool_call_id: str | None) -> Iterator[Caught]:
    outer, caught = _caught.get(), Caught(tool_call_id)
    _caught.set(caught)
    try:
        yield caught
    finally:
        _caught.set(outer)


def source_of(document: Document) -> Source:
    uri, audience = document.metadata.get("source", ""), document.metadata.get(transcript.AUDIENCE)
    return Source(document.page_content, str(uri), audience=audience)


def _sources(value: Any) -> Iterator[Source]:
    """Yield each document and message in a value, however it is nested."""
    for each in audiences.parts(value):
        if isinstance(each, Document):
            yield source_of(each)
        elif isinstance(each, BaseMessage):
            audience = each.additional_kwargs.get(transcript.AUDIENCE)
            yield Source(transcript.text_of(each), audience=audience)
