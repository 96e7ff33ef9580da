"""Erasure, and the tenant's policies for retention and release."""

from typing import Any

from django import forms
from django.http import HttpResponse

from agents import access, limits
from agents.models import EndUser, Role
from agents.runs.exposures import seen_by
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show, url_for
from console.pages.common.links import link_to
from console.pages.common.stale import EditForm
from console.pages.incidents import fields
from memory.eligibility.quarantines import binding_covers
from memory.erasure import erasing, retention
from memory.models import Case, Erasure
from memory.quarantine import cases


class Subject(forms.Form):
    kind = forms.ChoiceField(
        label="Erase", choices=[("user", "A user"), ("record", "A record"), ("source", "A source")]
    )
    value = forms.CharField(label="Name or id", max_length=limits.USER_CHARS, strip=False)


class Confirmation(forms.Form):
    reason = fields.Explanation("Such as a ticket number. The audit log keeps only a digest of it.")
    understood = forms.BooleanField(label="I understand that this cannot be undone")


def _days(label: str, help_text: str) -> forms.IntegerField:
    return forms.IntegerField(
        label=label,
        help_text=help_text,
        required=False,
        min_value=1,
        max_value=limits.RETENTION_DAYS,
        widget=forms.NumberInput({"placeholder": "For ever"}),
    )


class Periods(EditForm):
    run_days = _days("Days to keep the text of runs", "Sources, calls, tasks and snapshots.")
    record_days = _days(
        "Days to keep memory records",
        "Counted from when each was last stated. Current preferences and procedures are kept.",
    )
    history_days = _days(
        "Days to keep history",
        "A conversation that is idle for longer can no longer be continued or traced, unless a "
        "memory, a store or a case depends on it.",
    )


class ReleaseRule(EditForm):
    required = forms.BooleanField(label="Every release takes two people", required=False)


@page(Role.SECURITY, methods=FORM)
def erase(request: PageRequest) -> HttpResponse:
    """Preview an erasure, or carry it out. Both read the subject from the same query string."""
    subject, form = Subject(request.GET or None), Confirmation(request.POST or None)
    under_way = access.in_tenant(Erasure, request.actor).filter(ended_at=None).order_by("id")
    context: dict[str, Any] = {"subject": subject, "form": form, "under_way": under_way}
    if subject.is_valid():
        kind, value = subject.cleaned_data["kind"], subject.cleaned_data["value"]
        with ProblemShown(request):
            named = {kind: value if kind == "user" else value.strip()}
            target = erasing.find(request.actor, **named)
            if form.is_valid():
                erasure = erasing.erase(
                    actor=request.actor, target=target, reason=form.cleaned_data["reason"]
                )
                if not erasure.ended_at:
                    return done(request, f"The {kind} is out of use.", "erasure", erasure.id)
                return done(request, f"The {kind} is erased.", link_to(request, target.id))
            covers = binding_covers().filter(case__state=Case.State.OPEN)
            if isinstance(target, EndUser):
                covers = covers.filter(ref__in=seen_by(target.runs.all()).values("ref"))
            else:
                covers = covers.filter(ref=target.id)
            context |= {
                "kind": kind,
                "value": named[kind],
                "counts": erasing.preview(actor=request.actor, target=target),
                "cases": covers.values_list("case", flat=True).distinct(),
            }
    return show(request, "incidents/erase.html", context)


@page(Role.SECURITY)
def progress(request: PageRequest, id: str) -> HttpResponse:
    erasure = access.one(access.in_tenant(Erasure, request.actor), id)
    return show(request, "incidents/erasure.html", {"erasure": erasure})


@page(Role.ADMIN, Role.SECURITY, methods=FORM)
def policies(request: PageRequest) -> HttpResponse:
    def periods() -> dict[str, int | None]:
        kept = retention.policy(request.actor)
        return {name: getattr(kept, name) for name in ("run_days", "record_days", "history_days")}

    def rule() -> dict[str, bool]:
        return {"required": cases.second_person_required(request.tenant.id)}

    form = Periods(request, periods, saved_by=("save", "retention"))
    release = ReleaseRule(request, rule, saved_by=("save", "release"))
    if release.is_valid():
        with ProblemShown(request), release.saving("policies"):
            cases.set_second_person(actor=request.actor, **release.cleaned_data)
            return done(request, "Saved.", url_for(request, "policies"))
    if form.is_valid():
        with ProblemShown(request), form.saving("policies"):
            retention.set_policy(actor=request.actor, **form.cleaned_data)
            message = "Saved. Nothing is removed for an hour, so a mistake can still be put right."
            if not any(form.cleaned_data.values()):
                message = "Saved. All text is kept for ever."
            return done(request, message, url_for(request, "policies"))
    for field in form.fields.values():
        field.disabled = not request.actor.has(Role.SECURITY)
    release.fields["required"].disabled = not request.actor.has(Role.ADMIN)
    return show(request, "incidents/policies.html", {"form": form, "release": release})
