"""The single steps of a call: decide, fetch, take the lease, report.

A lease is the permission to run a call. The service grants it once, to one process.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from pratique_client import outcomes, previews
from pratique_client._transport import audiences, fitting, reports, scope, tracing
from pratique_client._transport.session import (
    INVALID_OR_TOO_LARGE,
    Report,
    Session,
    Unanswered,
    logger,
    parse,
    route,
    stable_key,
)
from pratique_client._transport.steps import Steps
from pratique_client.errors import (
    WITHHELD,
    AnswerLost,
    ApiError,
    InvalidCall,
    NotRun,
    RunPaused,
    TextWithheld,
    Unavailable,
)
from pratique_client.memory.records import RecordRef, ids_of
from pratique_client.models import Call, Json, Request, Source, id_of
from pratique_client.tools import arguments_of

CALLS_PER_BATCH = 128
ARGUMENT_BYTES = 3 * 1024 * 1024
TOO_LARGE = f"A call's arguments and content are at most {ARGUMENT_BYTES} bytes."
UNKNOWN_DECISION = "This client does not know the gate's decision, so the call is refused."

_relied_on: ContextVar[tuple[str, ...]] = ContextVar("pratique_support", default=())


@contextmanager
def relying_on(*records: RecordRef) -> Iterator[None]:
    """Make every call in the block rely on `records`: it is refused if any cannot support it."""
    token = _relied_on.set((*_relied_on.get(), *ids_of(records)))
    try:
        yield
    finally:
        _relied_on.reset(token)


def read_call(body: Any) -> Call:
    """Parse a call from an answer. A decision that this client does not know becomes a denial."""
    call = parse(Call, body)
    if call.decision not in ("allow", "review", "deny"):
        call = replace(call, decision="deny", rule="unknown_decision", reason=UNKNOWN_DECISION)
    # A withheld call keeps its state, which says whether it ran. It has no arguments to run with.
    return replace(call, state="denied") if call.decision == "deny" and not call.withheld else call


def decide(
    session: Session,
    run_id: str,
    requests: Sequence[Request],
    marks: Mapping[str, str | int] | None = None,
) -> Steps[list[Call]]:
    """Have the calls of one model turn decided together, and keep any leases that come back.

    `marks` are set with the decision. A number stands for the id of the call at that position.
    """
    if not requests:
        return []
    keys = [request.key for request in requests]
    if any(keys) and not all(keys):
        raise ValueError("Give a key to every request of a turn, or to none.")
    key = stable_key("calls", run_id, keys) if all(keys) else None
    body = {"calls": [_proposal(request) for request in requests]}
    if marks:
        body["set"] = [
            {"key": key, "call" if isinstance(value, int) else "value": value}
            for key, value in marks.items()
        ]
    yield from session.flush_outbox()
    session.require_accepted(request.tool for request in requests)
    asked_at = time.time_ns()
    try:
        answer = yield from session.post(route("runs", run_id, "calls", "batch"), body, key=key)
    except Unanswered as error:
        raise AnswerLost(outcomes.ANSWER_LOST) from error
    calls = [read_call(each) for each in answer["calls"]]
    if [call.tool for call in calls] != [request.tool for request in requests]:
        raise Unavailable("Pratique's answer is about other calls.")
    tracing.record(calls, since=asked_at)
    if (reviews := scope.reviews.get()) is not None:
        reviews.update(call.id for call in calls if call.decision == "review")
    # A replay under a random key answers this process's own retry, so the leases are ours. Under a
    # caller's key, another process may have asked first and hold the leases, so none is taken.
    if not (key and answer.replayed):
        for call in calls:
            if call.decision == "allow" and is_lease(call):
                session.leases[call.id] = call.arguments or {}
    for index, call in enumerate(calls):
        if call.state == "queued":
            with suppress(NotRun):  # the claim does not pass without the preview, and tries again
                calls[index], _ = yield from _preview(session, call)
    return calls


def decide_each(
    session: Session,
    run_id: str,
    requests: Sequence[Request],
    marks: Mapping[str, str | int] | None = None,
) -> Steps[list[Call | NotRun]]:
    """As `decide`, but a call that cannot be decided gets an error, and costs no other call.

    A turn that is too large for one request is decided in parts, each after the one before.
    """
    sizes = [len(fitting.encoded(_proposal(request))) for request in requests]
    decided: dict[int, Call | NotRun] = {}

    def decide_part(places: list[int]) -> Steps[None]:
        if len(places) <= CALLS_PER_BATCH and sum(sizes[at] for at in places) <= fitting.TEXT_BYTES:
            own = {
                key: places.index(value) if isinstance(value, int) else value
                for key, value in (marks or {}).items()
                if isinstance(value, str) or value in places
            }
            try:
                part = yield from decide(session, run_id, [requests[at] for at in places], own)
                decided.update(zip(places, part, strict=True))
                return
            except NotRun as error:
                if len(places) == 1 or not is_invalid(error):
                    decided.update(dict.fromkeys(places, error))
                    return
        yield from decide_part(places[: len(places) // 2])
        yield from decide_part(places[len(places) // 2 :])

    yield from decide_part([at for at, size in enumerate(sizes) if size <= ARGUMENT_BYTES])
    return [decided.get(at) or InvalidCall(TOO_LARGE) for at in range(len(requests))]


def is_invalid(error: NotRun) -> bool:
    """Whether the request itself is at fault, so that sending it again is useless."""
    refused = isinstance(error, ApiError) and error.status in INVALID_OR_TOO_LARGE
    return refused or isinstance(error, InvalidCall)


def poll(session: Session, call_id: str) -> Steps[tuple[Call, float | None]]:
    """Return the call, and the seconds after which the service suggests asking again."""
    answer = yield from session.get(route("calls", call_id))
    return read_call(answer.body), answer.retry_after


def fetch(session: Session, call_id: str) -> Steps[Call]:
    return (yield from poll(session, call_id))[0]


def fetch_latest(session: Session, call_id: str) -> Steps[Call]:
    return (yield from latest(session, (yield from fetch(session, call_id))))


def fetch_reachable(session: Session, call_ids: Iterable[str]) -> Steps[list[Call]]:
    """Fetch each call, leaving out any that the service does not return."""
    found = []
    for call_id in call_ids:
        with suppress(NotRun):
            found.append((yield from fetch(session, call_id)))
    return found


def latest(session: Session, call: Call) -> Steps[Call]:
    """Return the call or, if it was requested again, the newest call that replaced it."""
    while call.requested_again:
        call = yield from fetch(session, call.requested_again)
    return call


def listed(session: Session, **filters: str | None) -> Steps[list[Call]]:
    return [read_call(each) for each in (yield from session.pages("calls", "calls", **filters))]


def lease(
    session: Session, call: Call, content: Mapping[str, str] | None = None, key: str | None = None
) -> Steps[tuple[Call, Json | None]]:
    """Return the call, with its arguments if the caller now holds its lease and otherwise None.

    Whoever claims with a `key` gets the lease again with that key, until the call has a result.
    """
    if is_lease(call) and not key:
        return call, session.leases.pop(call.id, None)
    call, previewed = yield from _preview(session, call)
    if not (is_claimable(call) or (key and is_lease(call))):
        return call, None
    digests = {name: _digest(text) for name, text in (content or {}).items()} | previewed
    body = {"content_digests": digests} if content is not None or previewed else {}
    yield from session.flush_outbox()
    session.require_accepted([call.tool])
    try:
        # By default under a random key, so that only one of several claimants gets the lease.
        answer = yield from session.post(route("calls", call.id, "claim"), body, key=key)
    except ApiError as error:
        if error.status != 409:
            raise
        return (yield from fetch(session, call.id)), None
    call = read_call(answer.body)
    return call, call.arguments if is_lease(call) else None


def _preview(session: Session, call: Call) -> Steps[tuple[Call, dict[str, str]]]:
    """Run any preview that the call asks for. Return the call, and the digest to claim it with."""
    if not (preview := call.preview):
        return call, {}
    version, found = call.version, (yield from previews.read(session, call, preview))
    if found["outcome"] == "failed" or not preview["shown"]:
        body = {"version": version, **found}
        call = read_call((yield from session.post(route("calls", call.id, "preview"), body)).body)
    if call.preview and call.version != version:  # edited meanwhile
        return (yield from _preview(session, call))
    return call, {"preview": _digest(found["text"]) if "text" in found else found["outcome"]}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def release(session: Session, call: Call, reason: str) -> bool:
    """Give up the call's lease by reporting a failure, and return whether this process held one.

    An unused lease would lapse into `unknown`, which a person would have to look into.
    """
    if held := session.leases.pop(call.id, None) is not None:
        session.defer(reports.failure(call.id, reason))
    return held


def cancel(session: Session, call_id: str) -> Steps[Call]:
    return read_call((yield from session.post(route("calls", call_id, "cancel"))).body)


def report(session: Session, call: Call | str, result: Report) -> Steps[str | None]:
    """Report a result and return its source's id, or None if the service did not take it.

    A failure to report is only logged, as the tool has already run. If a quarantine withholds the
    output, this raises `RunPaused` and lists the call as having run. It raises `TextWithheld` if
    the run's user may not learn the result, or if it states an audience that nobody has checked.
    """
    sent, answer, source = result, {}, None
    if isinstance(call, Call) and call.withhold is None and audiences.stated_in(result.body):
        # An older service would keep the text, and show it to whoever asks about the call.
        logger.warning("Pratique is too old to check the audience of %s's result.", call.tool)
        sent = reports.without_text(result, WITHHELD)
    keys, marked = session.result_marks.pop(id_of(call), ([], None))
    try:
        body = {**sent.body, "marks": keys} if keys else sent.body
        taken = yield from session.deliver(replace(sent, body=body))
        if marked and taken.body.get("marked"):
            marked()
        source, paused, answer = str(taken["source"]), taken["run_state"] == "paused", taken.body
    except (Unavailable, ApiError) as error:
        logger.warning("Could not report to %s: %s", result.path, error)
        paused = False
    withhold = sent is not result or audiences.withholds(result.body, answer)
    overflow = result.overflow if answer.get("tainted") and not withhold else ()
    if paused or overflow:
        yield from _check_quarantine(session, id_of(call), overflow, paused=paused)
    if withhold:
        raise TextWithheld()
    return source


def _check_quarantine(
    session: Session, call_id: str, overflow: Sequence[Source], *, paused: bool
) -> Steps[None]:
    """Record a result's extra sources, and raise `RunPaused` if a quarantine covers the result."""
    call = None
    with suppress(NotRun):
        call = yield from fetch(session, call_id)
        if overflow:  # so that quarantining any of them finds the run
            session.defer(*reports.content(call.run, "retrieval", overflow))
            yield from session.flush_outbox()
            call = yield from fetch(session, call_id)
    # A run stays paused after its quarantine is released, but the output is then safe to use.
    if call.withheld if call else paused:
        raise RunPaused(call=call, ran=[call] if call else [])


def is_claimable(call: Call) -> bool:
    """Whether the call is approved, and waits for a harness to claim and run it."""
    return (call.state, call.executor) == ("approved", "harness")


def is_lease(call: Call) -> bool:
    return (call.state, call.executor) == ("dispatched", "harness") and call.arguments is not None


def _proposal(request: Request) -> Json:
    return {
        "tool": request.tool,
        "arguments": arguments_of(request),
        "content": dict(request.content),
        "support": list(dict.fromkeys([*request.support, *_relied_on.get()])),
        **({"fill_defaults": True} if request.fill_defaults else {}),
    }
