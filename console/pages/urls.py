"""A topic's routes go in `tenant_pages`, where they start after /t/SLUG/."""

from django.urls import URLPattern, URLResolver, include, path

from console.signin import pages

tenant_pages: list[URLPattern | URLResolver] = [
    path("", pages.tenant_home),
    path("", include("console.pages.nav")),
    path("", include("console.pages.memory.urls")),
    path("queue/", include("console.pages.queue.urls")),
    path("runs/", include("console.pages.runs.urls")),
    path("incidents/", include("console.pages.incidents.urls")),
    path("tools/plans/", include("console.pages.plans.urls")),
    path("tools/", include("console.pages.tools.urls")),
    path("insights/", include("console.pages.insights.overview")),
    path("keys/", include("console.pages.keys")),
    path("people/groups/", include("console.pages.people.groups")),
    path("people/notifications/", include("console.pages.people.notifications")),
    path("people/", include("console.pages.people.members")),
    path("restore/", include("console.pages.restore")),
    path("audit/", include("console.pages.audit")),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("console.signin.pages")),
    path("t/<slug:tenant>/", include(tenant_pages)),
]
