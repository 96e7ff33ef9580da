"""The notice on a source's, run's or call's page that a quarantine reaches it."""

from typing import Any

from django import template
from django.db.models import Q

from agents.models import Call, Run, Source
from agents.runs.exposures import seen_by
from memory.eligibility.quarantines import binding_covers
from memory.models import Case

register = template.Library()

LISTED = 5


@register.inclusion_tag("incidents/_reached.html", takes_context=True)
def quarantined(context: Any, subject: Source | Run | Call) -> dict[str, Any]:
    """Render links to the quarantine cases that reach the subject, if there are any."""
    reported = Q()
    if isinstance(subject, Source):
        reach, words = Q(ref=subject.id), "This source is under quarantine."
    elif isinstance(subject, Run):
        reach = Q(ref=subject.id) | Q(ref__in=seen_by(subject).values("ref"))
        words = "A quarantine reaches this run."
    else:
        reach = Q(ref=subject.run_id) | Q(ref__in=seen_by(subject).values("ref"))
        reported, words = Q(reported_call=subject.id), "A quarantine case concerns this call."
    covering = Q(id__in=binding_covers().filter(reach).values("case"))
    cases = Case.objects.filter(covering | reported, tenant_id=subject.tenant_id).order_by("-id")
    return {"request": context["request"], "words": words, "cases": cases[:LISTED]}
