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
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.once import show_secret
from console.pages.common.paging import paginate
from console.pages.common.stale import EditForm

ROLES = [
    (Role.REVIEWER, "Reviewer: approves, edits and rejects calls"),
    (Role.ADMIN, "Admin: labels tools, and manages keys and people"),
    (Role.SECURITY, "Security: quarantines, and stops runs and agents"),
]


class Roles(EditForm):
    roles = forms.MultipleChoiceField(
        choices=ROLES,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Taking a role away revokes its keys for good. A person with no role loses "
        "access, and their history stays.",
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
    form = Roles(request, lambda: {"roles": _find(request, id).roles})
    if form.is_valid():
        with ProblemShown(request), form.saving("members"):
            member = _find(request, id)
            members.set_roles(actor=request.actor, member=member, **form.cleaned_data)
            return done(request, f"Saved the roles of {member.name}.", "people")
    return show(request, "people/person.html", {"member": _find(request, id), "form": form})


@page(Role.ADMIN, methods=POST)
def invite_again(request: PageRequest, id: str) -> HttpResponse:
    """Make a new invitation link, unless a colleague has just made one, which this would void."""
    form = EditForm(request, lambda: {"Expires": _find(request, id).invitation_expires_at})
    with form.saving("members"):
        return _invite(request, _find(request, id))


def _find(request: PageRequest, id: str) -> Member:
    return access.one(access.in_tenant(Member, request.actor), id)


def _invite(request: PageRequest, member: Member) -> HttpResponse:
    link = f"{settings.PUBLIC_URL}/join/{members.invite(actor=request.actor, member=member)}"
    use = f"Send it to them. It works once, within {members.INVITATION_LIFE.days} days."
    return show_secret(request, f"Invitation for {member.name}", link, use=use, back="people")


urlpatterns = [
    path("", listing, name="people"),
    path("<id>/", person, name="person"),
    path("<id>/invite", invite_again, name="person-invite"),
]
