"""Finding a tool call's decision.

LangGraph runs each of a turn's calls as a task of its own, and runs a task again on resuming.
Every task asks about the whole turn under the same keys, so all of them get the same calls.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from pratique_client import calls
from pratique_client._transport.session import stable_key
from pratique_client._transport.steps import Sleep, Steps
from pratique_client.adapters import marks
from pratique_client.adapters.langchain import definitions, origins, other_middleware
from pratique_client.errors import InvalidCall
from pratique_client.models import Call, Request
from pratique_client.runs import Run
from pratique_client.tools import Tool, arguments_of

T = TypeVar("T")

INTERRUPTED = "The tool paused its graph. On resuming it starts again, as a new call."
ERASED = "Text in this turn was erased before the call was decided. It has not run."
_LOCK_POLL_SECONDS = 0.005

_lock_holders: dict[str, object] = {}  # by lock name, a token of the task that holds the lock


@dataclass(frozen=True)
class Decided:
    """A call, its mark's key, and the marks that name it and the other calls of its turn."""

    call: Call
    key: str
    marks: dict[str, str]


def mark_of(turn: BaseMessage, tool_call_id: str | None) -> str:
    return stable_key("call", origins.fingerprint(turn), tool_call_id)


def decide(run: Run, request: ToolCallRequest, messages: Sequence[BaseMessage]) -> Steps[Decided]:
    tool_call, session = request.tool_call, run.session
    tool = session.tools.get(tool_call["name"])
    if request.tool:
        tool = definitions.register(session, request.tool)
    if tool is None:
        raise InvalidCall(f"There is no tool named {tool_call['name']!r:.130}.")
    at = max((at for at, each in enumerate(messages) if isinstance(each, AIMessage)), default=0)
    if origins.BLOTTED in messages[at].response_metadata:
        return (yield from _decided_before(run, mark_of(messages[at], tool_call["id"])))
    turn = origins.fingerprint(messages[at])
    own = _request(turn, tool, tool_call)
    answered = {each.tool_call_id for each in messages[at:] if isinstance(each, ToolMessage)}
    batch = _batch(run, request, messages[at], own, answered)
    # Under a lock, or a replay could overtake the first answer, which holds the leases.
    due = origins.mark_due(run, messages[at])
    deciding = calls.decide_each(session, run.id, [each for _, each in batch], due)
    decided = yield from exclusively(turn, deciding)

    for index, each in enumerate(decided):
        if isinstance(each, Call):
            decided[index] = yield from calls.latest(session, each)
    call = decided[[each.key for _, each in batch].index(own.key)]
    if not isinstance(call, Call):
        raise call
    retry = _is_retry(request)
    while call.state == "failed" and (yield from _starts_again(run, call, retry=retry)):
        again = Request(call.tool, own.arguments, stable_key("after", call.id))
        [call] = yield from exclusively(turn, calls.decide(session, run.id, [again]))
    ids = {id: c.id for (id, _), c in zip(batch, decided, strict=True) if isinstance(c, Call)}
    ids[tool_call["id"]] = call.id
    named = {mark_of(messages[at], id): call_id for id, call_id in ids.items()}
    return Decided(call, mark_of(messages[at], tool_call["id"]), named)


def _decided_before(run: Run, key: str) -> Steps[Decided]:
    """Find a call of a blotted turn. Asking again would make a second call, of what is left."""
    if not (id := (yield from marks.find(run.session, run.id, [key])).get(key)):
        raise InvalidCall(ERASED)
    return Decided((yield from calls.fetch_latest(run.session, id)), key, {key: id})


def _is_retry(request: ToolCallRequest) -> bool:
    """Whether middleware or a node's retry policy asks again, and not a thread that resumes."""
    task, info = vars(request.runtime), request.runtime.execution_info
    asked, task["pratique_asked"] = "pratique_asked" in task, True
    return asked or bool(info and info.node_attempt > 1)


def _starts_again(run: Run, failed: Call, *, retry: bool) -> Steps[bool]:
    """Whether a new call follows a failed one. A mark keeps that, in case the new one pauses."""
    if (failed.result or {}).get("text") == INTERRUPTED:
        return True
    key = stable_key("retried", failed.id)
    if retry:
        yield from marks.put(run.session, run.id, {key: ""})
    return retry or bool((yield from marks.find(run.session, run.id, [key])))


def _request(turn: str, tool: Tool, tool_call: ToolCall) -> Request:
    arguments = arguments_of(Request(tool.name, tool.with_defaults(tool_call["args"])))
    # Not by the call's id alone, which some providers use again in every turn.
    key = stable_key(turn, tool_call["id"], tool.name, tool_call["args"])
    return Request(tool.name, arguments, key)


def _batch(
    run: Run, request: ToolCallRequest, message: BaseMessage, own: Request, skip: Collection[str]
) -> list[tuple[str | None, Request]]:
    """Return the requests to decide with `own`, which is alone if other middleware changed it.

    `skip` has the ids of calls that other middleware has answered.
    """
    tools = {t.name: t for t in request.runtime.tools if not isinstance(t, definitions.MemoryTool)}
    turn, requested = origins.fingerprint(message), []
    for each in message.tool_calls if isinstance(message, AIMessage) else ():
        skipped = each["id"] in skip or other_middleware.may_not_arrive(request, each)
        if each["name"] in tools and not skipped:
            tool = definitions.register(run.session, tools[each["name"]])
            with suppress(InvalidCall):  # that call's own task reports the error
                requested.append((each["id"], _request(turn, tool, each)))
    keys = [each.key for _, each in requested]
    if own.key not in keys:
        return [(request.tool_call["id"], own)]
    start = keys.index(own.key) // calls.CALLS_PER_BATCH * calls.CALLS_PER_BATCH
    return requested[start : start + calls.CALLS_PER_BATCH]


def exclusively(name: str, steps: Steps[T]) -> Steps[T]:
    """Run the steps under a named lock, which works across both threads and asyncio tasks."""
    me = object()
    while _lock_holders.setdefault(name, me) is not me:
        yield Sleep(_LOCK_POLL_SECONDS)
    try:
        return (yield from steps)
    finally:
        del _lock_holders[name]
