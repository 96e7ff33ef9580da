"""A tenant's runs, newest first."""

from django import forms
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse

from agents import access
from agents.models import Agent, Call, Run
from console.pages.common import fields
from console.pages.common.base import PageRequest, page, show
from console.pages.common.paging import paginate

_STATES = {
    "active": Q(ended_at=None, paused_at=None),
    "paused": Q(ended_at=None, paused_at__isnull=False),
    "ended": Q(ended_at__isnull=False),
}


class Filters(forms.Form):
    agent = fields.choice([])
    user = fields.text("Exact name", most=None)
    state = fields.choice((state, state.capitalize()) for state in _STATES)
    context = fields.choice([("tainted", "Tainted"), ("clean", "Clean")])
    decision = fields.choice([("review", "Had a review"), ("deny", "Had a denial")])

    def apply(self, rows: QuerySet[Run]) -> QuerySet[Run]:
        if not self.is_valid():
            return rows.none()
        wanted = self.cleaned_data
        decided = Call.objects.filter(run=OuterRef("id"), decision=wanted["decision"])
        conditions = {
            "agent": Q(agent_id=wanted["agent"]),
            "user": Q(user__name=wanted["user"]),
            "state": _STATES.get(wanted["state"]),
            "context": Q(tainted=wanted["context"] == "tainted"),
            "decision": Exists(decided),
        }
        return rows.filter(*(conditions[name] for name, value in wanted.items() if value))


@page()
def runs(request: PageRequest) -> HttpResponse:
    form, agents = Filters(request.GET), access.in_tenant(Agent, request.actor)
    form.fields["agent"] = fields.choice(agents.order_by("name").values_list("id", "name"))
    rows = form.apply(access.runs(request.actor).select_related("agent", "user"))
    return show(request, "runs/list.html", {"form": form, "paged": paginate(request, rows)})
