"""The console's navigation. A new section is one line in `SECTIONS`."""

from collections.abc import Callable
from dataclasses import dataclass

from django.http import HttpResponse
from django.urls import path

from agents.actors import Actor
from agents.tools.registry import needing_attention
from console.pages.common.base import PageRequest, page, show, url_for
from console.pages.incidents.listing import open_count
from memory import waiting


@dataclass(frozen=True)
class Section:
    title: str
    url_name: str  # its index page; every path below that one belongs to the section
    roles: tuple[str, ...] = ()  # who sees it; by default, everyone
    count: Callable[[Actor], int] | None = None  # items that wait; polled, so keep to one query


SECTIONS = [
    Section("Queue", "queue", count=waiting.with_calls),
    Section("Runs", "runs"),
    Section("Memory", "records"),
    Section("Incidents", "cases", count=open_count),
    Section("Tools", "tools", count=lambda actor: needing_attention(actor.tenant_id).count()),
    Section("Budgets", "budgets"),
    Section("Insights", "insights"),
    Section("Keys", "keys"),
    Section("People", "people", roles=("admin", "security")),
    Section("Audit log", "audit", roles=("admin", "security")),
]


def links(request: PageRequest) -> list[dict[str, object]]:
    return [
        {
            "title": section.title,
            "name": section.url_name,
            "url": (url := url_for(request, section.url_name)),
            "current": request.path.startswith(url),
            "count": section.count(request.actor) if section.count else None,
        }
        for section in SECTIONS
        if not section.roles or request.actor.has(*section.roles)
    ]


@page()
def counts(request: PageRequest) -> HttpResponse:
    return show(request, "parts/counts.html", {"links": links(request)})


urlpatterns = [path("counts", counts, name="counts")]
