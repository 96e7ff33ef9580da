"""A tenant's records: filtered, and searched."""

from itertools import islice

from django import forms
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse, HttpResponseRedirect
from django.utils import timezone

from agents import access, limits
from console.pages.common import fields
from console.pages.common.base import PageRequest, page, show
from console.pages.common.links import link_to
from console.pages.common.paging import Paged, paginate
from console.pages.memory import status
from console.pages.memory.privacy import private_records
from console.pages.memory.shared import shared_choice
from memory.eligibility.quarantines import binding_covers
from memory.models import Citation, Namespace, Record
from memory.rules import authority
from memory.search.query import ranked

_WORDS = 16  # in a search across the tenant, where each word is compared with every record


def _status_filters() -> dict[str, Q]:
    now, active = timezone.now(), Q(state=Record.State.ACTIVE)
    covered = Q(id__in=binding_covers().values("ref"))
    superseded, expired = Q(superseded_at__lte=now), Q(valid_until__lte=now)
    return {
        "in use": active & ~covered & ~superseded & ~expired & ~Q(valid_from__gt=now),
        "held": Q(state=Record.State.HELD),
        "waiting for its user": Q(awaits=Record.Awaits.USER),
        "disputed": Q(dispute__isnull=False),
        "quarantined": covered,
        "superseded": active & superseded,
        "expired": active & expired,
        "rejected": Q(state=Record.State.REJECTED),
        "erased": Q(state=Record.State.ERASED),
    }


class Filters(forms.Form):
    q = fields.text("Words, or an id", most=limits.QUERY_CHARS, label="Search")
    user = fields.text("Exact name")
    namespace = fields.choice([])
    kind = fields.choice(Record.Kind.choices)
    authority = fields.choice((each, each.capitalize()) for each in reversed(authority.ORDER))
    standing = fields.choice(((s, s.capitalize()) for s in _status_filters()), label="Status")
    origin = fields.text("Any id", label="Comes from")

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request.GET)
        self.actor = request.actor
        self.fields["namespace"] = shared_choice(request.actor, blank="Any")

    def clean_q(self) -> str:
        query: str = self.cleaned_data["q"]
        if len(query.split()) > _WORDS and not (
            self.data.get("user") or self.data.get("namespace")
        ):
            raise forms.ValidationError(f"Use up to {_WORDS} words, or name a user or namespace.")
        return query

    def namespaces(self) -> list[str] | None:
        """Return the ids of the named user's namespace and the shared one, or None for all."""
        user, name = self.cleaned_data["user"], self.cleaned_data["namespace"]
        if not (user or name):
            return None
        named = Q(user__name=user) | Q(user=None, name=name)
        found = access.in_tenant(Namespace, self.actor).filter(named)
        return list(found.values_list("id", flat=True))

    def conditions(self) -> list[Q]:
        wanted = self.cleaned_data
        origin = wanted["origin"]
        citing = Citation.objects.filter(ref=origin).values("record")
        conditions = {
            "kind": Q(kind=wanted["kind"]),
            "authority": Q(authority=wanted["authority"]),
            "standing": _status_filters().get(wanted["standing"], Q()),
            "origin": Q(run_id=origin) | Q(batch=origin) | Q(id__in=citing),
        }
        return [condition for name, condition in conditions.items() if wanted[name]]


@page()
def records(request: PageRequest) -> HttpResponse:
    form = Filters(request)
    rows = access.in_tenant(Record, request.actor).select_related("namespace__user")
    paged: Paged[Record] = Paged([], "", "")
    by_rank = False
    if form.is_valid():
        query, namespaces = form.cleaned_data["q"], form.namespaces()
        if url := link_to(request, query):
            return HttpResponseRedirect(url)
        rows = rows.filter(*form.conditions()).defer("claims", "detail", "roots", "caveats")
        if query:  # or a search would tell what a hidden record says
            rows = rows.exclude(Exists(private_records(request.actor).filter(id=OuterRef("id"))))
        if namespaces is not None:
            rows = rows.filter(namespace_id__in=namespaces)
        if by_rank := bool(query and namespaces):
            paged = _best_first(request, rows, namespaces or [], query)
        else:  # The search index can rank records only within given namespaces.
            paged = paginate(request, rows.filter(*(Q(text__icontains=w) for w in query.split())))
    shown = status.rows(request.actor, paged.rows)
    context = {"form": form, "paged": paged, "rows": shown, "by_rank": by_rank}
    return show(request, "memory/records.html", context)


def _best_first(
    request: PageRequest, rows: QuerySet[Record], namespaces: list[str], query: str
) -> Paged[Record]:
    best = list(islice(ranked(namespaces, query), limits.RANKED_RECORDS))
    passing = set(rows.filter(id__in=best).values_list("id", flat=True))
    pages = Paginator([id for id in best if id in passing], limits.PAGE_SIZE)
    ids = pages.get_page(request.GET.get("page"))
    found = rows.in_bulk(list(ids))

    def link(number: int) -> str:
        filters = request.GET.copy()
        filters["page"] = str(number)
        return f"?{filters.urlencode()}"

    return Paged(
        [found[id] for id in ids if id in found],
        link(ids.number + 1) if ids.has_next() else "",
        link(1) if ids.has_previous() else "",
    )
