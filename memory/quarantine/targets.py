"""What a case names, and what it therefore covers from the moment it opens."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import access, audit, limits
from agents.bulk import chunks
from agents.errors import Invalid
from agents.gate import urls
from agents.identity.actors import Actor
from agents.models import Role, Run, Source
from agents.text import digest, storable
from memory.eligibility import distinctive, watch_key
from memory.models import Case, Record, Snapshot, Watch
from memory.quarantine import twins

Kind = Case.Target
Rows = QuerySet[Any]
_EVER = datetime(1900, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Target:
    kind: str
    value: str  # an id, a URI or an origin
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Scope:
    value: str  # the target, in its normal form
    named: list[Rows]
    related: list[Rows] = field(default_factory=list)  # covered as descendants
    watches: Iterator[Watch] = field(default_factory=lambda: iter(()))  # without their case
    version: dict[str, Any] = field(default_factory=dict)  # for the audit log


def scope_of(actor: Actor, target: Target) -> Scope:
    if target.kind not in Kind.values:
        raise Invalid(f"A quarantine names one of: {', '.join(Kind.values)}.")
    if target.kind in (Kind.URI, Kind.ORIGIN):
        return _place(actor, target)
    if target.since or target.until:
        raise Invalid("`since` and `until` go only with a `uri` or an `origin`.")
    return {"record": _record, "source": _source, "run": _run}[target.kind](actor, target.value)


def address(kind: str, value: str) -> tuple[str, dict[str, str]]:
    """The normal form of a URI or an origin, and the filter that finds its sources."""
    origin, uri = urls.locate(storable(value).strip())
    if kind == Kind.URI:
        return uri, {"uri_key": digest(uri)}
    if not origin or origin.startswith(":"):
        raise Invalid("An origin needs its scheme and host, as in https://vendor.example.")
    return origin, {"origin": origin}


def _record(actor: Actor, id: str) -> Scope:
    """With its twins."""
    record = access.one(access.in_tenant(Record, actor), id)
    named: list[Rows] = [
        Record.objects.filter(id__in=ids) for ids in chunks([id, *twins.stored(record)])
    ]
    return Scope(id, named, version={"version": record.version})


def _source(actor: Actor, id: str) -> Scope:
    """With its copies. A reviewer reaches those only if no copy can be one by chance."""
    sources = access.in_tenant(Source, actor)
    source = access.one(sources, id)
    version = {"revision": audit.keyed(source.digest)}
    alone = Source.objects.filter(id=id)
    if not source.text.strip() or not (actor.has(Role.SECURITY) or distinctive(alone).exists()):
        return Scope(id, [alone], version=version)
    watch = Watch(key=watch_key(actor.tenant_id, "digest", source.digest), since=_EVER)
    version["watch_digest"] = watch.key
    digests = [source.digest, audit.keyed(source.digest)]  # an expired copy keeps the latter
    return Scope(id, [sources.filter(digest__in=digests)], watches=iter([watch]), version=version)


def _run(actor: Actor, id: str) -> Scope:
    """All that it wrote, and as descendants the runs that it could pass text to."""
    run = access.one(access.in_tenant(Run, actor), id)
    named: list[Rows] = [Run.objects.filter(id=id), run.records.all(), run.snapshots.all()]
    related: list[Rows] = []
    if others := _listeners(run):
        later = Q(run__in=others, created_at__gte=run.created_at)
        related = [
            Run.objects.filter(id__in=others),
            Record.objects.filter(later, follows_seen=True),
            Snapshot.objects.filter(later),
        ]
    return Scope(id, named, related, version={"position": run.position})


def _listeners(run: Run) -> list[str]:
    """Its family, the runs that continue or read for any of those, their families, and so on."""
    circle = Run.objects.filter(user_id=run.user_id, circle=run.circle).exclude(id=run.id)
    circle = circle.exclude(ended_at__lt=run.created_at)
    waiting = list(circle.values_list("id", "family", "continues_id", "planner_id"))
    ids, families = {run.id}, {run.family}
    while found := [row for row in waiting if row[1] in families or ids.intersection(row[2:])]:
        ids.update(row[0] for row in found)
        families.update(row[1] for row in found)
        waiting = [row for row in waiting if row[0] not in ids]
    return sorted(ids - {run.id})


def _place(actor: Actor, target: Target) -> Scope:
    since, until = target.since or _EVER, target.until
    if until and until < since:
        raise Invalid("`until` is before `since`.")
    if not 0 < len(target.value.strip()) <= limits.URI_CHARS:
        raise Invalid(f"A URI is 1 to {limits.URI_CHARS} characters.")
    value, match = address(target.kind, target.value)
    sources = access.in_tenant(Source, actor).filter(**match)
    if ":" not in value.lstrip(":").partition("/")[0] and not sources.exists():
        raise Invalid("No source has that URI. A web address needs its scheme, such as https://.")
    sources = sources.filter(created_at__gte=since)
    sources = sources.filter(created_at__lte=until) if until else sources

    [(column, key)] = match.items()
    watched = watch_key(actor.tenant_id, column, key)

    def watches() -> Iterator[Watch]:
        now = timezone.now()
        yield Watch(key=watched, since=since, until=until)
        for each in distinctive(sources).values_list("digest", flat=True).distinct().iterator():
            yield Watch(key=watch_key(actor.tenant_id, "digest", each), since=now)

    # Enough to open the case again after a restore, without the address.
    window = {"since": target.since, "until": until}
    logged = {name: moment.isoformat() for name, moment in window.items() if moment}
    return Scope(value, [sources], watches=watches(), version={"watch_digest": watched, **logged})
