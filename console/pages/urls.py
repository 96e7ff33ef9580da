"""A topic's routes go in `tenant_pages`, where they start after /t/SLUG/."""

from django.urls import URLPattern, URLResolver, include, path

from console.pages import account

tenant_pages: list[URLPattern | URLResolver] = [
    path("", account.tenant_home),
    path("", include("console.pages.nav")),
    path("", include("console.pages.memory.urls")),
    path("queue/", include("console.pages.queue.urls")),
    path("runs/", include("console.pages.runs.urls")),
    path("incidents/", include("console.pages.incidents.urls")),
    path("tools/plans/", include("console.pages.plans.urls")),
    path("tools/", include("console.pages.tools.urls")),
    path("insights/", include("console.pages.insights.overview")),
    path("keys/", include("console.pages.keys")),
    path("people/groups/", include("console.pages.groups")),
    path("people/notifications/", include("console.pages.notifications")),
    path("people/", include("console.pages.people")),
    path("restore/", include("console.pages.restore")),
    path("audit/", include("console.pages.audit")),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("console.pages.account")),
    path("t/<slug:tenant>/", include(tenant_pages)),
]
