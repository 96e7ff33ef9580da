"""The OpenAPI schema, and a reference built from it. Neither needs a key or another host."""

from functools import cache

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer

from console import middleware

POLICY = middleware.POLICY.replace("form-action 'self'", "form-action 'none'")  # it has no form


@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_document(), content_type="application/json")


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    response = render(request, "api/docs.html")
    response["Content-Security-Policy"] = POLICY
    return response


@cache  # anyone may ask, and generating it is slow
def _document() -> bytes:
    document = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]  # upstream
    return bytes(OpenApiJsonRenderer().render(document, renderer_context={}))
