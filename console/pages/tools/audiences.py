"""Listing, editing and deleting a tenant's named audiences."""

import re
from typing import Any

from django import forms
from django.http import HttpResponse

from agents import audiences
from agents.errors import NotFound
from agents.gate.audience import Named
from agents.gate.recipients import entries_of
from agents.gate.sentences import of_audience
from agents.models import Role
from console.pages.common.base import FORM, POST, PageRequest, ProblemShown, done, page, show
from console.pages.common.fields import sentence
from console.pages.common.stale import TENANT, EditForm, Items

_ERRORS = 5  # entries that a message quotes
# A quoted name, or a comment such as (Sales), says nothing of who is meant.
_ASIDE = re.compile(r'"[^"@\n]{0,200}"|"[^"\n]{0,200}"(?= *<)|\([^()@\n]{0,200}\)')
_BEFORE_BRACKET = re.compile(r"(^|,)[^,<>@]*<")
_PERSONS_NAME = re.compile(r"[^@.<>]+\.?")


class Members(Items):
    """Entries as they are pasted: on lines, between commas or semicolons, and with names."""

    separator = "\n"

    def split(self, text: str) -> list[str]:
        lines = re.split(r"[;\r\n]", _ASIDE.sub(" ", text))
        found = (entry.lower() for line in lines for entry in _entries_in(line))
        return list(dict.fromkeys(entry.removeprefix("mailto:") for entry in found))

    def validate(self, value: list[str]) -> None:
        wrong = [entry for entry in value if not _is_entry(entry)]
        if wrong:
            more = f" and {len(wrong) - _ERRORS:,} more" * (len(wrong) > _ERRORS)
            raise forms.ValidationError(
                "Not an address, *@domain or the name of an audience: "
                f"{', '.join(f'{each!r:.80}' for each in wrong[:_ERRORS])}{more}."
            )


def _entries_in(line: str) -> list[str]:
    """Return a line's words but for people's names. Anything else stays, to be reported if wrong.

    Beside an address, a word with a capital is a name: "Staff, Ana <ana@a.test>" is one person.
    """
    words = [each.strip("\"'") for each in re.findall(r"[^\s,<>]+", _BEFORE_BRACKET.sub(" ", line))]
    if "@" not in line:
        return words
    return [word for word in words if word.islower() or not _PERSONS_NAME.fullmatch(word)]


def _is_entry(text: str) -> bool:
    try:
        return bool(entries_of([text]))
    except ValueError:
        return False


class AudienceForm(EditForm):
    name = forms.CharField(help_text="What labels call it, such as hr or eu-customers.")
    members = Members(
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
