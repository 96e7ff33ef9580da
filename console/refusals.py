"""The page for a request that Django refuses before any view sees it."""

from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from agents import limits

_TOO_LARGE: dict[type[Exception], str] = {
    RequestDataTooBig: f"A form is at most {limits.BODY_BYTES // 2**20} MiB.",
    TooManyFieldsSent: f"A form has at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.",
}


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    limit = _TOO_LARGE.get(type(exception))
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if limit else HTTPStatus.BAD_REQUEST
    return HttpResponse(render_to_string("400.html", {"limit": limit}, request), status=status)
