"""Finding sources by URL, origin or text, and comparing the revisions of a page."""

from typing import Any

from django import forms
from django.db.models import Min
from django.http import HttpResponse

from agents import access, limits
from agents.errors import NotFound
from agents.gate.urls import locate
from agents.models import Role, Source
from console.pages.common import diff
from console.pages.common.base import PageRequest, ProblemShown, page, show
from console.pages.common.instants import Instant, Until
from console.pages.common.paging import paginate
from console.pages.incidents import fields
from console.pages.incidents.opening import preview_url
from memory.quarantine import source_search
from memory.quarantine.targets import Kind


class Search(forms.Form):
    uri = fields.address("https://vendor.example/page", required=False, label="URL")
    origin = fields.address("https://vendor.example", required=False, label="Origin")
    text = forms.CharField(label="Holds the text", required=False, max_length=limits.REASON_CHARS)
    since = Instant(required=False)
    until = Until(required=False)


@page(Role.SECURITY)
def sources(request: PageRequest) -> HttpResponse:
    form = Search(request.GET)
    context: dict[str, Any] = {"form": form}
    if form.is_valid() and form.has_changed():
        with ProblemShown(request):
            context |= _found(request, form.cleaned_data)
    return show(request, "incidents/sources.html", context)


def _found(request: PageRequest, wanted: dict[str, Any]) -> dict[str, Any]:
    rows = source_search.sources(actor=request.actor, **wanted).select_related(
        "run__agent", "run__user"
    )
    context: dict[str, Any] = {"paged": paginate(request, rows), "site": locate(wanted["uri"])[0]}
    if kind := next((each for each in (Kind.URI, Kind.ORIGIN) if wanted[each]), None):
        # After a search for text, suggest a quarantine from the first fetch that had the text.
        first = rows.aggregate(at=Min("created_at"))["at"] if wanted["text"] else None
        window = first or wanted["since"], wanted["until"]
        context |= {"kind": kind, "all_url": preview_url(request, kind, wanted[kind], *window)}
    if wanted["uri"] and (
        revisions := source_search.revisions(actor=request.actor, uri=wanted["uri"])
    ):
        context |= _compared(request, wanted["uri"], revisions)
    return context


def _compared(
    request: PageRequest, uri: str, revisions: list[source_search.Revision]
) -> dict[str, Any]:
    """Compare the chosen revision, by default the latest, with the previous or the oldest."""
    ids = [each.source for each in revisions]
    if (id := request.GET.get("revision", ids[-1])) not in ids:
        raise NotFound("That is none of this address's revisions.")
    at = ids.index(id)
    against = 0 if "oldest" in request.GET else max(at - 1, 0)
    texts = access.in_tenant(Source, request.actor).in_bulk([ids[against], id])
    erased = any(each.erased_at for each in texts.values())
    before = texts[ids[against]].text if at else ""
    return {
        "revisions": list(enumerate(revisions, 1))[::-1],
        "more_revisions": len(revisions) == source_search.REVISIONS,
        "chosen": revisions[at],
        "number": at + 1,
        "against": against + 1,
        "difference": None if erased else diff.by_sentence(before, texts[id].text),
        "from_here_url": preview_url(request, Kind.URI, uri, revisions[at].first_seen),
    }
