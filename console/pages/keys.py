"""API keys. An admin manages the tenant's; everyone else, their own."""

from datetime import datetime, timedelta

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone

from agents import access
from agents.errors import Invalid
from agents.identity import keys
from agents.identity.actors import Actor
from agents.models import Key, Role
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


class _NewKey(forms.Form):
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[(30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), (0, "Never")],
        coerce=int,
        initial=90,
    )

    def expiry(self) -> datetime | None:
        days = self.cleaned_data["days"]
        return timezone.now() + timedelta(days=days) if days else None


class AgentKey(_NewKey):
    name = forms.CharField(label="Agent", help_text="A new name makes a new agent.")
    field_order = ["name"]


class OwnKey(_NewKey):
    role = forms.ChoiceField(help_text="The key acts as you, with this one role.")
    field_order = ["role"]


class Rotation(forms.Form):
    hours = forms.TypedChoiceField(
        label="The old key stops working",
        choices=[(0, "Now"), (1, "In an hour"), (24, "In a day"), (168, "In a week")],
        coerce=int,
        initial=24,
    )


def _visible(actor: Actor) -> QuerySet[Key]:
    rows = access.in_tenant(Key, actor).select_related("agent", "member")
    return rows if actor.has(Role.ADMIN, Role.SECURITY) else rows.filter(member_id=actor.id)


@page(methods=FORM)
def listing(request: PageRequest) -> HttpResponse:
    actor, wanted = request.actor, request.POST.get("for")
    for_agent = AgentKey(request.POST if wanted == "agent" else None, auto_id="agent_%s")
    own = OwnKey(request.POST if wanted == "me" else None, auto_id="own_%s")
    roles = [role for role in Role.choices if actor.has(role[0])]
    own.fields["role"].choices = roles  # type: ignore[attr-defined]  # it is a ChoiceField
    with ProblemShown(request):
        if for_agent.is_valid():
            name, expiry = for_agent.cleaned_data["name"], for_agent.expiry()
            made = keys.create_key(actor=actor, role=Role.AGENT, name=name, expires_at=expiry)
            return _show_once(request, *made)
        if own.is_valid():
            role, expiry = own.cleaned_data["role"], own.expiry()
            return _show_once(
                request, *keys.create_own_key(actor=actor, role=role, expires_at=expiry)
            )
        if request.method == "POST":
            raise Invalid("No key was made. See the marked fields.")
    live = Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=timezone.now()))
    rows = _visible(actor).exclude(live) if "old" in request.GET else _visible(actor).filter(live)
    context = {"paged": paginate(request, rows), "for_agent": for_agent, "own": own}
    return show(request, "keys/list.html", context)


@page(methods=FORM)
def rotate(request: PageRequest, id: str) -> HttpResponse:
    key, form = access.one(_visible(request.actor), id), Rotation(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            grace = timedelta(hours=form.cleaned_data["hours"])
            return _show_once(request, *keys.rotate_key(actor=request.actor, key=key, grace=grace))
    return show(request, "keys/key.html", {"key": key, "form": form})


@page(methods=POST)
def revoke(request: PageRequest, id: str) -> HttpResponse:
    key = access.one(_visible(request.actor), id)
    keys.revoke_key(actor=request.actor, key=key)
    return done(
        request, f"Revoked {key.hint}…, a key of {key.holder.name}.", url_for(request, "keys")
    )


def _show_once(request: PageRequest, key: Key, secret: str) -> HttpResponse:
    """In the answer to the POST itself: a redirect would have to store the secret."""
    context = {
        "title": f"New {key.role} key for {key.holder.name}",
        "secret": secret,
        "use": "Send it as Authorization: Bearer KEY.",
        "back": url_for(request, "keys"),
    }
    return show(request, "parts/secret.html", context)


urlpatterns = [
    path("", listing, name="keys"),
    path("<id>/", rotate, name="key"),
    path("<id>/revoke", revoke, name="key-revoke"),
]
