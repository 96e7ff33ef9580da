"""A call's steps, one at a time: decide, take the lease, report."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pratique_client import outcomes
from pratique_client._transport import reports
from pratique_client._transport.session import (
    Report,
    Session,
    Unanswered,
    logger,
    route,
    stable_key,
)
from pratique_client._transport.steps import Steps
from pratique_client.errors import AnswerLost, ApiError, NotRun, Unavailable
from pratique_client.memory.support import relied_on
from pratique_client.models import Call, Json, Request, parse
from pratique_client.tools import arguments_of

CALLS_PER_BATCH = 50
UNKNOWN_DECISION = "This client does not know the gate's decision, so the call is refused."


def read_call(body: Any) -> Call:
    call = parse(Call, body)
    if call.decision not in ("allow", "review", "deny"):
        call = replace(call, decision="deny", rule="unknown_decision", reason=UNKNOWN_DECISION)
    # A withheld call has no arguments to run, and its state must still say whether it ran.
    return replace(call, state="denied") if call.decision == "deny" and not call.withheld else call


def decide(session: Session, run_id: str, requests: Sequence[Request]) -> Steps[list[Call]]:
    """Have the calls of one model turn decided together, and keep any leases that come back."""
    if not requests:
        return []
    keys = [request.key for request in requests]
    if any(keys) and not all(keys):
        raise ValueError("Give a key to every request of a turn, or to none.")
    key = stable_key("calls", run_id, keys) if all(keys) else None
    body = {"calls": [_proposal(request) for request in requests]}
    yield from session.flush_outbox()
    try:
        answer = yield from session.post(route("runs", run_id, "calls", "batch"), body, key=key)
    except Unanswered as error:
        raise AnswerLost(outcomes.MAYBE_TAKEN) from error
    calls = [read_call(each) for each in answer["calls"]]
    if [call.tool for call in calls] != [request.tool for request in requests]:
        raise Unavailable("Pratique's answer is about other calls.")
    # The replay of a random key answers our own retry. A caller's key may have been used by
    # another process, which then got the lease; even after a lost answer we cannot tell.
    if not (key and answer.replayed):
        for call in calls:
            if call.decision == "allow" and _is_lease(call):
                session.leases[call.id] = call.arguments or {}
    return calls


def fetch(session: Session, call_id: str) -> Steps[tuple[Call, float | None]]:
    """The call as it stands, and when the service would like to be asked again."""
    answer = yield from session.get(route("calls", call_id))
    return read_call(answer.body), answer.retry_after


def latest(session: Session, call: Call) -> Steps[Call]:
    """Return the call or, if it was requested again, the call that took its place."""
    while call.requested_again:
        call, _ = yield from fetch(session, call.requested_again)
    return call


def listed(session: Session, **filters: str) -> Steps[list[Call]]:
    return [read_call(each) for each in (yield from session.pages("calls", "calls", **filters))]


def lease(
    session: Session, call: Call, content: Mapping[str, str] | None = None
) -> Steps[tuple[Call, Json | None]]:
    """The call, and its arguments if the caller now holds the one permission to run it."""
    if _is_lease(call):
        return call, session.leases.pop(call.id, None)
    if (call.state, call.executor) != ("approved", "harness"):
        return call, None
    body = {} if content is None else {"content_digests": _digests(content)}
    yield from session.flush_outbox()
    try:
        # Always under a random key, so that of all who claim the call only one is answered yes.
        answer = yield from session.post(route("calls", call.id, "claim"), body)
    except ApiError as error:
        if error.status != 409:
            raise
        return (yield from fetch(session, call.id))[0], None
    call = read_call(answer.body)
    return call, call.arguments if _is_lease(call) else None


def cancel(session: Session, call_id: str) -> Steps[Call]:
    return read_call((yield from session.post(route("calls", call_id, "cancel"))).body)


def report(session: Session, call_id: str, result: Report) -> Steps[str | None]:
    """Report a result and return its source's id. The effect is done, so a failure only defers.

    Raises `RunPaused`, naming the call as one that ran, if a quarantine keeps the output back.
    """
    try:
        answer = yield from session.deliver(result)
        source, paused = str(answer["source"]), answer["run_state"] == "paused"
    except (Unavailable, ApiError) as error:
        logger.warning("Could not report to %s: %s", result.path, error)
        return None
    overflows = bool(result.overflow and answer.body.get("tainted"))
    if not (paused or overflows):
        return source
    call = None
    with suppress(NotRun):
        call, _ = yield from fetch(session, call_id)
        if overflows:  # as content of the run, so that a quarantine of any one of them finds it
            more = reports.content(call.run, "retrieval", result.overflow)
            session.owed.update((each.key, each) for each in more)
            yield from session.flush_outbox()
            call, _ = yield from fetch(session, call_id)
    # A run stays paused after its quarantine is released, but its output is then fit to use.
    if call.withheld if call else paused:
        raise outcomes.paused(call, [call] if call else [])
    return source


def _is_lease(call: Call) -> bool:
    return (call.state, call.executor) == ("dispatched", "harness") and call.arguments is not None


def _proposal(request: Request) -> Json:
    return {
        "tool": request.tool,
        "arguments": arguments_of(request),
        "content": dict(request.content),
        "support": list(dict.fromkeys([*request.support, *relied_on.get()])),
    }


def _digests(content: Mapping[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in content.items()}
