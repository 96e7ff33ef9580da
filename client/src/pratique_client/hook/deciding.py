"""Deciding the call that a host is about to run.

A hook cannot run a call later. So one that waits is blocked and marked, and when the model makes
the same call again, that attempt takes up the waiting call instead of proposing another.
"""

import json

from pratique_client import calls, outcomes
from pratique_client._transport.fitting import encoded
from pratique_client._transport.session import stable_key
from pratique_client._transport.steps import Steps
from pratique_client.errors import RunPaused
from pratique_client.hook.chat import UNKNOWN, Chat
from pratique_client.hook.events import PASS, ToolUse, Verdict
from pratique_client.hook.user import User
from pratique_client.models import Call, Json, Request

ARGUMENT_BYTES = 200_000  # of a call that is sent whole
FILE_TEXT_CHARS = 10_000  # of each text, in a call that is larger than that
WAITS = (
    "Pratique has not let this call run yet: it waits for approval as {call.id}. Tell the user. "
    "Once it is approved, make exactly the same call again. Do not try another way."
)
EDITED = (
    "A reviewer approved this call only with other arguments. It has not run. To run it, call the "
    "tool again with these: {arguments}"
)
FORKED = (
    "This chat is a fork, and Pratique cannot tell yet of which chat. Make the call again. "
    "If it is still refused, the user must open a new chat."
)
QUESTION = "Pratique asks you, as this chat may have read text by outsiders ({call.rule})."


def decide(chat: Chat, user: User) -> Steps[Verdict]:
    use, session = fitted(chat.event.use), chat.session
    same = sameness(use)
    call, found = None, (yield from chat.open([same]))
    if chat.origin == UNKNOWN:
        return Verdict("block", FORKED)
    if same in found:
        call = yield from calls.fetch_latest(session, found[same])
    if not call or not (call.waiting or call.state == "rejected"):
        call = yield from _propose(chat, use)
    if outcomes.is_paused(call):
        raise RunPaused()
    if calls.is_claimable(call) and call.edited and not _is_same(call, use):
        yield from chat.mark({sameness(use._replace(arguments=call.arguments or {})): call.id})
        return Verdict("block", EDITED.format(arguments=encoded(call.arguments).decode()))

    call, arguments = yield from calls.lease(session, call)
    if arguments is not None:
        used_up = {same: ""} if same in found else {}
        yield from chat.mark({running(use): call.id, **used_up})
        return PASS
    if call.state != "queued":
        if same in found and not call.waiting:  # the model has heard, and may ask afresh
            yield from chat.mark({same: ""})
        return Verdict("block", outcomes.from_call(call).text)
    # The host's prompt shows what one of its own tools would change, but no other preview.
    all_shown = not call.content_digests or use.tool.startswith(f"{chat.host}__")
    if chat.event.can_ask and all_shown and _is_same(call, use) and user.may_decide(call):
        yield from chat.mark(
            {same: call.id, running(use): call.id, asked(use.id): str(call.version)}
        )
        return Verdict("ask", QUESTION.format(call=call))
    yield from chat.mark({same: call.id})
    return Verdict("block", WAITS.format(call=call))


def sameness(use: ToolUse) -> str:
    """Return the mark of the waiting call that this one repeats."""
    ignored = [*use.remarks, *(["project"] if use.is_command else [])]
    arguments = {name: each for name, each in use.arguments.items() if name not in ignored}
    return stable_key("waiting", use.tool, json.dumps(arguments, sort_keys=True))


def running(use: ToolUse) -> str:
    """Return the mark of the call that this use's result belongs to."""
    return stable_key("running", use.id or sameness(use))


def asked(use_id: str) -> str:
    """Return the mark of the version of a call that the host's prompt put to the user."""
    return stable_key("asked", use_id)


def shown(call_id: str) -> str:
    """Return the mark of the digest of what a waiting call's preview showed."""
    return stable_key("shown", call_id)


def fitted(use: ToolUse) -> ToolUse:
    """Return the use or, if it is too large to decide, one with its file texts visibly cut."""
    if len(encoded(use.arguments)) <= ARGUMENT_BYTES:
        return use
    cut: Json = {
        name: f"{text[:FILE_TEXT_CHARS]}\n[Cut from {len(text):,} characters: {stable_key(text)}]"
        for name in use.file_texts
        if isinstance(text := use.arguments.get(name), str) and len(text) > FILE_TEXT_CHARS
    }
    return use._replace(arguments=use.arguments | cut)


def _propose(chat: Chat, use: ToolUse) -> Steps[Call]:
    session, run = chat.session, (yield from chat.acting_run())
    where = {"project": chat.project_of(use.arguments["cwd"])} if use.is_command else {}
    [call] = yield from calls.decide(session, run, [Request(use.tool, use.arguments | where)])
    if call.state != "queued":
        return call
    # Another hook process may have just queued the same call. All of them keep the oldest.
    queued = yield from calls.listed(session, run=run, tool=use.tool, state="queued")
    oldest = next((each for each in queued if _is_same(each, use)), call)
    if chat.previewer.digest:
        yield from chat.mark({shown(call.id): chat.previewer.digest})
    if oldest.id != call.id:
        yield from calls.cancel(session, call.id)
    return oldest


def _is_same(call: Call, use: ToolUse) -> bool:
    return sameness(use._replace(arguments=call.arguments or {})) == sameness(use)
