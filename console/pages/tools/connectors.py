"""The mail servers and webhooks that the worker may use. A stored secret is never shown."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.text import capfirst

from agents import access, limits
from agents.dispatch import connectors
from agents.dispatch.options import OptionError
from agents.dispatch.status_check import try_connector
from agents.errors import Invalid, NotFound
from agents.models import AuditEvent, Connector, Role
from agents.tools import registry
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.once import show_secret
from console.pages.common.stale import EditForm


def _secret(label: str, help_text: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(
        label=label, help_text=help_text, widget=widget, required=False, strip=False
    )


class _ConnectorForm(EditForm):
    name = forms.CharField(help_text="What a tool's label calls it.")
    timeout_seconds = forms.IntegerField(label="Timeout, in seconds", initial=limits.SEND_SECONDS)


class SmtpForm(_ConnectorForm):
    sender = forms.CharField(help_text="Such as Assistant <assistant@example.com>.")
    host = forms.CharField()
    security = forms.ChoiceField(
        choices=[("starttls", "STARTTLS"), ("tls", "TLS"), ("none", "None")]
    )
    port = forms.IntegerField(help_text="Empty for the usual one.", required=False)
    username = forms.CharField(required=False)
    secret = _secret("Password", "Empty keeps the stored one, unless the server or login changes.")

    field_order = ["name", "sender", "host", "security", "port", "username", "secret"]


class WebhookForm(_ConnectorForm):
    url = forms.CharField(label="URL")
    status_url = forms.CharField(
        label="Status URL",
        help_text="Optional: where to ask what became of a call whose outcome is unknown.",
        required=False,
    )
    secret = _secret(
        "Signing secret", "Empty keeps the stored one, or makes one for a new webhook."
    )

    field_order = ["name", "url", "status_url", "secret"]


FORMS: dict[str, type[_ConnectorForm]] = {"smtp": SmtpForm, "webhook": WebhookForm}


@page(Role.ADMIN)
def listing(request: PageRequest) -> HttpResponse:
    labels = registry.current_labels(request.actor)
    rows = [
        (connector, [name for name, label in labels.items() if label.connector == connector.name])
        for connector in access.in_tenant(Connector, request.actor).order_by("name")
    ]
    return show(request, "tools/connectors.html", {"rows": rows})


@page(Role.ADMIN, methods=FORM)
def edit(request: PageRequest, id: str = "", kind: str = "") -> HttpResponse:
    """Edit the connector `id`, or create a connector of a `kind`."""
    connector = _find(request, id) if id else None
    kind = connector.kind if connector else kind
    if kind not in FORMS:
        raise NotFound("There is no such kind of connector.")
    form = _edit_form(request, connector) if connector else FORMS[kind](request, dict)
    if form.is_valid():
        with ProblemShown(request), form.saving("connectors"):
            try:
                return _save(request, kind, form, new=connector is None)
            except OptionError as error:
                if error.field in form.fields:
                    form.add_error(error.field, capfirst(error.problem))
                else:
                    form.add_error(None, error.detail)
            raise Invalid("The connector was not saved. See the marked fields.")
    # The page never shows a typed secret again, and resending without it would keep the old one.
    if request.POST.get("secret") and not form.has_error("secret"):
        form.add_error("secret", "Enter it again: it was not saved.")
    context = {"form": form, "kind": kind, "connector": connector}
    return show(request, "tools/connector.html", context)


@page(Role.ADMIN, methods=POST)
def probe(request: PageRequest, id: str) -> HttpResponse:
    connector = _find(request, id)
    outcome = try_connector(actor=request.actor, connector=connector)
    message = f"{connector.name}: {outcome.summary}"
    return done(request, message, "connectors", warning=not outcome.succeeded)


@page(Role.ADMIN, methods=POST)
def delete(request: PageRequest, id: str) -> HttpResponse:
    connector = _find(request, id)
    with _edit_form(request, connector).saving("connectors"):
        connectors.delete_connector(actor=request.actor, connector=connector)
    return done(request, f"Deleted {connector.name}.", "connectors")


def _find(request: PageRequest, id: str) -> Connector:
    return access.one(access.in_tenant(Connector, request.actor), id)


def _edit_form(request: PageRequest, connector: Connector) -> _ConnectorForm:
    def stored() -> dict[str, Any]:
        now = _find(request, connector.id)
        saves = access.in_tenant(AuditEvent, request.actor).filter(subject=now.id).order_by("-id")
        times = (each.created_at for each in saves if "secret" in each.detail.get("changed", ()))
        return {
            "name": now.name,
            **connectors.editable_options(now),
            "Secret last set": next(times, None),
        }

    form = FORMS[connector.kind](request, stored)
    form.fields["name"].disabled = True
    return form


def _save(request: PageRequest, kind: str, form: _ConnectorForm, *, new: bool) -> HttpResponse:
    options = dict(form.cleaned_data)
    name, secret = options.pop("name"), options.pop("secret")
    if new and access.in_tenant(Connector, request.actor).filter(name=name).exists():
        raise OptionError("name", "another connector has it.")
    made = connectors.new_webhook_secret() if new and kind == "webhook" and not secret else ""
    connectors.save_connector(
        actor=request.actor, name=name, kind=kind, options=options, secret=secret or made
    )
    if not made:
        return done(request, f"Saved {name}.", "connectors")
    use = "Give it to the receiving side, to check each request's Standard Webhooks signature."
    return show_secret(request, f"Signing secret of {name}", made, use=use, back="connectors")
