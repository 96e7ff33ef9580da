from django.urls import URLPattern, URLResolver, include, path, re_path

from agents.api.problems import no_such_route
from console import reference
from console.monitoring import health
from console.monitoring.metrics import metrics
from console.pages.link import errors
from console.pages.link.grants import own_grants
from console.pages.link.views import approve

handler400 = errors.bad_request
handler500 = errors.server_error

urlpatterns: list[URLPattern | URLResolver] = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics),
    path("approve", approve),
    path("approve/grants", own_grants, name="link-grants"),
    path("api/v1/", include("agents.api.urls")),
    path("api/v1/", include("memory.api.urls")),
    path("api/v1/openapi.json", reference.schema, name="openapi"),
    path("api/docs", reference.docs, name="api-docs"),
    path("", include("console.signin.pages")),
    path("", include("console.pages.urls")),
    re_path(r"^api/", no_such_route),  # keep it last
]
