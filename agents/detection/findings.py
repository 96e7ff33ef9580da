"""Flagging the calls whose run had read a source with a finding."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.models import Call, Exposure, Finding
from agents.runs.exposures import exposed, seen_by

_BATCH = 500
RECENT = 50  # exposures that are searched as a call is queued. `flag_calls` searches the rest
_HAS_FINDING = Exists(Finding.objects.filter(source=OuterRef("ref")))


def behind(call: Call) -> QuerySet[Finding]:
    """Return the findings in the sources that the run had seen when it made the call."""
    return Finding.objects.filter(source__in=seen_by(call).values("ref"))


def any_between(log: str, after: int, upto: int) -> Exists:
    """Return a condition: these entries of the log name a source with a finding."""
    seen = Exposure.objects.filter(log=log, position__gt=after, position__lte=upto)
    return Exists(seen.filter(_HAS_FINDING))


def queued() -> QuerySet[Call]:
    return Call.objects.filter(state=Call.State.QUEUED, due_at__gt=timezone.now())


def flag_calls() -> None:
    """Flag the queued calls whose finding came later, or is not among their RECENT exposures."""
    unflagged = queued().filter(flagged=False)
    behind_them = exposed(Call, seen_by(unflagged).filter(_HAS_FINDING))
    due = (unflagged & behind_them).values_list("id", flat=True)
    if ids := list(due[:_BATCH]):
        with transaction.atomic():
            free = Call.objects.select_for_update(skip_locked=True, no_key=True)
            tenants = dict(free.filter(id__in=ids, flagged=False).values_list("id", "tenant_id"))
            Call.objects.filter(id__in=tenants).update(flagged=True)
            audit.record_all(
                [audit.event(Actor.system(tenants[id]), "call.flagged", id) for id in tenants]
            )
