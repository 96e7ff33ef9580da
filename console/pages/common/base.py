"""The decorator and helpers that every page of a tenant uses.

@page(Role.ADMIN, methods=FORM)
def rename(request: PageRequest, id: str) -> HttpResponse:
    form = NameForm(request.POST or None)
    if form.is_valid():
        with ProblemShown(request):
            a_service(actor=request.actor, **form.cleaned_data)
            return done(request, "Renamed.", "things")
    return show(request, "things/rename.html", {"form": form})
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.middleware import HtmxDetails

from agents import erasure_hold
from agents.actors import Actor
from agents.errors import Forbidden, Invalid, NotFound, Problem
from agents.identity import suspension
from agents.models import Member, Person, Tenant
from console.pages.common.drafts import Draft

View = Callable[..., HttpResponse]

READ = ("GET", "HEAD")
FORM = ("GET", "HEAD", "POST")
POST = ("POST",)
# The pages that stay open during a large erasure, so that staff can watch it and revoke access.
_WITHOUT_STORED_TEXT = (
    "console.pages.incidents.erasure",
    "console.pages.keys",
    "console.pages.nav",
    "console.pages.people",
)


class PageRequest(HttpRequest):
    """A request, with the attributes that `page` and the middleware add for a view."""

    actor: Actor
    tenant: Tenant
    memberships: list[Member]
    problem: Problem | None
    htmx: HtmxDetails
    draft: Draft | None


def page(*roles: str, methods: Sequence[str] = READ) -> Callable[[View], View]:
    """Decorate a view under /t/SLUG/. It needs one of `roles`, or any role if none is named."""

    def decorate(view: View) -> View:
        @wraps(view)
        def serve(request: PageRequest, tenant: str, **parts: Any) -> HttpResponse:
            if not request.user.is_authenticated:
                # A background request must not carry the reader away from a half-filled form.
                signed_out = HttpResponse(status=401)
                return signed_out if request.htmx else redirect_to_login(request.get_full_path())
            request.problem = None
            try:
                _enter(request, tenant)
                if roles:
                    request.actor.require(*roles)
                refuse_nul(request)
                if not view.__module__.startswith(_WITHOUT_STORED_TEXT):
                    erasure_hold.check(request.tenant)
                return view(request, **parts)
            except Problem as problem:
                return problem_page(request, problem)

        guarded: View = never_cache(require_http_methods(list(methods))(serve))
        return guarded

    return decorate


def memberships_of(request: HttpRequest) -> list[Member]:
    """Return the signed-in person's memberships that have a role, in order of tenant name."""
    if not isinstance(request.user, Person):
        return []
    members = request.user.memberships.select_related("tenant")
    return [member for member in members.order_by("tenant__slug") if member.roles]


def refuse_nul(request: HttpRequest) -> None:
    """Refuse a request with a NUL character, which PostgreSQL cannot compare or store."""
    sent = (text for data in (request.GET, request.POST) for _, all in data.lists() for text in all)
    if "\0" in request.path or any("\0" in text for text in sent):
        raise Invalid("Text may not hold the NUL character.")


def _enter(request: PageRequest, slug: str) -> None:
    request.memberships = memberships_of(request)
    member = next((each for each in request.memberships if each.tenant.slug == slug), None)
    if member is None:
        raise NotFound("There is no such page, or your login has no role in its tenant.")
    if member.suspended_by:
        raise Forbidden(suspension.explain("login", slug))
    request.tenant, request.actor = member.tenant, Actor.of_member(member)
    request.META[Actor.IN_REQUEST] = request.actor


class ProblemShown(AbstractContextManager[None]):
    """Catch a `Problem` in a block, so that `show` displays it and uses its HTTP status."""

    def __init__(self, request: PageRequest) -> None:
        self._request = request

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Problem):
            self._request.problem = error
        return isinstance(error, Problem)


def show(request: PageRequest, template: str, context: Mapping[str, Any]) -> HttpResponse:
    status = request.problem.status if request.problem else 200
    return render(request, template, context, status=status)


def done(
    request: PageRequest, message: str, to: str, *parts: object, warning: bool = False
) -> HttpResponse:
    """Redirect to a path or a named page after a change, and show `message` there as plain text."""
    messages.add_message(request, messages.WARNING if warning else messages.SUCCESS, message)
    url = to if to.startswith("/") else url_for(request, to, *parts)
    return HttpResponseRedirect(url, status=303)


def url_for(request: PageRequest, name: str, *parts: object) -> str:
    """Return the path of a named page in the request's tenant. In templates: {% page_url %}."""
    return reverse(name, args=[request.tenant.slug, *parts])


def problem_page(request: HttpRequest, problem: Problem) -> HttpResponse:
    titles = {403: "Not allowed", 404: "Not found", 429: "Not just now"}
    title = titles.get(problem.status, "That did not work")
    if problem.code == "users_call":
        title = "The user's own call"
    context = {"title": title, "problem": problem}
    return render(request, "problem.html", context, status=problem.status)
