"""A session ends a fixed time after its sign-in.

Django counts from the last save, and every flash message saves. Someone who kept working would
never be sent back to the identity provider, and would keep the role of a group they had left.
"""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.http import HttpRequest, HttpResponse

from console.middleware import Handler

_FIXED = "end_is_fixed"


def fixed_end(get_response: Handler) -> Handler:
    """Fix a session's expiry. A sign-in signal is too early: allauth then sets a sliding one."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response, session = get_response(request), request.session
        if session.modified and SESSION_KEY in session and _FIXED not in session:
            session.set_expiry(timedelta(seconds=settings.SESSION_COOKIE_AGE))
            session[_FIXED] = True
        return response

    return middleware
