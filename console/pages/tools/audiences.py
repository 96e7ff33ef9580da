"""Listing, editing and deleting a tenant's named audiences."""

from typing import Any

from django import forms
from django.http import HttpResponse

from agents import audiences
from agents.errors import NotFound
from agents.gate.audience import Named
from agents.gate.sentences import of_audience
from agents.models import Role
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import sentence
from console.pages.common.stale import TENANT, EditForm
from console.pages.tools.entries import PastedEntries


class AudienceForm(EditForm):
    name = forms.CharField(help_text="What labels call it, such as hr or eu-customers.")
    members = PastedEntries(
        required=False,
        widget=forms.Textarea({"rows": 14, "class": "mono", "spellcheck": "false"}),
        help_text="Addresses, *@domain, and names of other audiences. Paste them on lines, or "
        "between commas or semicolons. Of Ana Diaz <ana@example.com>, the address is kept.",
    )
    address = forms.CharField(
        label="Mailing list",
        required=False,
        help_text="Optional. To send to this address is to send to all the members.",
    )


@page()
def listing(request: PageRequest) -> HttpResponse:
    uses = audiences.uses(request.actor)
    rows = [
        {"name": name, "audience": each, "words": of_audience(each.members), "uses": uses[name]}
        for name, each in audiences.named_in(request.tenant.id).items()
    ]
    return show(request, "tools/audiences.html", {"rows": rows})


@page(Role.ADMIN, methods=FORM)
def edit(request: PageRequest, name: str = "") -> HttpResponse:
    form = _form(request, name)
    if form.is_valid():
        with ProblemShown(request), form.saving(TENANT):
            return _save(request, form, name)
    context = {"form": form, "name": name, "uses": name and audiences.uses(request.actor)[name]}
    return show(request, "tools/audience.html", context)


@page(Role.ADMIN, methods=POST)
def delete(request: PageRequest, name: str) -> HttpResponse:
    with _form(request, name).saving(TENANT):
        audiences.delete(actor=request.actor, name=name)
    return done(request, f"The audience {name} is deleted.", "audiences")


def _form(request: PageRequest, name: str) -> AudienceForm:
    def stored() -> dict[str, Any]:
        found = audiences.named_in(request.tenant.id).get(name) if name else Named(())
        if found is None:
            raise NotFound("There is no such audience.")
        return found._asdict()

    form = AudienceForm(request, stored)
    if name:  # what runs have read is recorded under the name, so it cannot change
        del form.fields["name"]
    return form


def _save(request: PageRequest, form: AudienceForm, existing: str) -> HttpResponse:
    given = form.cleaned_data
    name, audience = existing or given["name"].lower(), Named(given["members"], given["address"])
    try:
        if not existing and name in audiences.named_in(request.tenant.id):
            raise audiences.AudienceError(name, "name", "is the name of another audience.")
        audiences.save(actor=request.actor, audiences={name: audience})
    except audiences.AudienceError as error:
        form.add_error(error.part if error.part in form.fields else None, sentence(error))
        raise
    count = len(audience.members)
    message = f"Saved {name}, with {count:,} {'entry' if count == 1 else 'entries'}."
    return done(request, message, "audiences")
