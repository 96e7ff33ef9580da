"""Writing a procedure, or a new version of one."""

from django import forms
from django.http import HttpResponse

from agents import access, limits
from agents.actors import Actor
from agents.errors import Invalid, NotFound
from agents.models import EndUser
from console.pages.common import fields
from console.pages.common.base import FORM, PageRequest, ProblemShown, done, page, show
from console.pages.memory.shared import shared_choice, shared_namespaces
from memory import namespaces
from memory.eligibility.quarantines import Quarantines
from memory.models import Namespace, Record
from memory.records import deciding


class ProcedureForm(forms.Form):
    namespace = fields.choice([])
    user = fields.text("Exact name", label="Or one user's own")
    text = forms.CharField(
        label="Procedure",
        widget=forms.Textarea({"rows": 12}),
        help_text=f"Up to {limits.PROCEDURE_CHARS:,} characters. Agents get it word for word.",
    )


@page(methods=FORM)
def write(request: PageRequest, id: str = "") -> HttpResponse:
    procedures = access.in_tenant(Record, request.actor).filter(kind=Record.Kind.PROCEDURE)
    old = access.one(procedures.select_related("namespace__user"), id) if id else None
    text = old.text if old and not Quarantines.of(request.tenant.id).blocked([id]) else ""
    form = ProcedureForm(request.POST or None, initial={"text": text})
    if old:
        del form.fields["namespace"], form.fields["user"]
    else:
        form.fields["namespace"] = shared_choice(request.actor, blank="None")
    if form.is_valid():
        with ProblemShown(request):
            result = deciding.write_procedure(
                actor=request.actor,
                namespace=old.namespace if old else _namespace(request.actor, form),
                text=form.cleaned_data["text"].replace("\r\n", "\n"),
                supersedes=id,
            )
            stored = result.record.id if result.record else id
            return done(request, result.verdict.reason, "record", stored)
    return show(request, "memory/procedure.html", {"form": form, "old": old})


def _namespace(actor: Actor, form: ProcedureForm) -> Namespace:
    name, user = form.cleaned_data["namespace"], form.cleaned_data["user"]
    if bool(name) == bool(user):
        raise Invalid("Name either a shared namespace or a user.")
    if name:
        return shared_namespaces(actor).get(name=name)
    if not (owner := access.in_tenant(EndUser, actor).filter(name=user).first()):
        raise NotFound("No agent has worked for a user of that name.")
    return namespaces.of_user(owner)
