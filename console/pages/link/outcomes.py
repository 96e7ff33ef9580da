"""The page that follows a user's answer, also when they press its button twice.

A browser shows the reply to the second press, by which time the link is spent. So each form carries
a signed note of the call that it showed, which is good only for learning of a fresh answer.
"""

from contextlib import suppress
from datetime import timedelta

from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from agents import limits
from agents.actors import Actor
from agents.calls import grants, routing
from agents.models import Call
from agents.states import State
from console.pages.link.grants import token_for
from console.pages.link.rendering import told

_FRESH = timedelta(minutes=1)
_GOING_AHEAD = (State.APPROVED, State.DISPATCHED, State.SUCCEEDED)


def outcome(user: Actor, call: Call, shown: int, *, ticked: bool) -> HttpResponse:
    """Say what has come of the user's answer to version `shown`, with the grant's box `ticked`."""
    if call.state == State.REJECTED:
        return told("rejected")
    if call.state == State.QUEUED:
        return told("ask_again" if routing.admits(user, call) else "needs_staff")
    granted = ticked and grants.visible(user).filter(run__conversation=call.conversation).exists()
    return told(
        "approved" if call.executor == "harness" else "under_way",
        edited=call.version != shown,
        granted=granted and token_for(call),
    )


def note_of(call: Call, token: str) -> str:
    return signing.dumps([call.id, call.version], salt=_salt(token))


def repeated(request: HttpRequest, token: str) -> HttpResponse | None:
    """Return the outcome again if the user has just answered the call that this form showed."""
    with suppress(signing.BadSignature, Call.DoesNotExist):
        note = request.POST.get("shown", "")
        id, shown = signing.loads(note, salt=_salt(token), max_age=limits.LINK_SECONDS)
        call = Call.objects.select_related("run").get(id=id)
        own = {"member": None, "version": call.version, "created_at__gt": timezone.now() - _FRESH}
        if call.state == State.QUEUED:
            answered = call.version > shown and call.edits.filter(**own).exists()
        else:
            votes = call.votes.filter(approves=call.state != State.REJECTED, **own)
            answered = call.state in (State.REJECTED, *_GOING_AHEAD) and votes.exists()
        if answered:
            user = Actor.of_user(call.tenant_id, call.run.user_id, through="a link")
            return outcome(user, call, shown, ticked="grant" in request.POST)
    return None


def _salt(token: str) -> str:
    return f"pratique.shown {token!a}"
