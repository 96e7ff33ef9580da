"""Acting on a form once. A double click or a reload gets the first response again."""

import hashlib
import json
import time
from collections.abc import Callable
from copy import copy
from typing import Any

from allauth.core.exceptions import ReauthenticationRequired
from allauth.mfa.recovery_codes.views import view_recovery_codes
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from agents.errors import Conflict
from agents.text import digest
from console.pages.common import sealed
from console.pages.common.base import PageRequest, memberships_of, problem_page, url_for
from console.pages.common.stamps import Stamp

REPEAT_SECONDS = 300  # how long a repeat gets the first response
WAIT_SECONDS = 3  # for the first response; short, as a waiting repeat takes a thread from the gate
_POLL_SECONDS = 0.2
_BUSY = (
    "This form was sent twice, and the first has not finished. Reload in a moment. "
    "If this message stays, open the form's page to see whether it was saved."
)


class SecretPage(HttpResponse):
    """A response that shows a new secret. It has no URL of its own, so it cannot be revisited."""


def show_secret(
    request: PageRequest, title: str, secret: str, *, use: str, back: str
) -> SecretPage:
    """Show a new secret, how to `use` it, and a link to the page that `back` names."""
    context = {"title": title, "secret": secret, "use": use, "back": url_for(request, back)}
    return SecretPage(render(request, "parts/secret.html", context).content)


def show_recovery_codes(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Show new recovery codes in place of allauth's redirect, so that a repeat shows them too."""
    if response.get("Location") != reverse("mfa_view_recovery_codes"):
        return response
    visit = copy(request)
    visit.method = "GET"
    try:
        return SecretPage(view_recovery_codes(visit).render().content)
    except (ReauthenticationRequired, Http404):
        return response


def once(
    request: HttpRequest, stamp: Stamp, act: Callable[[], tuple[HttpResponse, bool]]
) -> HttpResponse:
    """Call `act` unless this form was acted on. `act` returns a response and whether it saved.

    The form is reserved before the work, and not in its transaction: some forms wait for a mail
    server, and on SQLite an open transaction would stop the gate for that long.
    """
    key, deadline = _key(request), time.monotonic() + WAIT_SECONDS
    while not sealed.reserve(key):
        if first := sealed.read(key):
            return _repeat(request, stamp, first)
        if time.monotonic() > deadline:
            return problem_page(request, Conflict(_BUSY))
        time.sleep(_POLL_SECONDS)
    response, worked = act()
    if worked:
        if request.session.modified and request.session.session_key:
            request.session.save()  # now, or a repeat could overwrite it with the older session
        sealed.write(key, _answer(request, response))
    else:
        sealed.delete(key)
    return response


def _key(request: HttpRequest) -> str:
    """Return a digest that two requests share only if their stamp, URL and values are the same."""
    files = hashlib.sha256()
    for name in request.FILES:
        for file in request.FILES.getlist(name):
            files.update(file.read())
            file.seek(0)
    return digest(json.dumps([request.get_full_path(), *request.POST.lists(), files.hexdigest()]))


def _answer(request: HttpRequest, response: HttpResponse) -> dict[str, Any]:
    notices = [(each.level, str(each.message)) for each in messages.get_messages(request)]
    for level, text in notices:  # reading messages removes them, so put them back
        messages.add_message(request, level, text)
    return {
        "at": timezone.now().timestamp(),
        "location": response.get("Location"),
        "page": response.content.decode(),
        "notices": notices,
        "roles": _roles(request),
    }


def _roles(request: HttpRequest) -> list[str]:
    return [f"{member.id} {role}" for member in memberships_of(request) for role in member.roles]


def _repeat(request: HttpRequest, stamp: Stamp, first: dict[str, Any]) -> HttpResponse:
    """Repeat the first response, if it is recent and its recipient has lost no role since."""
    recent = timezone.now().timestamp() - first["at"] < REPEAT_SECONDS
    # A person who accepts an invitation has no login yet. Their new password is part of the key.
    entitled = stamp.person is None or (
        request.user.pk == stamp.person and {*first["roles"]} <= {*_roles(request)}
    )
    if recent and entitled and first["location"]:
        list(messages.get_messages(request))  # drop the first request's, so none shows twice
        for level, text in first["notices"]:
            messages.add_message(request, level, text)
        messages.info(request, "The form was sent twice, and acted on once.")
        return HttpResponseRedirect(first["location"], status=303)
    if recent and entitled:
        return SecretPage(first["page"])
    detail = "This form was acted on when it was first sent, and nothing was done again."
    if not first["location"]:
        detail += " Its secret can no longer be shown."
    problem = Conflict(f"{detail} To repeat it, open its page anew.")
    return render(
        request, "problem.html", {"title": "Already done", "problem": problem}, status=409
    )
