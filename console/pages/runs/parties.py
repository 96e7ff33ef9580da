"""The lists of agents and of their users, with the buttons that disable or configure them."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse

from agents import access
from agents.audiences import set_unattended
from agents.identity.tenants import set_disabled
from agents.models import Agent, EndUser, Role
from agents.runs.observing import set_observe_mode
from agents.runs.writers import Writers, set_writers
from console.pages.common.base import POST, PageRequest, done, page, show
from console.pages.common.links import link_to
from console.pages.common.paging import paginate
from console.pages.common.stale import EditForm


def _rows(request: PageRequest, noun: str) -> QuerySet[Any]:
    if noun == "agent":
        return access.in_tenant(Agent, request.actor)
    return access.in_tenant(EndUser, request.actor)


@page()
def listing(request: PageRequest, noun: str) -> HttpResponse:
    rows, search = _rows(request, noun), request.GET.get("q", "").strip()
    if id := request.GET.get("id"):
        rows = rows.filter(id=id)
    paged = paginate(request, rows.filter(name__icontains=search), "name")
    return show(request, "runs/parties.html", {"noun": noun, "search": search, "paged": paged})


@page(Role.ADMIN, Role.SECURITY, methods=POST)
def switch(request: PageRequest, noun: str, id: str) -> HttpResponse:
    subject, enable = access.one(_rows(request, noun), id), "enable" in request.POST
    form = EditForm(request, lambda: {"Disabled": _rows(request, noun).get(id=id).disabled_at})
    with form.saving("switches"):
        set_disabled(actor=request.actor, subject=subject, disabled=not enable)
    outcome = (
        "enabled" if enable else "disabled: no call is allowed or dispatched, even if approved"
    )
    return done(request, f"The {noun} is {outcome}.", link_to(request, id))


@page(Role.ADMIN, methods=POST)
def mode(request: PageRequest, id: str) -> HttpResponse:
    agent, on = access.one(_rows(request, "agent"), id), "observe" in request.POST
    set_observe_mode(actor=request.actor, agent=agent, on=on)
    outcome = "only records what it would stop" if on else "is enforced"
    return done(request, f"For this agent the gate {outcome}.", link_to(request, id))


@page(Role.ADMIN, methods=POST)
def attendance(request: PageRequest, id: str) -> HttpResponse:
    agent, on = access.one(_rows(request, "agent"), id), "unattended" in request.POST
    set_unattended(actor=request.actor, agent=agent, on=on)
    outcome = "may read what their user may not learn" if on else "read only what their user may"
    return done(request, f"This agent's new runs {outcome}.", link_to(request, id))


@page(Role.ADMIN, methods=POST)
def writers(request: PageRequest, id: str) -> HttpResponse:
    agent = access.one(_rows(request, "agent"), id)
    set_writers(actor=request.actor, agent=agent, writers=request.POST.get("writers", ""))
    outcome = (
        "Every message to this agent now counts as an outsider's."
        if agent.writers == Writers.OUTSIDERS
        else "Messages that this agent reports as its user's are now trusted."
    )
    return done(request, outcome, link_to(request, id))
