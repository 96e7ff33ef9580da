"""Opening a case: from a preview of what it would affect, or by rejecting and reporting a call."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpResponse

from agents import access, limits
from agents.calls import review
from agents.detection import findings
from agents.models import Call, Role
from agents.runs.exposures import shown_to
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show, url_for
from console.pages.common.instants import Instant, Until
from console.pages.incidents import fields
from console.pages.memory import status
from console.pages.queue.actions import seen_version
from memory.evidence.seen_text import order_of, sources_of
from memory.evidence.values import headline_of
from memory.models import Case, Record
from memory.models.cases import BINDING
from memory.quarantine import cases
from memory.quarantine.preview import preview
from memory.quarantine.staging import staged
from memory.quarantine.targets import Kind, Target

_KINDS = [
    (Kind.URI, "All that came from one URL, and copies of it"),
    (Kind.ORIGIN, "All that came from one origin"),
    (Kind.SOURCE, "One source, and copies of its text"),
    (Kind.RECORD, "One record, and others that say the same"),
    (Kind.RUN, "All that one run wrote"),
]


class TargetForm(forms.Form):
    kind = forms.ChoiceField(label="Quarantine", choices=_KINDS)
    value = fields.address("https://vendor.example/page", required=True, label="URL, origin or id")
    since = Instant(required=False, help_text="In UTC. Only for a URL or an origin.")
    until = Until(required=False, help_text="Leave empty to cover future fetches too.")


class Reason(forms.Form):
    reason = fields.Explanation("What happened. Do not quote the poison: the report includes this.")


class Opening(Reason):
    second_person = forms.BooleanField(label="A release takes two people", required=False)


def preview_url(
    request: PageRequest,
    kind: str,
    value: str,
    since: datetime | None = None,
    until: datetime | None = None,
) -> str:
    window = {name: str(at) for name, at in {"since": since, "until": until}.items() if at}
    return f"{url_for(request, 'case-new')}?{urlencode({'kind': kind, 'value': value, **window})}"


@page(Role.SECURITY, methods=FORM)
def new(request: PageRequest) -> HttpResponse:
    """Preview a quarantine, or open its case. Both read the target from the same query string."""
    target_form, form = TargetForm(request.GET or None), Opening(request.POST or None)
    if required := cases.second_person_required(request.actor.tenant_id):
        del form.fields["second_person"]
    context: dict[str, Any] = {"target_form": target_form, "form": form, "two_people": required}
    if target_form.is_valid():
        target = Target(**target_form.cleaned_data)
        with ProblemShown(request):
            if form.is_valid():
                with staged(request.actor, target) as stage:
                    case = cases.open_case(
                        actor=request.actor, target=target, stage=stage, **form.cleaned_data
                    )
                return done(request, "Quarantined.", url_for(request, "case", case.id))
            reach = preview(actor=request.actor, target=target)
            same = cases.visible(request.actor).filter(target=reach.target, state__in=BINDING)
            context |= {
                "target": target,
                "what": dict(_KINDS)[Case.Target(target.kind)],
                "reach": reach,
                "same": same.order_by("-id")[:5],
            }
    return show(request, "incidents/new.html", context)


@page(Role.REVIEWER, methods=FORM)
def report(request: PageRequest, id: str) -> HttpResponse:
    call, form = access.one(access.calls(request.actor), id), Reason(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            case = cases.reject_and_report(
                actor=request.actor,
                call=call,
                version=seen_version(request),
                suspect=request.POST.get("suspect", ""),
                **form.cleaned_data,
            )
            message = f"Rejected {call.tool}, and opened this case for security staff."
            return done(request, message, url_for(request, "case", case.id))
    flagged = set(findings.behind(call).values_list("source_id", flat=True))
    untrusted = [each for each in sources_of(call, order_of(call)) if not each.trusted]
    context = {
        "call": call,
        "headline": headline_of(call),
        "waits": call.state in review.ACTIONS["reject"],
        "form": form,
        "sources": sorted(untrusted, key=lambda each: each.id not in flagged),
        "flagged": flagged,
        "records": _recalled(request, call),
    }
    return show(request, "incidents/report.html", context)


def _recalled(request: PageRequest, call: Call) -> list[status.Row]:
    untrusted = Record.objects.filter(id__in=shown_to(call).values("ref"), taints=True)
    records = list(untrusted.order_by("id")[: limits.EVIDENCE_SOURCES])
    return status.rows(request.actor, records)
