"""Flagging the calls whose run had read a source with a finding."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.models import Call, Exposure, Finding

_BATCH = 500


def behind(call: Call) -> QuerySet[Finding]:
    """Return the findings in the sources that the run had seen when it made the call."""
    seen = Exposure.objects.filter(run_id=call.run_id, position__lte=call.position)
    return Finding.objects.filter(source__in=seen.values("ref"))


def queued() -> QuerySet[Call]:
    return Call.objects.filter(state=Call.State.QUEUED, due_at__gt=timezone.now())


def flag_calls() -> None:
    """Flag the calls that were queued before their finding was committed."""
    seen = Exposure.objects.filter(
        Exists(Finding.objects.filter(source=OuterRef("ref"))),
        run=OuterRef("run"),
        position__lte=OuterRef("position"),
    )
    due = queued().filter(Exists(seen), flagged=False).values_list("id", flat=True)
    if ids := list(due[:_BATCH]):
        with transaction.atomic():
            free = Call.objects.select_for_update(skip_locked=True, no_key=True)
            tenants = dict(free.filter(id__in=ids, flagged=False).values_list("id", "tenant_id"))
            Call.objects.filter(id__in=tenants).update(flagged=True)
            audit.record_all(
                [audit.event(Actor.system(tenants[id]), "call.flagged", id) for id in tenants]
            )
