"""A topic's routes go in `tenant_pages`, where they start after /t/SLUG/."""

from django.urls import URLPattern, URLResolver, include, path

from console.pages import account

tenant_pages: list[URLPattern | URLResolver] = [
    path("", account.tenant_home),
    path("", include("console.pages.nav")),
    path("queue/", include("console.pages.queue.urls")),
]

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("console.pages.account")),
    path("t/<slug:tenant>/", include(tenant_pages)),
]
