"""A reviewer's reservation of a queued call. It saves double work, and grants nothing.

Not to be confused with a harness's claim, which is the lease to execute an approved call.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, limits, states
from agents.actors import Actor
from agents.calls import locking, routing
from agents.errors import Conflict
from agents.models import Call, Reservation, Role


def live() -> QuerySet[Reservation]:
    """Return the reservations that have not expired. No worker has to remove the others."""
    return Reservation.objects.filter(until__gt=timezone.now()).select_related("member")


def reservation_of(call: Call) -> Reservation | None:
    return live().filter(call=call, call__state=Call.State.QUEUED).first()


@transaction.atomic
def reserve(*, actor: Actor, call: Call, take_over: bool = False) -> None:
    """Reserve a queued call, or renew the actor's own reservation."""
    actor.require(Role.REVIEWER)
    call = locking.lock(call)
    if call.state != Call.State.QUEUED:
        raise states.wrong_state(call)
    routing.require_seat(actor, call)
    if not take_over:
        require_free(actor, call)
    ousted = live().filter(call=call).exclude(member_id=actor.id).first()
    until = timezone.now() + timedelta(seconds=limits.RESERVATION_SECONDS)
    Reservation.objects.update_or_create(
        call=call, defaults={"member_id": actor.id, "until": until}
    )
    audit.record(actor, "call.reserved", call.id, taken_from=ousted.member_id if ousted else None)


@transaction.atomic
def unreserve(*, actor: Actor, call: Call) -> None:
    """Give up the actor's own reservation, if there is one."""
    actor.require(Role.REVIEWER)
    if live().filter(call=locking.lock(call), member_id=actor.id).delete()[0]:
        audit.record(actor, "call.unreserved", call.id)


def require_free(actor: Actor, call: Call) -> None:
    if (held := reservation_of(call)) and held.member_id != actor.id:
        raise Conflict(
            f"{held.member.name} has reserved this call. Take it over to decide it.",
            code="reserved",
            until=held.until.isoformat(),
        )
