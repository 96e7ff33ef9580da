"""Reporting what a chat's model reads, and what became of its calls."""

from contextlib import suppress

from pratique_client import calls
from pratique_client._transport import reports
from pratique_client._transport.session import Report, route
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks
from pratique_client.errors import ApiError, OutcomeUnknown
from pratique_client.hook.chat import Chat
from pratique_client.hook.deciding import asked, fitted, running, shown
from pratique_client.hook.events import PASS, Event, ToolUse, Verdict
from pratique_client.hook.user import User
from pratique_client.models import Output, Source

REFUSED = "The host, or its user, did not let the call run."
NO_RESULT = "The turn ended with no result for this call, as it does when the host refuses one."
OVERRULED = (
    "The call ran on the user's answer, but Pratique had changed or refused it meanwhile. "
    "Tell whoever reviews its calls."
)


def prompt(chat: Chat) -> Steps[Verdict]:
    event = chat.event
    yield from tidy(chat)
    author = "outsider" if event.relayed or event.agent else "user"
    yield from chat.record(reports.message(chat.run, Source(event.text), (), author=author))
    return PASS


def result(chat: Chat, user: User) -> Steps[Verdict]:
    event, use, verdict = chat.event, fitted(chat.event.use), PASS
    found = yield from chat.open([running(use), asked(use.id)])
    call_id, version = found.get(running(use)), found.get(asked(use.id))
    if call_id and version and not (yield from _confirm(chat, user, call_id, int(version))):
        call_id, verdict = None, Verdict("block", OVERRULED)
    if not (call_id and (yield from calls.report(chat.session, call_id, _ending(call_id, event)))):
        # No call takes it, as with the gateway's tools. A quarantine must still find this chat.
        source = Source(event.text, f"pratique:tool/{use.tool}")
        yield from chat.record(*reports.content(chat.run, "retrieval", [source]))
    return verdict


def tidy(chat: Chat) -> Steps[Verdict]:
    """Close the calls that the host did not run, and the run of a sub-agent that has stopped."""
    session, event = chat.session, chat.event
    keys = [running(ToolUse("", {}, id)) for id in event.refused]
    found = yield from chat.open([*keys, chat.child_mark])
    for key in found.keys() & keys:
        call = yield from calls.fetch(session, found[key])
        if call.state == "queued":
            yield from calls.cancel(session, call.id)
        elif call.state in ("dispatched", "unknown") and not (call.result or call.withheld):
            yield from session.deliver(reports.failure(call.id, REFUSED))
        yield from chat.mark({key: ""})
    run = found.get(chat.child_mark) if event.agent else chat.run
    if run and event.hides_refusals and event.kind != "start":
        # A call that needed an approval is left to lapse, as it matters whether that one ran.
        for call in (yield from calls.listed(session, run=run, state="dispatched")):
            if call.rule == "low_risk" and call.executor == "harness":
                yield from session.deliver(reports.failure(call.id, NO_RESULT))
    if event.kind == "stop" and chat.child_mark in found:
        yield from chat.end(found[chat.child_mark])
    return PASS


def _confirm(chat: Chat, user: User, call_id: str, version: int) -> Steps[bool]:
    """Approve and claim a call that the host asked about, and return whether that succeeded.

    A host tells a hook of its user's yes only by running the call, so this cannot come sooner.
    """
    with suppress(ApiError):  # a reviewer was quicker
        user.approve(call_id, version)
    call = yield from calls.fetch(chat.session, call_id)
    if call.started:  # this result was sent before
        return True
    if call.version != version:
        return False
    # The call has by now changed what its preview showed, so that is not read again.
    digest = (yield from marks.find(chat.session, chat.run, [shown(call_id)])).get(shown(call_id))
    body = {"content_digests": {"preview": digest}} if digest else {}
    with suppress(ApiError):
        answer = yield from chat.session.post(route("calls", call_id, "claim"), body)
        return calls.is_lease(calls.read_call(answer.body))
    return False


def _ending(call_id: str, event: Event) -> Report:
    if not event.failed:
        return reports.success(call_id, Output(event.text, sources=event.found))
    return reports.failure(call_id, OutcomeUnknown(event.text) if event.interrupted else event.text)
