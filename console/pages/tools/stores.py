"""Stores: which tools use them, and which runs have left their context there."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Max, Q
from django.http import HttpResponse

from agents import access
from agents.actors import Actor
from agents.errors import Invalid, NotFound
from agents.models import EndUser, Role, StoreWrite
from agents.runs.stores import lost_at, mark_emptied
from agents.tools import registry
from console.pages.common.base import POST, PageRequest, done, page, show
from console.pages.common.instants import Instant
from console.pages.common.paging import paginate


class EmptiedForm(forms.Form):
    user = forms.CharField(required=False)
    upto = Instant(required=False)  # the time of the last write that the page showed


@page()
def stores(request: PageRequest) -> HttpResponse:
    found = _stores(request.actor)
    for name, each in found.items():
        each["lost_at"] = lost_at(request.tenant.id, name)
    return show(request, "tools/stores.html", {"stores": found.items()})


@page()
def store(request: PageRequest, name: str) -> HttpResponse:
    writes = access.in_tenant(StoreWrite, request.actor).filter(store=name)
    context = {
        "name": name,
        "store": _store(request.actor, name),
        "lost_at": lost_at(request.tenant.id, name),
        "paged": paginate(request, writes.select_related("run__agent", "run__user")),
    }
    return show(request, "tools/store.html", context)


@page(Role.ADMIN, methods=POST)
def emptied(request: PageRequest, name: str) -> HttpResponse:
    _store(request.actor, name)
    form = EmptiedForm(request.POST)
    if not form.is_valid():
        raise Invalid("This form is damaged. Open its page again.")
    user_id, whose = form.cleaned_data["user"], ""
    if user_id:
        whose = f" for {access.one(access.in_tenant(EndUser, request.actor), user_id).name}"
    upto = form.cleaned_data["upto"]
    if left := mark_emptied(actor=request.actor, store=name, user_id=user_id, upto=upto):
        messages.warning(
            request,
            f"The writes of {left} run{'s' * (left != 1)} still count, as they came after you "
            "opened the page or have not finished. They may be in the real store.",
        )
        return done(request, f"The earlier writes to {name} are cleared{whose}.", "store", name)
    return done(request, f"{name} is marked as emptied{whose}.", "store", name)


def _store(actor: Actor, name: str) -> dict[str, Any]:
    if found := _stores(actor).get(name):
        return found
    raise NotFound("No label names this store, and no run has written to it.")


def _stores(actor: Actor) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = defaultdict(lambda: {"readers": [], "writers": []})
    for tool, label in registry.current_labels(actor).items():
        for name in label.reads:
            found[name]["readers"].append(tool)
        for name in label.writes:
            found[name]["writers"].append(tool)
    counts = {
        "runs": Count("run", distinct=True),
        "tainted_runs": Count("run", distinct=True, filter=Q(tainted=True)),
        "last_write": Max("written_at"),
    }
    for row in access.in_tenant(StoreWrite, actor).values("store").annotate(**counts):
        found[row["store"]].update(row)
    return dict(sorted(found.items()))
