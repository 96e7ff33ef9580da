"""Searching a tenant's sources, and a page's revisions, for the cause of an incident."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Exists, Max, Min, OuterRef, QuerySet
from django.db.models.functions import Length

from agents import access
from agents.actors import Actor
from agents.models import Role, Source
from agents.text import storable
from memory.eligibility.addresses import window
from memory.eligibility.quarantines import binding_covers
from memory.quarantine.targets import Kind, address

REVISIONS = 200
_COVERED = Exists(binding_covers().filter(ref=OuterRef("id")))


@dataclass(frozen=True)
class Revision:
    digest: str
    source: str  # the id of its first fetch
    first_seen: datetime
    last_seen: datetime
    fetches: int
    chars: int
    quarantined: bool  # true if any of its fetches is


def sources(
    *,
    actor: Actor,
    uri: str = "",
    origin: str = "",
    text: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[Source]:
    """Return the sources that match every given filter, each annotated with `quarantined`."""
    actor.require(Role.SECURITY)
    rows = access.in_tenant(Source, actor)
    for kind, value in ((Kind.URI, uri), (Kind.ORIGIN, origin)):
        rows = rows & address(actor, kind, value).sources if value else rows
    rows = rows.filter(window(since, until))
    rows = rows.filter(text__icontains=storable(text)) if text else rows
    return rows.annotate(quarantined=_COVERED).defer("text")


def revisions(*, actor: Actor, uri: str) -> list[Revision]:
    """Return the latest distinct texts that a URI has served, oldest first."""
    actor.require(Role.SECURITY)
    fetched = address(actor, Kind.URI, uri).sources
    found = fetched.exclude(kind=Source.Kind.TOOL_ERROR).values("digest")
    rows = found.annotate(
        source=Min("id"),
        first_seen=Min("created_at"),
        last_seen=Max("created_at"),
        fetches=Count("id"),
        chars=Max(Length("text")),
        covered=Count("id", filter=_COVERED),
    )
    latest: list[dict] = list(rows.order_by("-first_seen")[:REVISIONS])  # type: ignore[type-arg,arg-type]  # rows of values()
    return [Revision(quarantined=bool(row.pop("covered")), **row) for row in reversed(latest)]
