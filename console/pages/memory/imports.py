"""Uploading a file of existing memories, previewing it, and watching a worker store it."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect

from agents import access, limits
from agents.models import EndUser, Role
from console.pages.common import fields
from console.pages.common.base import (
    FORM,
    POST,
    PageRequest,
    ProblemShown,
    done,
    page,
    show,
    url_for,
)
from console.pages.common.paging import paginate
from console.pages.memory.shared import shared_choice
from memory.importing import batches, dates, parse
from memory.models import Import


class ImportForm(forms.Form):
    file = forms.FileField(
        allow_empty_file=True,  # the parser has a clearer error for an empty file
        help_text=f"JSON Lines, CSV or a mem0 export: up to {limits.IMPORT_BYTES // 2**20} "
        f"MiB and {limits.IMPORT_MEMORIES:,} memories.",
    )
    user = fields.text("The name that agents use", label="Into this user's namespace")
    namespace = fields.choice([])
    only_user = fields.text("Optional", label="Only the rows with this user_id")
    date_order = fields.choice(
        ((order, f"{words.capitalize()} ({order})") for order, words in dates.ORDERS.items()),
        blank="As the file shows",
    )
    encoding = fields.choice(
        ((name, f"{language} ({name})") for name, language in parse.ENCODINGS.items()),
        blank="Unicode (UTF-8 or UTF-16)",
    )

    def __init__(self, request: PageRequest) -> None:
        sent = request.method == "POST"
        super().__init__(request.POST if sent else None, request.FILES if sent else None)
        self.fields["namespace"] = shared_choice(request.actor, "None", "Or a shared namespace")


@page(methods=FORM)
def listing(request: PageRequest) -> HttpResponse:
    form = ImportForm(request)
    if request.method == "POST":
        request.actor.require(Role.ADMIN)
        if form.is_valid():
            with ProblemShown(request):
                user = form.cleaned_data["user"]
                known = access.in_tenant(EndUser, request.actor).filter(name=user).exists()
                batch = _start(request, form)
                if user and not known:  # the name may be a typo
                    warning = f"{user} is a new user. Only runs for that exact name recall these."
                    messages.warning(request, warning)
                return HttpResponseRedirect(url_for(request, "import", batch.id), status=303)
    found = access.in_tenant(Import, request.actor).select_related("namespace__user")
    return show(request, "memory/imports.html", {"form": form, "paged": paginate(request, found)})


def _start(request: PageRequest, form: ImportForm) -> Import:
    given = form.cleaned_data
    name, user = given["file"].name, given["user"]
    contents = parse.read(
        given["file"].read(limits.IMPORT_BYTES + 1),
        name=name,
        user=user,
        only_user=given["only_user"],
        date_order=given["date_order"],
        encoding=given["encoding"],
    )
    return batches.start(
        actor=request.actor,
        contents=contents,
        file_name=name,
        user=user,
        shared=given["namespace"],
        preview=True,
    )


@page()
def detail(request: PageRequest, id: str) -> HttpResponse:
    found = access.in_tenant(Import, request.actor).select_related("namespace__user")
    batch = access.one(found, id)
    template = "memory/_progress.html" if request.htmx else "memory/import.html"
    context = {"batch": batch, "outcome": batches.outcome(batch)}
    if batch.state == Import.State.CHECKED:
        return show(request, template, context | {"first": batches.first_memories(batch)})
    return show(request, template, context)


@page(Role.ADMIN, methods=POST)
def confirm(request: PageRequest, id: str) -> HttpResponse:
    batch = access.one(access.in_tenant(Import, request.actor), id)
    batches.confirm(actor=request.actor, batch=batch)
    return HttpResponseRedirect(url_for(request, "import", id), status=303)


@page(Role.ADMIN, Role.SECURITY, methods=POST)
def stop(request: PageRequest, id: str) -> HttpResponse:
    batch = access.one(access.in_tenant(Import, request.actor), id)
    stays = (
        "What was stored stays"
        if batches.stop(actor=request.actor, batch=batch).added
        else "Nothing was stored"
    )
    return done(request, f"Stopped. {stays}.", "import", id)
