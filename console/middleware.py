"""What holds for every request: it is read as UTF-8, and its page can fetch nothing."""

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
    """A view that sets a policy of its own keeps it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers["X-DNS-Prefetch-Control"] = "off"  # a host name can carry data out
        return response

    return middleware


def utf8_only(get_response: Handler) -> Handler:
    """Django would decode the query and a form with any codec that Content-Type names.

    Some of Python's codecs make lone surrogates, which no database takes.
    A cookie can spell NUL as an escape, and PostgreSQL cannot look up such a session.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.encoding:
            request.encoding = "utf-8"
        request.COOKIES = {name: text for name, text in request.COOKIES.items() if "\0" not in text}
        return get_response(request)

    return middleware
