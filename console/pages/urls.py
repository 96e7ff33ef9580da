"""The console's routes. Those in `tenant_pages` start after /t/SLUG/."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver, include, path

from console.pages.common.base import PageRequest, page, url_for


@page()
def tenant_home(request: PageRequest) -> HttpResponse:
    return redirect(url_for(request, "queue"))


tenant_pages: list[URLPattern | URLResolver] = [
    path("", tenant_home),
    path("", include("console.pages.nav")),
    path("", include("console.pages.memory.urls")),
    path("queue/", include("console.pages.queue.urls")),
    path("runs/", include("console.pages.runs.urls")),
    path("incidents/", include("console.pages.incidents.urls")),
    path("tools/plans/", include("console.pages.plans.views")),
    path("tools/grants/", include("console.pages.plans.grants")),
    path("tools/", include("console.pages.tools.urls")),
    path("budgets/", include("console.pages.budgets")),
    path("insights/", include("console.pages.insights.overview")),
    path("keys/", include("console.pages.keys")),
    path("people/groups/", include("console.pages.people.groups")),
    path("people/notifications/", include("console.pages.people.notifications")),
    path("people/", include("console.pages.people.members")),
    path("restore/", include("console.pages.restore")),
    path("audit/", include("console.pages.audit")),
]

urlpatterns = [path("t/<slug:tenant>/", include(tenant_pages))]
