"""API keys. An admin manages the tenant's; everyone else, their own."""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.urls import path
from django.utils import timezone

from agents import access, limits
from agents.actors import Actor
from agents.errors import Invalid
from agents.identity import keys, scopes
from agents.models import Agent, Key, Role
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import set_choices
from console.pages.common.once import show_secret
from console.pages.common.paging import paginate


def _scopes(role: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label="Only for",
        choices=[
            (name, f"{name.capitalize()}: {scopes.SCOPES[name].summary}")
            for name in scopes.offered(role)
        ],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="With none ticked, the key can do all that its role allows.",
    )


class _NewKey(forms.Form):
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[(30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), (0, "Never")],
        coerce=int,
        initial=90,
    )

    def terms(self) -> dict[str, Any]:
        terms = dict(self.cleaned_data)
        days = terms.pop("days")
        return terms | {"expires_at": timezone.now() + timedelta(days=days) if days else None}


class _ProgramKey(_NewKey):
    rate_limit = forms.IntegerField(
        label="Requests a minute",
        required=False,
        min_value=1,
        max_value=limits.MAX_REQUESTS_PER_MINUTE,
        widget=forms.NumberInput({"placeholder": f"{settings.RATE_LIMIT:,}"}),
    )


class AppKey(_ProgramKey):
    name = forms.CharField(label="Application", help_text="An existing one's name, or a new one.")
    user = forms.CharField(
        label="Only for the user",
        required=False,
        empty_value=None,
        help_text="As the harness names them. If blank, the key speaks for any user.",
    )
    scopes = _scopes(Role.APP)
    field_order = ["name", "days", "user", "scopes"]


class AgentKey(_ProgramKey):
    name = forms.CharField(label="Agent", help_text="An existing agent's name, or a new one.")
    writers = forms.ChoiceField(
        label="Who writes to this agent?",
        choices=[
            (Agent.Writers.USER, "Only its own user, as with a personal assistant"),
            (Agent.Writers.OUTSIDERS, "Outsiders, as with a helpdesk or a shared inbox"),
        ],
        widget=forms.RadioSelect,
        required=False,
        help_text="If outsiders can write to it, every message counts as untrusted. Leave this "
        "blank to keep an existing agent's setting.",
    )
    scopes = _scopes(Role.AGENT)
    field_order = ["name", "days", "writers", "scopes"]

    def __init__(self, actor: Actor, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.agents = access.in_tenant(Agent, actor)

    def clean_writers(self) -> str:
        writers: str = self.cleaned_data["writers"]
        if not (writers or self.agents.filter(name=self.cleaned_data.get("name")).exists()):
            raise forms.ValidationError("Choose one for a new agent.")
        return writers


class OwnKey(_NewKey):
    role = forms.ChoiceField(help_text="The key acts as you, with this one role.")
    scopes = _scopes(Role.REVIEWER)
    field_order = ["role"]


class Rotation(forms.Form):
    hours = forms.TypedChoiceField(
        label="The old key stops working",
        choices=[(0, "Now"), (1, "In an hour"), (24, "In a day"), (168, "In a week")],
        coerce=int,
        initial=24,
    )


def _visible(actor: Actor) -> QuerySet[Key]:
    rows = access.in_tenant(Key, actor).select_related("agent", "member", "app", "user")
    return rows if actor.has(Role.ADMIN, Role.SECURITY) else rows.filter(member_id=actor.id)


@page(methods=FORM)
def listing(request: PageRequest) -> HttpResponse:
    actor, wanted = request.actor, request.POST.get("for")
    for_agent = AgentKey(actor, request.POST if wanted == "agent" else None, auto_id="agent_%s")
    for_app = AppKey(request.POST if wanted == "app" else None, auto_id="app_%s")
    own = OwnKey(request.POST if wanted == "me" else None, auto_id="own_%s")
    set_choices(own, role=[role for role in Role.choices if actor.has(role[0])])
    with ProblemShown(request):
        if for_agent.is_valid():
            made = keys.create_key(actor=actor, role=Role.AGENT, **for_agent.terms())
            return _show_once(request, *made)
        if for_app.is_valid():
            made = keys.create_key(actor=actor, role=Role.APP, **for_app.terms())
            return _show_once(request, *made)
        if own.is_valid():
            return _show_once(request, *keys.create_own_key(actor=actor, **own.terms()))
        if request.method == "POST":
            raise Invalid("No key was made. See the marked fields.")
    live = Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=timezone.now()))
    rows = _visible(actor).exclude(live) if "old" in request.GET else _visible(actor).filter(live)
    new_keys = {"for_agent": for_agent, "for_app": for_app, "own": own}
    return show(request, "keys/list.html", {"paged": paginate(request, rows), **new_keys})


@page(methods=FORM)
def rotate(request: PageRequest, id: str) -> HttpResponse:
    key, form = access.one(_visible(request.actor), id), Rotation(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            grace = timedelta(hours=form.cleaned_data["hours"])
            made = keys.rotate_key(actor=request.actor, key=key, grace=grace)
            return _show_once(request, *made)
    context = {"key": key, "form": form, "rate_limit": f"{key.rate_limit or settings.RATE_LIMIT:,}"}
    return show(request, "keys/key.html", context)


@page(methods=POST)
def revoke(request: PageRequest, id: str) -> HttpResponse:
    key = access.one(_visible(request.actor), id)
    keys.revoke_key(actor=request.actor, key=key)
    return done(request, f"Revoked {key.hint}…, a key of {key.holder.name}.", "keys")


def _show_once(request: PageRequest, key: Key, secret: str) -> HttpResponse:
    title = f"New {key.role} key for {key.holder.name}"
    use = "Send it as Authorization: Bearer KEY."
    return show_secret(request, title, secret, use=use, back="keys")


urlpatterns = [
    path("", listing, name="keys"),
    path("<id>/", rotate, name="key"),
    path("<id>/revoke", revoke, name="key-revoke"),
]
