"""The middleware that every posted form passes through on its way to its view."""

from functools import partial
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CsrfViewMiddleware
from django.urls import reverse
from django.utils.cache import add_never_cache_headers

from console.middleware import Handler
from console.pages.common import drafts, stamps
from console.pages.common.once import SecretPage, once, show_recovery_codes
from console.refusals import ExpiredForm

_PAGES = ("/t/", "/accounts/", "/join/")
_REDIRECTS = (HTTPStatus.FOUND, HTTPStatus.SEE_OTHER)


def guard_forms(get_response: Handler) -> Handler:
    """Middleware: act on a form once, and keep it as a draft if its session has ended."""
    csrf = CsrfViewMiddleware(get_response)

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path.startswith(_PAGES) or request.path == reverse("account_logout"):
            return get_response(request)  # signing out twice does no harm, and needs no draft
        request.draft = drafts.open_from(request)  # type: ignore[attr-defined]  # see PageRequest
        # An htmx POST, such as the preview of an edit, does not submit the form.
        submitted = request.method == "POST" and not request.headers.get("HX-Request")
        if not (submitted and (stamp := stamps.read(request))):
            return get_response(request)
        # Django checks CSRF just before the view, which a draft or a repeat never reaches.
        refusal = csrf.process_view(request, get_response, (), {})
        if refusal and not isinstance(refusal, ExpiredForm):
            return refusal
        response = once(request, stamp, partial(_send, get_response, request, stamp))
        add_never_cache_headers(response)
        return response

    return middleware


def _send(
    get_response: Handler, request: HttpRequest, stamp: stamps.Stamp
) -> tuple[HttpResponse, bool]:
    """Run the view. Return its response, and whether it saved: it redirected or showed a secret."""
    can_be_kept = stamp.person is not None
    if can_be_kept and request.user.pk != stamp.person:
        return drafts.keep(request, stamp), False
    response = get_response(request)
    redirects = response.status_code in _REDIRECTS
    # A redirect made before the URL was resolved comes from the check for a second factor.
    if isinstance(response, ExpiredForm) or (redirects and not request.resolver_match):
        return drafts.keep(request, stamp) if can_be_kept else response, False
    worked = redirects or isinstance(response, SecretPage)
    if worked and stamp.draft:
        drafts.discard(stamp.draft)
    return show_recovery_codes(request, response), worked
