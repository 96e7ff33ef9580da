"""The pages for a request that Django refuses before any view sees it."""

from http import HTTPStatus

from allauth.account.utils import get_next_redirect_url
from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse

from agents import limits

_TOO_LARGE: dict[type[Exception], str] = {
    RequestDataTooBig: f"A form is at most {limits.BODY_BYTES // 2**20} MiB.",
    TooManyFieldsSent: f"A form has at most {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields.",
}


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    limit = _TOO_LARGE.get(type(exception))
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if limit else HTTPStatus.BAD_REQUEST
    return HttpResponse(render_to_string("400.html", {"limit": limit}, request), status=status)


class ExpiredForm(HttpResponse):
    """The form's CSRF token no longer fits the cookie. `guard_forms` keeps what was typed."""

    status_code = HTTPStatus.FORBIDDEN


def expired_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """The answer to a failed CSRF check."""
    if request.headers.get("HX-Request"):
        return HttpResponse(status=HTTPStatus.UNAUTHORIZED)  # its page says that it has stopped
    signing_in = request.path in (reverse("account_login"), reverse("mfa_authenticate"))
    if signing_in and request.user.is_authenticated:  # by a first click, or in another tab
        return redirect(get_next_redirect_url(request) or "home")
    page = render_to_string("403_csrf.html", request=request)
    # Django's other reasons are about the Origin or Referer: the form came from another site.
    renewable = reason.startswith("CSRF ")
    return ExpiredForm(page) if renewable else HttpResponse(page, status=HTTPStatus.FORBIDDEN)
