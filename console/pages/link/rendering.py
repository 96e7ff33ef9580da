"""The responses of the pages that need no login."""

from typing import Any

from django.http import HttpResponse
from django.template.loader import render_to_string

_HEADERS = {
    # Stricter than the console's policy: this page has no script.
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
}


def told(outcome: str, *, status: int = 200, **facts: object) -> HttpResponse:
    """Say how things stand, on a page that shows nothing of the call."""
    return render("outcome", {"outcome": outcome, **facts}, status)


def render(name: str, context: dict[str, Any], status: int) -> HttpResponse:
    # Without the request, no template can reach a console session.
    page = render_to_string(f"link/{name}.html", context)
    return HttpResponse(page, status=status, headers=_HEADERS)
