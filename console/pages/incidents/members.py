"""The lists of a case's sources, records, runs, snapshots and calls, and revalidating records."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse

from agents.models import Call, Role, Run
from agents.tools import registry
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.paging import paginate
from console.pages.common.stale import EditForm
from console.pages.incidents import case as case_page
from console.pages.incidents.fields import Grounds
from console.pages.memory import status
from memory.evidence.values import Value, destinations, values_of
from memory.models import Case, Record
from memory.quarantine import cases, graph, impact, revalidation

CALL_GROUPS = {
    "unreconciled": (
        "To reconcile",
        "High-risk calls that were started. Record what became of each.",
    ),
    "proposed": ("Proposed", "Calls requested after their run saw quarantined text. None ran."),
    "dispatched": ("Dispatched", "Calls that were started, and are still running or have failed."),
    "confirmed": ("Confirmed", "Calls that took effect, according to a receipt or a finding."),
    "unknown": ("Unknown", "Calls that were started, and got no clear answer."),
}
_RELATED = {
    "sources": ("run__agent", "run__user"),
    "exposed": ("agent", "user"),
    "snapshots": ("run__agent", "run__user"),
}


@page(Role.SECURITY, methods=FORM)
def group(request: PageRequest, id: str, group: str) -> HttpResponse:
    case, form = case_page.find(request, id), Grounds(request.POST or None)
    rows, part = _members(request, case, group), request.GET.get("part")
    if form.is_valid():
        with ProblemShown(request):
            return _revalidate(request, case, form)
    context: dict[str, Any] = {"case": case, "group": group, "part": part, "total": rows.count()}
    if group in _RELATED:
        paged = paginate(request, rows.select_related(*_RELATED[group]))
        context |= {"paged": paged, "tab": group}
        if group == "exposed":
            again = Run.objects.filter(rebuilds__in=[run.id for run in paged.rows])
            rebuilt = dict(again.values_list("rebuilds", "id"))
            context["rows"] = [(run, rebuilt.get(run.id)) for run in paged.rows]
    elif group in CALL_GROUPS:
        paged = paginate(request, rows.select_related("run__agent", "run__user").defer("content"))
        context |= {"paged": paged, "tab": "calls", "rows": with_destinations(case, paged.rows)}
        context |= {"stages": CALL_GROUPS, "meaning": CALL_GROUPS[group][1]}
    else:
        context |= _records(request, case, rows) | {"form": form}
    return show(request, f"incidents/members/{context['tab']}.html", context)


def with_destinations(case: Case, calls: Sequence[Call]) -> list[tuple[Call, list[Value]]]:
    tools = registry.look_up(case.tenant_id, (call.tool for call in calls))
    labelled = ((call, tools[call.tool].label) for call in calls)
    return [(call, destinations(values_of(call.arguments, of), of)) for call, of in labelled]


def _members(request: PageRequest, case: Case, group: str) -> QuerySet[Any]:
    match group:
        case "unreconciled":
            return case_page.to_account_for(case)
        case "rebuilt":
            return impact.rebuilt(case.covers.all())
        case "returnable":
            return impact.records(case).filter(id__in=revalidation.candidates(case).values("ref"))
    return graph.members(case, group, request.GET.get("part"))


def _records(request: PageRequest, case: Case, rows: QuerySet[Record]) -> dict[str, Any]:
    paged = paginate(request, rows.select_related("namespace__user"))
    may = case.state != Case.State.RELEASED and cases.propagated(case)
    return {
        "tab": "records",
        "paged": paged,
        "rows": status.rows(request.actor, paged.rows),
        "may_revalidate": may,
        "returnable": revalidation.candidates(case).count() if may else 0,
        "ticked": request.POST.getlist("records"),
    }


def _revalidate(request: PageRequest, case: Case, form: Grounds) -> HttpResponse:
    records = None if "all" in request.POST else request.POST.getlist("records")
    with transaction.atomic():
        cases.lock(case)
        with _all_as_counted(request, case) if records is None else nullcontext():
            count = revalidation.revalidate(
                actor=request.actor, case=case, records=records, **form.cleaned_data
            )
    message = f"Revalidated {count:,}. Memories that another case covers stay out of use."
    return done(request, message, request.get_full_path())


def _all_as_counted(request: PageRequest, case: Case) -> AbstractContextManager[None]:
    """Refuse to revalidate all records if their number is not the one that the button showed."""
    return EditForm(request, lambda: {"Memories": revalidation.candidates(case).count()}).saving()
