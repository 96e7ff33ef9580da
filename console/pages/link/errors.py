"""Error pages. Someone who came by a link gets everyday words, and nothing of the console."""

from django.http import HttpRequest, HttpResponse
from django.views import defaults

from console import refusals
from console.pages.link.rendering import told

_PATHS = ("/approve", "/approve/grants")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    usual = refusals.bad_request(request, exception)
    return told("unreadable", status=usual.status_code) if request.path_info in _PATHS else usual


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path_info in _PATHS:
        return told("failed", status=500)
    return defaults.server_error(request)
