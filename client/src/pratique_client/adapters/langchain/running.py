"""Running a tool call, or pausing for its review, and telling the model what came of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any, cast

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, Interrupt, interrupt

from pratique_client import calls, execution, outcomes
from pratique_client._transport import audiences, reports, scope
from pratique_client._transport.session import Report
from pratique_client._transport.steps import Invoke, Steps
from pratique_client.adapters import followup
from pratique_client.adapters.langchain import (
    cleared,
    deciding,
    origins,
    outputs,
    tool_errors,
    transcript,
)
from pratique_client.errors import OutcomeUnknown, RunPaused, TextWithheld, ToolFailed
from pratique_client.models import Call, Json, Output, Source
from pratique_client.outcomes import Outcome
from pratique_client.runs import Run
from pratique_client.tools import Tool

HANDED_OVER = "The tool handed over to the parent graph."
CALL = "pratique_call"  # on a tool message, its call's id
NOTE = "pratique_provisional"  # on a tool message whose text is provisional
REVIEW = "pratique_review"

ToolResult = ToolMessage | Command[Any]


def finish(
    run: Run, call: Call, request: ToolCallRequest, handler: Callable[..., Any], *, pause: bool
) -> Steps[ToolResult]:
    """Run the call if this task gets its lease. Otherwise pause for review, or return its state."""
    call, arguments = yield from calls.lease(run.session, call)  # which may send it back to review
    if arguments is None:
        [outcome] = yield from execution.finish(run.session, [call], 0, Tool(call.tool))
        # No resume value is read. Resuming runs the task again, and so asks the service again.
        while pause and outcome.call and outcome.call.state == "queued":
            interrupt(_review(call))
        return (yield from answer(run, request.tool_call, outcome))
    final = request.override(tool_call={**request.tool_call, "args": arguments})
    return (yield from _run(run, call, final, handler))


def as_preview(request: ToolCallRequest, name: str, arguments: Json) -> ToolCallRequest:
    """Return a request for the tool that previews this one, with the same state and store."""
    tool = {each.name: each for each in request.runtime.tools}[name]
    tool_call: Any = {**request.tool_call, "name": name, "args": arguments}
    return request.override(tool=tool, tool_call=tool_call)


def preview_text(result: ToolResult) -> str:
    """Return a preview's output, or raise its error, which LangChain may have made a message."""
    if not isinstance(result, ToolMessage):
        raise ToolFailed("A preview must return its output, not a command.")
    if result.status == "error":
        raise ToolFailed(transcript.text_of(result))
    return transcript.text_of(result)


def _run(
    run: Run, call: Call, request: ToolCallRequest, handler: Callable[..., Any]
) -> Steps[ToolResult]:
    try:
        with (
            scope.tool_call(run.session, run.id),
            tool_errors.watching(request) as watcher,
            cleared.only(request, watcher),
            outputs.catching(request.tool_call["id"]) as caught,
        ):
            result = yield Invoke(partial(handler, request))
    except Exception as error:
        if notice := (yield from _report(run, call, request, _report_of_error(call, error))):
            return notice
        raise
    except BaseException as interruption:  # Ctrl-C or cancellation must not wait for a request
        run.session.defer(reports.failure(call.id, interruption))
        raise
    result = result if caught.result is None else caught.result
    failed = isinstance(result, ToolMessage) and result.status == "error"
    audience = audiences.common([caught.stated.audience, reports.audience_of(watcher.error)])
    stated = replace(caught.stated, audience=audience)
    if failed and watcher.error and reports.is_inconclusive(watcher.error):
        audience = audiences.of_whole(stated)
        unknown = OutcomeUnknown(transcript.text_of(result))
        notice = yield from _report(run, call, request, reports.failure(call.id, unknown, audience))
        text = outcomes.with_edit_notice(call, f"{unknown}\n{outcomes.UNCERTAIN}")
        outcome = Outcome(text, replace(call, state="unknown"), error=unknown)
        return notice or (yield from answer(run, request.tool_call, outcome))
    report = _report_of_result(call, result, stated)
    messages: list[ToolMessage] = []
    result = _stamped(run, call, result, messages)
    keys = [origins.fingerprint(each) for each in messages]
    origins.transcript_of(run.session, run.id).mark_with_result(call, keys)
    if notice := (yield from _report(run, call, request, report)):
        return notice
    yield from origins.mark(run, *messages)  # in case the result has not arrived
    return cast(ToolResult, result)


def _report(
    run: Run, call: Call, request: ToolCallRequest, report: Report
) -> Steps[ToolMessage | None]:
    """Report a result. If it is withheld, return the message that takes the place of all of it."""
    try:
        yield from calls.report(run.session, call, report)
    except TextWithheld:
        outcome = outcomes.withheld(replace(call, state=reports.state_after(report)))
        return (yield from answer(run, request.tool_call, outcome))
    return None


def answer(
    run: Run, request: ToolCall, outcome: Outcome, id: str | None = None
) -> Steps[ToolMessage]:
    """Return a marked message that tells the model the outcome."""
    note = followup.provisional_note(outcome)
    message = ToolMessage(
        outcome.text,
        id=id,
        additional_kwargs={NOTE: note} if note else {},
        response_metadata={CALL: outcome.call.id} if outcome.call else {},
        name=request["name"],
        tool_call_id=request["id"],
        status="success" if outcome.ok else "error",
    )
    return (yield from origins.mark(run, message))[0]


def pause_error(run: Run, error: RunPaused, call_ids: Iterable[str]) -> Steps[RunPaused]:
    """Return a `RunPaused` that also lists those of `call_ids` that have run."""
    found = yield from calls.fetch_reachable(run.session, call_ids)
    ran = {call.id: call for call in error.ran} | {call.id: call for call in found if call.started}
    return RunPaused(call=error.call, ran=list(ran.values()))


def answered(messages: Iterable[BaseMessage]) -> list[str]:
    """Return the ids of the calls that the messages answer."""
    return [id for each in messages if (id := each.response_metadata.get(CALL))]


def last_answered(messages: Sequence[BaseMessage]) -> list[str]:
    """Return the ids of the calls whose answers end a transcript."""
    return answered(takewhile(lambda each: isinstance(each, ToolMessage), reversed(messages)))[::-1]


def reviews_in(interrupts: Iterable[Interrupt]) -> list[str]:
    """Return the ids of the calls whose review the interrupts wait for."""
    values = [each.value for each in interrupts]
    return [
        each["call"] for each in values if isinstance(each, dict) and each.get("type") == REVIEW
    ]


def _review(call: Call) -> Json:
    """Return an interrupt's value. It omits the arguments, which may be hostile or hold secrets."""
    return {"type": REVIEW, "call": call.id, "run": call.run, "tool": call.tool}


def _report_of_error(call: Call, error: Exception) -> Report:
    if isinstance(error, ParentCommand):
        return reports.success(call.id, HANDED_OVER)
    paused = isinstance(error, GraphBubbleUp)
    return reports.failure(call.id, deciding.INTERRUPTED if paused else error)


def _report_of_result(call: Call, result: Any, stated: Output) -> Report:
    """Return the report of a result. `stated` is what the tool itself said of it."""
    parts = list(_parts(result))
    messages = [part for part in parts if isinstance(part, ToolMessage)]
    text = "\n\n".join(
        transcript.text_of(part) if isinstance(part, ToolMessage) else reports.text_of(part)
        for part in parts
    )
    documents = (each for message in messages for each in _documents(message))
    sources = [*stated.sources, *(each for each in documents if each not in stated.sources)]
    output = replace(stated, value=text, sources=sources)
    if any(message.status == "error" for message in messages):
        return reports.failure(call.id, text, audiences.of_whole(output))
    return reports.success(call.id, output)


def _documents(message: ToolMessage) -> Iterator[Source]:
    for each in message.artifact if isinstance(message.artifact, list) else [message.artifact]:
        if isinstance(each, Document):
            yield outputs.source_of(each)


def _parts(result: Any) -> Iterator[Any]:
    """Yield the messages in a result, and whatever else a command puts in the state."""
    if isinstance(result, list):
        for each in result:
            yield from _parts(each)
    elif isinstance(result, Command) and isinstance(result.update, dict):
        yield from _parts(result.update.get("messages", []))
        if rest := {name: value for name, value in result.update.items() if name != "messages"}:
            yield rest
    else:
        yield result


def _stamped(run: Run, call: Call, result: Any, found: list[ToolMessage]) -> Any:
    """Stamp a result's tool messages, add any edit notice, and add the messages to `found`.

    Other messages count as history.
    """
    if isinstance(result, list):
        return [_stamped(run, call, each, found) for each in result]
    if isinstance(result, Command) and isinstance(result.update, dict):
        if "messages" not in result.update:
            return result
        messages = _stamped(run, call, result.update["messages"], found)
        return replace(result, update={**result.update, "messages": messages})
    if not isinstance(result, ToolMessage):
        return result
    content = result.content
    if isinstance(content, str):
        content = outcomes.with_edit_notice(call, content)
    elif call.edited:
        content = [{"type": "text", "text": outcomes.with_edit_notice(call, "")}, *content]
    metadata = {**result.response_metadata, CALL: call.id}
    changes = {"content": content, "response_metadata": metadata}
    found.append(origins.stamped(run, result.model_copy(update=changes)))
    return found[-1]
