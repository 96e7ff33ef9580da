from django.urls import URLPattern, URLResolver, include, path

from console import health

urlpatterns: list[URLPattern | URLResolver] = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("api/v1/", include("agents.api.urls")),
]
