"""Letting a quarantined URI or origin be fetched again once its owner has fixed it."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import chunks
from agents.errors import Conflict, Invalid
from agents.models import Role
from memory.eligibility.addresses import address, watch_key
from memory.models import Case, Ruling
from memory.quarantine import cases

Action = Ruling.Action


@transaction.atomic
def lift(*, actor: Actor, case: Case, until: datetime, reason: str, evidence: str) -> bool:
    """End the case's window at `until`. All that it covers stays covered.

    What the address has served since then counts as sound, and is no longer caught anywhere.
    A page may also go back to an earlier text: see `memory.eligibility.source_copies.served_again`.
    Where it takes two people, the first one's request changes nothing and returns False.
    """
    actor.require(Role.SECURITY)
    case = cases.lock(case)
    if case.target_kind not in (Case.Target.URI, Case.Target.ORIGIN):
        raise Conflict("Only a quarantine of a URI or an origin has a window.", code="no_window")
    if case.state == Case.State.RELEASED:
        raise Conflict("The quarantine is released.", code="wrong_state", state=case.state)
    if not (case.since or until) <= until <= timezone.now():
        raise Invalid("Poisoned until: give a past time that is not before the case's window.")
    if not cases.agreed(actor, case, request(case)):
        cases.rule(actor, case, Action.LIFT_REQUESTED, reason, evidence)
        return False
    locks.exclusive(case.tenant_id)
    cases.rule(actor, case, Action.LIFTED, reason, evidence, until=until.isoformat())
    ends = min(until, case.until or until)  # a lift never widens a window
    Case.objects.filter(id=case.id).update(until=ends)
    # The first watch is the one on the address. After a restore, its key may be all that is known.
    case.watches.filter(id=case.watches.earliest("id").id).update(until=ends)
    sound = address(case.tenant_id, case.target_kind, case.target).sources
    sound = sound.filter(created_at__gt=until)
    for digests in chunks(sound.values_list("digest", flat=True).distinct()):
        keys = [watch_key(case.tenant_id, "digest", each) for each in digests]
        case.watches.filter(key__in=keys).delete()
    return True


def request(case: Case) -> Ruling | None:
    """Return the request for a lift that waits for a second person, if there is one."""
    rulings = case.rulings.filter(action__in=[Action.LIFT_REQUESTED, Action.LIFTED])
    latest = rulings.order_by("id").last()
    return latest if latest and latest.action == Action.LIFT_REQUESTED else None
