"""The list of a tenant's tools. Changed and unlabelled tools come first."""

from django.http import HttpResponse

from agents import access
from agents.actors import Actor
from agents.models import Call, Run, Tool
from agents.packs import recognising
from agents.tools import registry
from console.pages.common.base import PageRequest, page, show
from console.pages.tools.advice import Adviser

RECENT_RUNS = 200


@page()
def tools(request: PageRequest) -> HttpResponse:
    adviser = Adviser(request.actor)
    every = [*adviser.tools.values(), *called_but_unknown(request.actor)]
    search = request.GET.get("q", "").strip()
    rows = [
        (tool, tool.effective_label, adviser.concerns(tool))
        for tool in every
        if search.lower() in tool.name.lower()
    ]
    rows.sort(key=lambda row: (not row[0].definition_changed, bool(row[0].label_version)))
    context = {
        "rows": rows,
        "search": search,
        "packs": recognising.offers(every),
        "total": len(every),
        "unlabelled": sum(not tool.label_version for tool in every),
    }
    return show(request, "tools/list.html", context)


def called_but_unknown(actor: Actor) -> list[Tool]:
    """Return unsaved tools for the names that recent runs called and nobody registered."""
    recent = access.in_tenant(Run, actor).order_by("-id").values("id")[:RECENT_RUNS]
    known = registry.tools_of(actor.tenant_id).values("name")
    calls = Call.objects.filter(run__in=recent, label_version=0).exclude(tool__in=known)
    names = calls.order_by("tool").values_list("tool", flat=True).distinct()
    return [Tool(tenant_id=actor.tenant_id, name=name) for name in names[:RECENT_RUNS]]
