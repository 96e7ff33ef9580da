"""Groups of reviewers, and the tools whose calls go to them."""

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import path

from agents import access
from agents.actors import Actor
from agents.calls import groups, review, routing
from agents.errors import Invalid
from agents.models import Member, ReviewGroup, Role
from agents.tools import registry
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import set_choices
from console.pages.common.stale import TENANT, EditForm

ALL_REVIEWERS = "all"
_LOCKS = (TENANT, "groups", "members")


class GroupForm(EditForm):
    name = forms.CharField()
    members = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple, required=False)
    tools = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Only this group decides calls to these tools, including those already waiting.",
    )


def chosen_group(actor: Actor, choice: str) -> ReviewGroup | None:
    """Return the chosen group, or None for all reviewers. An empty choice is an error."""
    if not choice:
        raise Invalid("Choose a group, or all reviewers.")
    return None if choice == ALL_REVIEWERS else access.one(groups.groups(actor), choice)


@page(Role.ADMIN, Role.SECURITY)
def listing(request: PageRequest) -> HttpResponse:
    sizes, queue = routing.reviewers_by_group(request.tenant.id), review.queue(request.actor)
    waiting = dict(queue.order_by().values_list("group").annotate(n=Count("*")))
    stranded = set(routing.stranded(queue, request.tenant.id).values_list("group", flat=True))
    rows = [
        (group, sizes.get(group.id), waiting.get(group.id, 0), group.id in stranded)
        for group in groups.groups(request.actor).prefetch_related("seats__member", "routes")
    ]
    return show(request, "people/groups.html", {"rows": rows})


@page(Role.ADMIN, methods=FORM)
def edit(request: PageRequest, id: str = "") -> HttpResponse:
    group = access.one(groups.groups(request.actor), id) if id else None
    form = _form(request, group)
    if form.is_valid():
        with ProblemShown(request), form.saving(*_LOCKS):
            saved = groups.save_group(actor=request.actor, group=group, **form.cleaned_data)
            return done(request, f"Saved {saved.name}.", "groups")
    others = groups.groups(request.actor).exclude(id=id)
    return show(request, "people/group.html", {"form": form, "group": group, "groups": others})


@page(Role.ADMIN, methods=POST)
def delete(request: PageRequest, id: str) -> HttpResponse:
    group = access.one(groups.groups(request.actor), id)
    successor = chosen_group(request.actor, request.POST.get("group", ""))
    with _form(request, group).saving(*_LOCKS):
        moved = groups.delete_group(actor=request.actor, group=group, successor=successor)
    destination = successor.name if successor else "all reviewers"
    calls = f"{moved} waiting call{pluralize(moved)}"
    message = f"Deleted {group.name}. Its tools and {calls} went to {destination}."
    return done(request, message, "groups")


def _form(request: PageRequest, group: ReviewGroup | None) -> GroupForm:
    def stored() -> dict[str, object]:
        if group is None:
            return {}
        return {
            "name": access.one(groups.groups(request.actor), group.id).name,
            "members": list(group.seats.values_list("member", flat=True)),
            "tools": list(group.routes.values_list("tool", flat=True)),
        }

    form = GroupForm(request, stored)
    routed = form.initial.get("tools", [])
    tools = {*registry.tools_of(request.tenant.id).values_list("name", flat=True), *routed}
    people = access.in_tenant(Member, request.actor).order_by("name")
    form.names = {each.id: each.name for each in people}
    reviewers = [(each.id, each.name) for each in people if Role.REVIEWER in each.roles]
    set_choices(form, members=reviewers, tools=[(name, name) for name in sorted(tools)])
    return form


urlpatterns = [
    path("", listing, name="groups"),
    path("new/", edit, name="group-new"),
    path("<id>/", edit, name="group"),
    path("<id>/delete", delete, name="group-delete"),
]
