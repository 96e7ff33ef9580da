"""Signed links with which a user decides one call, without a login.

Nothing is stored. A token's signature covers the call's user, version and deadline, and the call
must still wait for that user. So a verdict, an edit or a return to the queue spends every link.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from agents import audit
from agents.actors import Actor
from agents.calls import review
from agents.errors import NotFound
from agents.models import Call, Key
from agents.text import storable


@transaction.atomic
def issue(*, actor: Actor, call: Call, seconds: int) -> int:
    """Record that a user is given a link, and return when it expires, in Unix time."""
    call = linkable(actor, call, call.version)
    later = timezone.now() + timedelta(seconds=seconds)
    audit.record(actor, "call.linked", call.id, version=call.version)
    return int(min(later, call.due_at or later).timestamp())


@transaction.atomic
def linkable(actor: Actor, call: Call, version: int) -> Call:
    """Return the call as it is now, if the user may approve this version of it."""
    return review.lock_for_vote(actor, call, "approve", version)


def url_of(call: Call, key: Key, expires: int) -> str:
    """Return the link. It stops working if `key`, the app's key that asked for it, is revoked."""
    return f"{settings.PUBLIC_URL}/approve?token={_token(call, key.id, expires)}"


def resolve(token: str) -> tuple[Actor, Call]:
    """Return the user and the call of a link. An altered, expired or used one is not found."""
    with suppress(ValueError, OverflowError, OSError, Call.DoesNotExist):
        call_id, key_id, expires, _ = storable(token).split(".")
        call = Call.objects.select_related("run").get(id=call_id)
        user = Actor.of_user(call.tenant_id, call.run.user_id, through="a link")
        if (
            constant_time_compare(token, _token(call, key_id, int(expires)))
            and datetime.fromtimestamp(int(expires), UTC) > timezone.now()
            and Key.objects.filter(id=key_id, revoked_at=None).exists()
            and review.still_waiting(user, call)
        ):
            return user, call
    raise NotFound("This link has expired or has been used.")


def _token(call: Call, key_id: str, expires: int) -> str:
    plain = f"{call.id}.{key_id}.{expires}"
    signed = f"{plain} {call.run.user_id} {call.version} {call.due_at and call.due_at.timestamp()}"
    signature = salted_hmac("pratique.link", signed, algorithm="sha256").hexdigest()
    return f"{plain}.{signature[:32]}"
