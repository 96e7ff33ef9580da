"""A tenant's people: their roles, and invitations."""

from django import forms
from django.conf import settings
from django.db import transaction
from django.http import HttpResponse
from django.urls import path

from agents import access
from agents.errors import Invalid
from agents.identity import members
from agents.models import Member, Role
from console.pages.base import (
    FORM,
    POST,
    PageRequest,
    ProblemShown,
    done,
    page,
    paginate,
    show,
    url_for,
)
from console.pages.once import only_once

ROLES = [
    (Role.REVIEWER, "Reviewer: approves, edits and rejects calls"),
    (Role.ADMIN, "Admin: labels tools, and manages keys and people"),
    (Role.SECURITY, "Security: quarantines, and stops runs and agents"),
]


class Roles(forms.Form):
    roles = forms.MultipleChoiceField(
        choices=ROLES,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="With no role, their login and keys can do nothing here. Their history stays.",
    )


class Invitation(forms.Form):
    name = forms.CharField(help_text="As reviews and the audit log will show it.")
    roles = forms.MultipleChoiceField(choices=ROLES, widget=forms.CheckboxSelectMultiple)


@page(Role.ADMIN, Role.SECURITY, methods=FORM)
def listing(request: PageRequest) -> HttpResponse:
    form = Invitation(request.POST or None)
    if request.method == "POST":
        with ProblemShown(request), transaction.atomic():
            if not form.is_valid():
                raise Invalid("Nobody was invited. See the marked fields.")
            return _invite(request, members.add_member(actor=request.actor, **form.cleaned_data))
    rows = access.in_tenant(Member, request.actor).select_related("person")
    context = {"paged": paginate(request, rows, "name"), "form": form}
    return show(request, "people/list.html", context)


@page(Role.ADMIN, Role.SECURITY, methods=FORM)
def person(request: PageRequest, id: str) -> HttpResponse:
    member = access.one(access.in_tenant(Member, request.actor), id)
    posted = request.POST if request.method == "POST" else None  # no box ticked is an answer too
    form = Roles(posted, initial={"roles": member.roles})
    if form.is_valid():
        with ProblemShown(request):
            members.set_roles(actor=request.actor, member=member, **form.cleaned_data)
            return done(request, f"Saved the roles of {member.name}.", url_for(request, "people"))
    return show(request, "people/person.html", {"member": member, "form": form})


@page(Role.ADMIN, methods=POST)
def invite_again(request: PageRequest, id: str) -> HttpResponse:
    return _invite(request, access.one(access.in_tenant(Member, request.actor), id))


def _invite(request: PageRequest, member: Member) -> HttpResponse:
    with only_once(request):
        token = members.invite(actor=request.actor, member=member)
    context = {
        "title": f"Invitation for {member.name}",
        "secret": f"{settings.PUBLIC_URL}/join/{token}",
        "use": f"Send it to them. It works once, within {members.INVITATION_LIFE.days} days.",
        "back": url_for(request, "people"),
    }
    return show(request, "parts/secret.html", context)


urlpatterns = [
    path("", listing, name="people"),
    path("<id>/", person, name="person"),
    path("<id>/invite", invite_again, name="person-invite"),
]
