"""Middleware for every request: a strict Content-Security-Policy, and a filter on cookies."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

POLICY = "; ".join(
    [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self' data:",  # data: is an image that a reviewer asked the server to load
        "connect-src 'self'",
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    ]
)
Handler = Callable[[HttpRequest], HttpResponse]


def content_security(get_response: Handler) -> Handler:
    """Add the Content-Security-Policy, unless the view has set its own."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers["X-DNS-Prefetch-Control"] = "off"  # a host name can carry data out
        return response

    return middleware


def storable_cookies(get_response: Handler) -> Handler:
    """Drop cookies that hold an escaped NUL, on which PostgreSQL's session lookup would fail."""

    def middleware(request: HttpRequest) -> HttpResponse:
        request.COOKIES = {name: text for name, text in request.COOKIES.items() if "\0" not in text}
        return get_response(request)

    return middleware
