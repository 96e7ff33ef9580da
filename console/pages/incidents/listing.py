"""A tenant's cases, newest first."""

from django.db.models import Exists, OuterRef
from django.http import HttpResponse

from agents import access
from agents.actors import Actor
from console.pages.common.base import PageRequest, page, show
from console.pages.common.paging import paginate
from console.pages.incidents.case import visible
from memory.models import Case, Ruling


def open_count(actor: Actor) -> int:
    return access.in_tenant(Case, actor).filter(state=Case.State.OPEN).count()


@page()
def listing(request: PageRequest) -> HttpResponse:
    asked = Ruling.objects.filter(case=OuterRef("id"), action=Ruling.Action.RELEASE_REQUESTED)
    rows = visible(request).annotate(release_requested=Exists(asked))
    if state := request.GET.get("state", ""):
        rows = rows.filter(state=state)
    context = {"paged": paginate(request, rows), "state": state, "states": Case.State.choices}
    return show(request, "incidents/list.html", context)
