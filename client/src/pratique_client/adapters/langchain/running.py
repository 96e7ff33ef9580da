"""Running a tool call, or pausing for its review, and telling the model what came of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from pratique_client import calls, execution, outcomes, reports, scope
from pratique_client.adapters.langchain import deciding, stamps, transcript
from pratique_client.errors import RunPaused
from pratique_client.models import Call, Json, Outcome, Output, Source
from pratique_client.runs import Run
from pratique_client.session import PAUSED, Report
from pratique_client.steps import Invoke, Steps
from pratique_client.tools import Tool

HANDED_OVER = "The tool handed over to the parent graph."


def finish(
    run: Run, call: Call, request: ToolCallRequest, handler: Callable[..., Any], *, pause: bool
) -> Steps[Any]:
    if outcomes.is_paused(call):
        run.session.leases.pop(call.id, None)
        raise RunPaused(PAUSED, call)
    # No resume value is read. Resuming runs the task again, and so asks the service again.
    while pause and call.state == "queued":
        interrupt(_review(call))
    call, arguments = yield from calls.lease(run.session, call)
    if arguments is None:
        [outcome] = yield from execution.finish(run.session, [call], 0, Tool(call.tool))
        return answer(run, request, outcome)
    cleared = request.override(tool_call={**request.tool_call, "args": arguments})
    try:
        with scope.tool_call(run.session, run.id):
            result = yield Invoke(handler, {"request": cleared})
    except Exception as error:
        yield from calls.report(run.session, _raised(call, error))
        raise
    except BaseException as interruption:  # Ctrl-C or a cancelled task must not wait for us
        report = reports.failure(call.id, interruption)
        run.session.owed[report.key] = report
        raise
    yield from calls.report(run.session, _returned(call, result))
    return _passed_on(run, call, result)


def answer(run: Run, request: ToolCallRequest, outcome: Outcome) -> ToolMessage:
    wanted = request.tool_call
    message = ToolMessage(
        outcome.text,
        name=wanted["name"],
        tool_call_id=wanted["id"],
        status="success" if outcome.ok else "error",
    )
    return stamps.stamped(run, message)


def _review(call: Call) -> Json:
    """Without the arguments: they are a tainted model's text, and may hold secrets."""
    return {"type": "pratique_review", "call": call.id, "run": call.run, "tool": call.tool}


def _raised(call: Call, error: Exception) -> Report:
    if isinstance(error, ParentCommand):
        return reports.success(call.id, HANDED_OVER)
    paused = isinstance(error, GraphBubbleUp)
    return reports.failure(call.id, deciding.INTERRUPTED if paused else error)


def _returned(call: Call, result: Any) -> Report:
    parts = list(_parts(result))
    messages = [part for part in parts if isinstance(part, ToolMessage)]
    text = "\n\n".join(
        transcript.text_of(part) if isinstance(part, ToolMessage) else reports.text_of(part)
        for part in parts
    )
    if any(message.status == "error" for message in messages):
        return reports.failure(call.id, text)
    sources = [
        Source(each.page_content, str(each.metadata.get("source", "")))
        for message in messages
        if isinstance(message.artifact, list)
        for each in message.artifact
        if isinstance(each, Document)
    ]
    return reports.success(call.id, Output(text, sources=sources))


def _parts(result: Any) -> Iterator[Any]:
    """The messages in a result, and whatever else a command puts in the state."""
    if isinstance(result, list):
        for each in result:
            yield from _parts(each)
    elif isinstance(result, Command) and isinstance(result.update, dict):
        yield from _parts(result.update.get("messages", []))
        if rest := {name: value for name, value in result.update.items() if name != "messages"}:
            yield rest
    else:
        yield result


def _passed_on(run: Run, call: Call, result: Any) -> Any:
    """Any message that is left without a stamp will count as history."""
    if isinstance(result, list):
        return [_passed_on(run, call, each) for each in result]
    if isinstance(result, Command) and isinstance(result.update, dict):
        if "messages" not in result.update:
            return result
        messages = _passed_on(run, call, result.update["messages"])
        return replace(result, update={**result.update, "messages": messages})
    if not isinstance(result, ToolMessage):
        return result
    content = result.content
    if isinstance(content, str):
        content = outcomes.told(call, content)
    elif call.edited:
        content = [{"type": "text", "text": outcomes.told(call, "")}, *content]
    return stamps.stamped(run, result.model_copy(update={"content": content}))
