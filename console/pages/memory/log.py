"""The admission log: every proposal's decision, and the rule that made it."""

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse

from agents import access
from agents.models import AuditEvent
from console.pages.common import fields
from console.pages.common.base import PageRequest, page, show
from console.pages.common.paging import paginate
from console.pages.memory import status
from memory.models import Record
from memory.rules.verdicts import REASONS

DECISIONS = ("admitted", "repaired", "held", "refused")


class Filters(forms.Form):
    decision = fields.choice((each, each.capitalize()) for each in DECISIONS)
    kind = fields.choice(Record.Kind.choices)
    rule = fields.text("Such as quotation")
    proposer = fields.text("Exact name")
    run = fields.text("An id")

    def apply(self, rows: QuerySet[AuditEvent]) -> QuerySet[AuditEvent]:
        if not self.is_valid():
            return rows.none()
        wanted = self.cleaned_data
        decisions = [wanted["decision"]] if wanted["decision"] else DECISIONS
        conditions = [
            Q(detail__contains=f'"{name}": "{wanted[name]}"')
            for name in ("kind", "rule", "run")
            if wanted[name]
        ]
        conditions += [Q(actor_name__iexact=wanted["proposer"])] if wanted["proposer"] else []
        return rows.filter(*conditions, action__in=[f"memory.{each}" for each in decisions])


@page()
def admissions(request: PageRequest) -> HttpResponse:
    form = Filters(request.GET)
    paged = paginate(request, form.apply(access.in_tenant(AuditEvent, request.actor)))
    ids = [event.subject for event in paged.rows]
    records = list(access.in_tenant(Record, request.actor).filter(id__in=ids))
    stored = {r.record.id: r for r in status.rows(request.actor, records)}
    rows = [
        {
            "event": event,
            "decision": event.action.removeprefix("memory."),
            "reason": REASONS.get(event.detail.get("rule"), ""),
            "stored": stored.get(event.subject),
        }
        for event in paged.rows
    ]
    return show(request, "memory/log.html", {"form": form, "paged": paged, "rows": rows})
