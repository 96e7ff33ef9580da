"""Drafts: what a person typed into a form that was not saved because their session had ended.

The person signs in and comes back to the form's page with `?draft=ID`. That is a GET, so the
draft is only shown: nothing happens until they send the form again.
"""

import json
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict

from console.pages.common import sealed
from console.pages.common.stamps import Stamp

PARAMETER = "draft"
PASSWORDS = re.compile(r"secret|code|credential|(old)?password\d?")  # names of fields never kept
_TOKENS = re.compile(r"_.*|csrfmiddlewaretoken|replayed")  # names of fields that nobody typed


@dataclass
class Draft:
    """For parts/draft.html. `values` is empty if the draft has expired, or is someone else's."""

    id: str
    url: str
    values: QueryDict
    action: str = ""  # the path that the form was sent to
    lost_something: bool = False  # the form had a password or a file, which are never kept
    expired: bool = False
    foreign: bool = False
    taken: bool = False  # the view has filled its form with the values, so forms.js need not

    def typed(self) -> list[tuple[str, str, str]]:
        """Return each field's name, its values as text, and its values as JSON for forms.js."""
        fields = (each for each in self.values.lists() if not _TOKENS.fullmatch(each[0]))
        return [(name, "\n".join(texts), json.dumps(texts)) for name, texts in fields]


def keep(request: HttpRequest, stamp: Stamp) -> HttpResponse:
    """Keep the posted values as a draft, and send the browser to it, through sign-in if needed."""
    fields = dict(request.POST.lists())
    passwords = [fields.pop(name) for name in list(fields) if PASSWORDS.fullmatch(name)]
    draft = {
        "person": stamp.person,
        "action": request.path,
        "fields": fields,
        "lost_something": bool(request.FILES) or any(map(any, passwords)),
    }
    sealed.reserve(_key(stamp.id))
    sealed.write(_key(stamp.id), draft)
    url = f"{stamp.page}{'&' if urlsplit(stamp.page).query else '?'}{PARAMETER}={stamp.id}"
    if request.user.is_authenticated:
        return HttpResponseRedirect(url, status=303)
    messages.warning(
        request,
        "Your session had ended, so nothing was saved. Sign in again to get back what you typed.",
    )
    return redirect_to_login(url)


def open_from(request: HttpRequest) -> Draft | None:
    """Return the draft that the URL names. Remove the parameter, so that no link repeats it."""
    if PARAMETER not in request.GET or not request.user.is_authenticated:
        return None
    url, query = request.get_full_path(), request.GET.copy()
    id = query.pop(PARAMETER)[-1]
    request.META["QUERY_STRING"] = query.urlencode()
    request.GET = QueryDict(query.urlencode())
    if request.method != "GET" or request.headers.get("HX-Request"):
        return None
    kept, values = sealed.read(_key(id)), QueryDict(mutable=True)
    if not kept or kept["person"] != request.user.pk:
        return Draft(id, url, values, expired=not kept, foreign=bool(kept))
    for name, texts in kept["fields"].items():
        values.setlist(name, texts)
    return Draft(id, url, values, kept["action"], kept["lost_something"])


def sent(request: HttpRequest) -> QueryDict | None:
    """Return the values for a page's form: those posted, or those in a draft of that form."""
    if request.method == "POST":
        return request.POST
    draft: Draft | None = getattr(request, "draft", None)
    if not (draft and draft.action == request.path):
        return None
    draft.taken = True
    return draft.values


def discard(id: str) -> None:
    sealed.delete(_key(id))


def _key(id: str) -> str:
    return f"draft:{id}"
