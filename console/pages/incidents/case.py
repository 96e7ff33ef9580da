"""A case's overview: its state, what it affects, and what is left for a person to do."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django_htmx.http import HttpResponseClientRefresh

from agents import access, limits
from agents.models import AuditEvent, Call, Role, Source
from agents.tools import registry
from console.pages.common.base import POST, PageRequest, page, show
from console.pages.incidents import picture
from memory.eligibility import watches
from memory.models import Case, Cover, Reconciliation, Ruling
from memory.quarantine import (
    blocked_stores,
    bounded_impact,
    cases,
    graph,
    impact,
    report,
    source_search,
)

LISTED = 50  # entries of the history, and overlapping cases
LATEST_TEXTS = 5  # of a URI

_RULINGS = {
    Ruling.Action.RELEASE_REQUESTED: "asked for a release",
    Ruling.Action.RELEASED: "released it",
    Ruling.Action.CONFIRMED: "confirmed the poison",
    Ruling.Action.REVALIDATED: "revalidated records",
    Ruling.Action.LIFT_REQUESTED: "asked to allow new fetches",
    Ruling.Action.LIFTED: "allowed new fetches",
}
_EVENTS = {
    "quarantine.propagated": "finished tracing",
    "quarantine.caught": "caught a new fetch",
    "quarantine.exported": "downloaded the report",
}


@dataclass(frozen=True)
class Moment:
    at: datetime
    by: str
    did: str
    ref: str = ""
    reason: str = ""
    evidence: str = ""
    records: int = 0


def visible(request: PageRequest) -> QuerySet[Case]:
    """Return the cases that the actor may see. A case on a source has its URI as `source_uri`."""
    named = access.in_tenant(Source, request.actor).filter(id=OuterRef("target"))
    address = named.exclude(uri__startswith="pratique:").values("uri")
    return cases.visible(request.actor).annotate(source_uri=Subquery(address))


def find(request: PageRequest, id: str) -> Case:
    return access.one(visible(request), id)


def to_account_for(case: Case) -> QuerySet[Call]:
    """Return the high-risk calls that were dispatched and that nobody has reconciled."""
    gone = impact.calls(case).filter(impact.UNRECONCILED)
    low = _low_risk(case, gone.values_list("tool", flat=True).distinct())
    # A call that needed approval counts as high-risk, even if its tool is now labelled low-risk.
    return gone.exclude(impact.ROUTINE, tool__in=low)


def release_request(case: Case) -> Ruling | None:
    return case.rulings.filter(action=Ruling.Action.RELEASE_REQUESTED).first()


def overlapping(case: Case, covers: QuerySet[Cover]) -> list[dict[str, Any]]:
    """Return the other unreleased cases that share some of `covers`, with how many they share."""
    others = Cover.objects.filter(ref__in=covers.values("ref"), revalidated=False)
    others = others.exclude(case=case).exclude(case__state=Case.State.RELEASED)
    found = others.values("case", "case__state", "case__target").annotate(shared=Count("id"))
    return [dict(row) for row in found.order_by("-shared", "case")[:LISTED]]


def latest_texts(request: PageRequest, case: Case) -> list[tuple[source_search.Revision, bool]]:
    """Return the URI's latest revisions, newest first, each with whether it still pauses a run."""
    if case.target_kind != Case.Target.URI:
        return []
    revisions = source_search.revisions(actor=request.actor, uri=case.target)
    latest = [each for each in reversed(revisions) if each.chars][:LATEST_TEXTS]
    if not case.until:
        return [(each, True) for each in latest]
    sources = Source.objects.defer("text").in_bulk([each.source for each in latest])
    return [(each, watches.still_caught(case, sources[each.source])) for each in latest]


@page()
def overview(request: PageRequest, id: str) -> HttpResponse:
    case = find(request, id)
    if not request.actor.has(Role.SECURITY):
        return show(request, "incidents/brief.html", {"case": case})
    exact = "exact" in request.GET
    reach, most = (
        (impact.whole(case), None) if exact else (bounded_impact.of(case), limits.GLANCE_ROWS)
    )
    busy, tallied = _worker_pending(case), impact.tally(reach)
    counts, routine = impact.counts(reach, tallied), tallied["routine"]
    drawing, groups = picture.draw_case(request, reach, graph.outline(reach, tallied))
    history = _history(case)
    context = {
        "case": case,
        "busy": busy,
        "counts": counts,
        "more": dict.fromkeys(reach.cut, "+"),
        "most": most,
        "out_of_use": counts["records"] - counts["revalidated"],
        "to_do": counts["unreconciled"] - sum(routine[tool] for tool in _low_risk(case, routine)),
        "went_out": sum(counts[stage] for stage in ("dispatched", "confirmed", "unknown")),
        "held": tallied["held"].total(),
        "asked": release_request(case) if case.state == Case.State.OPEN else None,
        "graph": drawing,
        "groups": groups,
        "stores": blocked_stores.of(reach.seen),
        "texts": latest_texts(request, case) if case.until else [],
        "coverage": impact.coverage(reach, most),
        "overlapping": overlapping(case, reach.covers),
        "history": history[-LISTED:],
        "earlier": len(history) > LISTED,
    }
    return show(request, "incidents/case.html", context)


@page(Role.SECURITY)
def progress(request: PageRequest, id: str) -> HttpResponse:
    """Show a worker's progress to a page that polls. Reload that page when the work is done."""
    case = find(request, id)
    if not _worker_pending(case):
        return HttpResponseClientRefresh()
    context = {"case": case, "counts": impact.progress(case)}
    return show(request, "incidents/_progress.html", context)


@page(Role.SECURITY, methods=POST)
def download(request: PageRequest, id: str) -> HttpResponse:
    case = find(request, id)
    text = json.dumps(
        report.export(actor=request.actor, case=case), cls=DjangoJSONEncoder, indent=2
    )
    name = content_disposition_header(True, f"{case.id}.json")
    return HttpResponse(text, "application/json", headers={"Content-Disposition": name})


def _low_risk(case: Case, names: Iterable[str]) -> list[str]:
    tools = registry.look_up(case.tenant_id, names)
    return [name for name, tool in tools.items() if tool.effective_label.sink_risk == "low"]


def _worker_pending(case: Case) -> bool:
    if case.state == Case.State.RELEASED:
        return False
    return case.rebuild_after is not None or not cases.propagated(case)


def _history(case: Case) -> list[Moment]:
    """Return the latest rulings, findings and audit events of a case, oldest first."""
    latest = slice(LISTED + 1)
    moments = [Moment(case.created_at, case.opened_by, "opened it", case.reported_call)]
    for ruling in case.rulings.order_by("-id")[latest]:
        did, words = _RULINGS[Ruling.Action(ruling.action)], (ruling.reason, ruling.evidence)
        moments.append(Moment(ruling.created_at, ruling.by, did, "", *words, ruling.records))
    for found in Reconciliation.objects.filter(case=case).order_by("-id")[latest]:
        did = f"reconciled an effect ({found.get_outcome_display().lower()})"
        moments.append(Moment(found.created_at, found.by, did, found.call_id, "", found.evidence))
    events = AuditEvent.objects.filter(tenant=case.tenant_id, subject=case.id, action__in=_EVENTS)
    for event in events.order_by("-id")[latest]:
        by = "Pratique" if event.actor_kind == "system" else event.actor_name
        ref = event.detail.get("source", "")
        moments.append(Moment(event.created_at, by, _EVENTS[event.action], ref))
    return sorted(moments, key=lambda moment: moment.at)
