"""Taking calls from the model's request, through the gate and the tool, to their outcomes."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pratique_client import calls, outcomes
from pratique_client._transport import reports, scope
from pratique_client._transport.session import Session
from pratique_client._transport.steps import Invoke, Sleep, Steps
from pratique_client.errors import (
    ApiError,
    InvalidCall,
    NotRun,
    OutcomeUnknown,
    RunPaused,
    TextWithheld,
    ToolFailed,
    Unavailable,
)
from pratique_client.models import Call, Json, Request
from pratique_client.outcomes import Outcome
from pratique_client.tools import Tool, arguments_of

POLL_SECONDS = 2.0
GLANCE_SECONDS = 0.2  # between looks at what the shared poll of the feed has found
FIRST_POLL_SECONDS = 0.05  # the worker is usually done long before Retry-After
_UNFINISHED = ("queued", "approved", "dispatched")


def turn(
    session: Session, run_id: str, requests: Sequence[Request], wait: float
) -> Steps[list[Outcome]]:
    """Decide a turn's calls together, run those allowed, then wait for the rest."""
    done: dict[int, Outcome] = {}
    prepared: dict[int, Request] = {}
    for index, request in enumerate(requests):
        try:
            prepared[index] = yield from _prepare(session, request)
        except InvalidCall as error:
            done[index] = outcomes.refused(error)
    decided: dict[int, Call] = {}
    answers = yield from calls.decide_each(session, run_id, list(prepared.values()))
    for index, answer in zip(prepared, answers, strict=True):
        if isinstance(answer, Call):
            decided[index] = answer
        else:
            done[index] = outcomes.refused(answer)
    tools = {
        call.id: replace(session.tool(call.tool), given=given)
        for index, call in decided.items()
        if isinstance(given := requests[index].arguments, Mapping)
    }
    finished = yield from _finish_each(session, [*decided.values()], wait, tools)
    done.update(zip(decided, finished, strict=True))
    return [done[index] for index in range(len(requests))]


def finish(
    session: Session, decided: Sequence[Call], wait: float, tool: Tool | None = None
) -> Steps[list[Outcome]]:
    """Run decided calls, waiting up to `wait` seconds for their reviews. Raises `RunPaused`."""
    tools = {call.id: tool for call in decided} if tool else {}
    return _finish_each(session, decided, wait, tools)


def _finish_each(
    session: Session, decided: Sequence[Call], wait: float, tools: Mapping[str, Tool]
) -> Steps[list[Outcome]]:
    """As `finish`. `tools` has, by call id, any tool to use in place of the session's."""
    done: dict[str, Outcome] = {}
    try:
        with session.watch.unchanged() as unchanged:
            yield from _finish(session, decided, wait, tools, done, unchanged)
    except BaseException as error:
        ran = []
        for call in decided:
            unused = calls.release(session, call, "The turn was stopped before this call ran.")
            if not unused and (latest := done.get(call.id, Outcome("")).call or call).started:
                ran.append(latest)
        if isinstance(error, RunPaused):
            error.ran = ran
        raise
    return [done[call.id] for call in decided]


def approved(session: Session, run: str | None) -> Steps[list[Outcome]]:
    """Run each approved call whose tool has a function in this process."""
    found = yield from calls.listed(session, state="approved", executor="harness", run=run)
    done = []
    for call in found:
        if (tool := session.tools.get(call.tool)) and tool.function:
            done.append((yield from _attempt(session, call, tool)))
    return done


def _prepare(session: Session, request: Request) -> Steps[Request]:
    if not (tool := session.tools.get(request.tool)):
        raise InvalidCall(f"There is no tool named {request.tool!r:.130}.")
    if isinstance(request.arguments, Mapping):
        request = replace(request, arguments=tool.as_json(request.arguments))
    request = replace(request, arguments=tool.complete(arguments_of(request)))
    content = yield from _content(tool, arguments_of(request))
    return request if content is None else replace(request, content=content)


def _content(tool: Tool, arguments: Json) -> Steps[dict[str, str] | None]:
    if tool.content is None:
        return None
    try:
        return dict((yield Invoke(partial(tool.content, **tool.typed(arguments)))))
    except Exception as error:
        # The error's text is left out, as it would reach the model without being recorded.
        raise InvalidCall(f"{tool.name}: what the arguments refer to cannot be read.") from error


def _finish(
    session: Session,
    decided: Sequence[Call],
    wait: float,
    tools: Mapping[str, Tool],
    done: dict[str, Outcome],
    unchanged: set[str],
) -> Steps[None]:
    waiting, pause, retry_after = list(decided), FIRST_POLL_SECONDS, POLL_SECONDS
    started = None
    while True:
        for call in waiting:
            tool = tools.get(call.id) or session.tools.get(call.tool)
            done[call.id] = yield from _attempt(session, call, tool)
            if isinstance(stop := done[call.id].error, RunPaused):
                raise stop
        started = started or time.monotonic()
        elapsed = time.monotonic() - started
        left = {
            call.id: seconds_to_wait(session, latest, wait) - elapsed
            for call in waiting
            if (latest := done[call.id].call) and latest.state in _UNFINISHED
        }
        waiting = [call for call in waiting if left.get(call.id, 0) > 0]
        if not waiting:
            return
        if wait > POLL_SECONDS and any(call.state == "queued" for call in waiting):
            yield from session.watch.poll()
        if any(map(is_with_worker, waiting)):
            retry_after, pause = min(pause, retry_after), pause * 2
        watched = session.watch.following and all(call.state == "queued" for call in waiting)
        yield Sleep(min(GLANCE_SECONDS if watched else retry_after, max(left.values())))
        # The last round fetches every call, so that the answer is as of the wait's end.
        trusted = session.watch.following and time.monotonic() - started < wait
        polled, waiting = waiting, []
        for call in polled:
            if trusted and call.state == "queued" and call.id in unchanged:
                waiting.append(call)
                continue
            unchanged.add(call.id)
            try:
                call, suggested = yield from calls.poll(session, call.id)
            except Unavailable:  # a restart of the service loses no call, so keep waiting
                unchanged.discard(call.id)
                suggested = None
            except ApiError as error:
                done[call.id] = outcomes.lookup_failed(error, call)
                continue
            waiting.append(call)
            retry_after = suggested or POLL_SECONDS


def is_with_worker(call: Call) -> bool:
    return call.executor != "harness" and call.state in ("approved", "dispatched")


def seconds_to_wait(session: Session, call: Call, wait: float) -> float:
    """Return how long to poll. A call that the worker runs gets at least a request's timeout."""
    return max(wait, session.timeout) if is_with_worker(call) else wait


def _attempt(session: Session, call: Call, tool: Tool | None) -> Steps[Outcome]:
    """Run the call if this process can get its lease, or else describe the call's state."""
    try:
        call = yield from calls.latest(session, call)
    except NotRun as error:
        return outcomes.lookup_failed(error, call)
    if call.executor == "harness" and call.state in ("approved", "dispatched"):
        claiming = call.state == "approved"
        try:
            if claiming and not (tool and tool.function):
                raise InvalidCall(f"{call.tool} has no function in this process.", call)
            content = (
                (yield from _content(tool, call.arguments or {})) if tool and claiming else None
            )
            call, arguments = yield from calls.lease(session, call, content)
        except Unavailable as error:  # the approval stands, and another process may use it
            return outcomes.lookup_failed(error, call)
        except (NotRun, RunPaused) as error:
            return outcomes.refused(error, call)
        if arguments is not None:
            return (yield from _run(session, call, tool or Tool(call.tool), arguments))
    return outcomes.from_call(call)


def _run(session: Session, call: Call, tool: Tool, arguments: Json) -> Steps[Outcome]:
    try:
        with scope.tool_call(session, call.run):
            value = yield Invoke(partial(tool.function or _no_function, **tool.typed(arguments)))
    except Exception as error:  # noqa: BLE001 - reported, and handed back in the outcome
        report, outcome = reports.failure(call.id, error), _failed(call, error)
    except BaseException as interruption:  # Ctrl-C or cancellation must not wait for a request
        session.defer(reports.failure(call.id, interruption))
        raise
    else:
        text = outcomes.with_edit_notice(call, reports.text_of(value))
        outcome = Outcome(text, replace(call, state="succeeded"), value)
        report = reports.success(call.id, value)
    try:
        return replace(outcome, source=(yield from calls.report(session, call, report)))
    except TextWithheld:
        return outcomes.withheld(outcome.call or call)
    except RunPaused as error:
        ran = error.call or outcome.call or call
        return outcomes.refused(RunPaused(call=ran, ran=[ran]), ran)


def _failed(call: Call, error: Exception) -> Outcome:
    state, text = "failed", reports.error_text(error)
    if reports.is_inconclusive(error):
        state, text = "unknown", f"{text}\n{outcomes.UNCERTAIN}"
    call, text = replace(call, state=state), outcomes.with_edit_notice(call, text)
    if isinstance(error, NotRun | RunPaused | TextWithheld):
        # A call inside the function was refused. The function itself ran up to that point.
        cause, error = error, (OutcomeUnknown if state == "unknown" else ToolFailed)(text, call)
        error.__cause__ = cause
    return Outcome(text, call, error=error)


def _no_function(**_: Any) -> None:
    raise NotImplementedError("The tool has no function, and its label names no other executor.")
