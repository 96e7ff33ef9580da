"""Held records and disputes, as tabs of the review queue. The oldest come first."""

from django.http import HttpResponse

from agents import access
from agents.errors import Conflict, Invalid
from agents.models import Role
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import posted_reason
from console.pages.common.paging import paginate
from console.pages.memory import status
from console.pages.queue.inbox import tabs
from memory import waiting
from memory.models import Dispute, Record
from memory.records import deciding


@page()
def held(request: PageRequest, procedures: bool) -> HttpResponse:
    found = (waiting.procedures if procedures else waiting.writes)(request.actor)
    paged = paginate(request, found.select_related("namespace__user", "run__agent", "author"), "id")
    rows = status.rows(request.actor, paged.rows)
    context = {"tabs": tabs(request), "paged": paged, "rows": rows, "procedures": procedures}
    return show(request, "memory/held.html", context)


@page()
def disputes(request: PageRequest) -> HttpResponse:
    found = deciding.open_disputes(request.actor).select_related("namespace__user")
    paged = paginate(request, found, "id")
    parties = _parties(request, paged.rows)
    rows = [
        (each, [row for row in parties if row.record.dispute_id == each.id]) for each in paged.rows
    ]
    context = {"tabs": tabs(request), "paged": paged, "rows": rows}
    return show(request, "memory/disputes.html", context)


@page(methods=FORM)
def dispute(request: PageRequest, id: str) -> HttpResponse:
    found = access.in_tenant(Dispute, request.actor).select_related("namespace__user")
    dispute = access.one(found, id)
    if request.method == "POST":
        with ProblemShown(request):
            return _settle(request, dispute)
    rows = _parties(request, [dispute])
    context = {
        "dispute": dispute,
        "rows": rows,
        "may_settle": request.actor.has(Role.REVIEWER) and not dispute.settled_at,
        "is_users": any(row.record.kind == Record.Kind.PREFERENCE for row in rows),
    }
    return show(request, "memory/dispute.html", context)


def _settle(request: PageRequest, dispute: Dispute) -> HttpResponse:
    request.actor.require(Role.REVIEWER)
    if not (keep := request.POST.get("keep", "")):
        raise Invalid("Choose the record to keep.")
    if request.POST.get("parties") != str(len(dispute.parties)):
        raise Conflict("Another record has joined the dispute. Read it, and choose again.")
    evidence = posted_reason(request, "evidence")
    deciding.settle(actor=request.actor, dispute=dispute, keep=keep, evidence=evidence)
    return done(request, "Settled the dispute.", "disputes")


def _parties(request: PageRequest, disputes: list[Dispute]) -> list[status.Row]:
    ids = [id for dispute in disputes for id in dispute.parties]
    records = access.in_tenant(Record, request.actor).filter(id__in=ids).order_by("id")
    return status.rows(request.actor, list(records))
