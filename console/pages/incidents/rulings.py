"""What security staff decide in a case: each effect's outcome, and how the case ends."""

from django import forms
from django.http import HttpResponse

from agents.models import Call, Role
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.common.instants import PastUntil
from console.pages.common.stale import EditForm
from console.pages.incidents import case as case_page
from console.pages.incidents import fields
from console.pages.incidents.members import with_destinations
from memory.evidence.values import headline_of, receipt_of
from memory.models import Case, Reconciliation
from memory.quarantine import cases, effects, ending, impact, lifting

Outcome = Reconciliation.Outcome


class Finding(EditForm):
    outcome = forms.ChoiceField(
        label="What became of it?",
        widget=forms.RadioSelect,
        choices=[
            (Outcome.STANDS, "It happened, and stands"),
            (Outcome.COMPENSATED, "It happened, and has been put right"),
            (Outcome.NEVER_HAPPENED, "It never happened"),
        ],
    )
    evidence = fields.Explanation("Such as the mail server's log line, or the refund's number")


class Confirmation(fields.Grounds):
    evidence = fields.Explanation("Optional", required=False)


class Lifting(fields.Grounds):
    until = PastUntil(
        label="Poisoned until",
        help_text="When the page last served the poison, in UTC. Later fetches count as safe.",
    )
    field_order = ("until",)


@page(Role.SECURITY, methods=FORM)
def effect(request: PageRequest, id: str, call_id: str) -> HttpResponse:
    case, asking = case_page.find(request, id), "ask" in request.POST
    call = effects.effect(case, call_id)
    findings = Reconciliation.objects.filter(call=call).order_by("-id")

    def latest() -> dict[str, str]:
        found = findings.first()
        return {"Finding": f"{found.get_outcome_display()}, by {found.by}" if found else ""}

    form = Finding(request, latest)
    form.empty_permitted = asking  # "Ask the owning system" needs no field filled in
    with ProblemShown(request):
        if asking:
            found = effects.reconcile_by_asking(actor=request.actor, case=case, call_id=call.id)
            if found.outcome == Outcome.NEVER_HAPPENED:
                return _reconciled(request, case, found.evidence)
            to_do = " Put it right or let it stand, and record which." if found.asked else ""
            return done(request, f"The owning system says that it happened.{to_do}", request.path)
        if form.is_valid():
            with form.saving("findings"):
                effects.reconcile(
                    actor=request.actor, case=case, call_id=call.id, **form.cleaned_data
                )
            return _reconciled(request, case, "Recorded.")
    context = {
        "case": case,
        "tab": "calls",
        "call": call,
        "headline": headline_of(call),
        "receipt": receipt_of(call),
        "destinations": with_destinations(case, [call])[0][1],
        "form": form,
        "can_ask": call.executor == "webhook" and "idempotency_key" in call.receipt,
        "findings": findings[: case_page.LISTED],
    }
    return show(request, "incidents/effect.html", context)


@page(Role.SECURITY, methods=FORM)
def release(request: PageRequest, id: str) -> HttpResponse:
    case, form = case_page.find(request, id), fields.Grounds(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            case = ending.release(actor=request.actor, case=case, **form.cleaned_data)
            waits = "Your request is recorded. The quarantine stays until a second person agrees."
            message = waits if case.state == Case.State.OPEN else "Released."
            return done(request, message, "case", id)
    context = {
        "case": case,
        "form": form,
        "two_people": case.second_person or cases.second_person_required(case.tenant_id),
        "asked": case_page.release_request(case),
        "overlapping": case_page.overlapping(case, case.covers.all()),
        "held": impact.calls(case).filter(state=Call.State.HELD).count(),
        "counts": impact.progress(case),
    }
    return show(request, "incidents/release.html", context)


@page(Role.SECURITY, methods=FORM)
def confirm(request: PageRequest, id: str) -> HttpResponse:
    case, form = case_page.find(request, id), Confirmation(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            ending.confirm(actor=request.actor, case=case, **form.cleaned_data)
            return done(request, "Confirmed as poison.", "case", id)
    return show(request, "incidents/confirm.html", {"case": case, "form": form})


@page(Role.SECURITY, methods=FORM)
def lift(request: PageRequest, id: str) -> HttpResponse:
    case, form = case_page.find(request, id), Lifting(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            lifted = lifting.lift(actor=request.actor, case=case, **form.cleaned_data)
            waits = "Your request is recorded. Nothing changes until a second person agrees."
            allowed = "The address can be fetched again, unless it still serves the poison."
            return done(request, allowed if lifted else waits, "case", id)
    context = {
        "case": case,
        "form": form,
        "asked": lifting.request(case),
        "texts": case_page.latest_texts(request, case),
    }
    return show(request, "incidents/lift.html", context)


def _reconciled(request: PageRequest, case: Case, message: str) -> HttpResponse:
    return done(request, message, "case-group", case.id, "unreconciled")
