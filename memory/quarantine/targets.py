"""What a case names, and what it therefore covers from the moment it opens."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.db.bulk import chunks
from agents.errors import Invalid
from agents.models import Run, Source
from memory.eligibility import addresses, source_copies
from memory.eligibility.addresses import Address, watch_key
from memory.models import Case, Record, Snapshot, Watch
from memory.records import twins

Kind = Case.Target
Rows = QuerySet[Any]
EVER = datetime(1900, 1, 1, tzinfo=UTC)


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
    watch: Watch | None = None  # on the target itself, and without its case
    watched: set[str] = field(default_factory=set)  # digests of texts to catch anywhere from now
    version: dict[str, Any] = field(default_factory=dict)  # for the audit log

    def watches(self, case: Case) -> Iterator[Watch]:
        if self.watch:  # `lift` needs it first
            self.watch.case_id = case.id
            yield self.watch
        now = timezone.now()
        for each in self.watched:
            yield Watch(case_id=case.id, key=watch_key(case.tenant_id, "digest", each), since=now)


def scope_of(actor: Actor, target: Target, *, reported: bool = False) -> Scope:
    """Work out what a case on `target` covers. `reported`: a reviewer opens it from a call."""
    if target.kind not in Kind.values:
        raise Invalid(f"A quarantine names one of: {', '.join(Kind.values)}.")
    if target.kind in (Kind.URI, Kind.ORIGIN):
        return _address_scope(actor, target)
    if target.since or target.until:
        raise Invalid("`since` and `until` go only with a `uri` or an `origin`.")
    if target.kind == Kind.RUN:
        return _run_scope(actor, target.value)
    scope = _record_scope if target.kind == Kind.RECORD else _source_scope
    return scope(actor, target.value, reported)


def address(actor: Actor, kind: str, value: str) -> Address:
    """Look up a URI or an origin that a person gave."""
    found = addresses.address(actor.tenant_id, kind, value)
    if kind == Kind.ORIGIN and (not found.value or found.value.startswith(":")):
        raise Invalid("An origin needs its scheme and host, as in https://vendor.example.")
    return found


def _record_scope(actor: Actor, id: str, reported: bool) -> Scope:
    """Cover a record and its twins. A reviewer's report reaches only the untrusted twins."""
    record = access.one(access.in_tenant(Record, actor), id)
    found = [each.id for each in twins.stored(record) if each.taints or not reported]
    named: list[Rows] = [Record.objects.filter(id__in=ids) for ids in chunks([id, *found])]
    return Scope(id, named, version={"version": record.version})


def _source_scope(actor: Actor, id: str, reported: bool) -> Scope:
    """Cover a source and its copies, and watch for more copies."""
    sources = access.in_tenant(Source, actor)
    source = access.one(sources, id)
    version = {"revision": audit.keyed(source.digest)}
    if (which := source_copies.of_source(source, source.text, reported=reported)) is None:
        return Scope(id, [Source.objects.filter(id=id)], version=version)
    watch = Watch(key=watch_key(actor.tenant_id, "digest", source.digest), since=EVER)
    version["watch_digest"] = watch.key
    named = sources.filter(which, source_copies.same_text(source.digest))
    return Scope(id, [named], watch=watch, version=version)


def _run_scope(actor: Actor, id: str) -> Scope:
    """Cover a run and all that it wrote, and as descendants the runs it could pass text to."""
    run = access.one(access.in_tenant(Run, actor), id)
    named: list[Rows] = [Run.objects.filter(id=id), run.records.all(), run.snapshots.all()]
    related: list[Rows] = []
    if others := _downstream_runs(run):
        later = Q(run__in=others, created_at__gte=run.created_at)
        related = [
            Run.objects.filter(id__in=others),
            Record.objects.filter(later, follows_seen=True),
            Snapshot.objects.filter(later),
        ]
    return Scope(id, named, related, version={"position": run.position})


def _downstream_runs(run: Run) -> list[str]:
    """Return the run's family, the runs that continue or read for those, and so on in turn.

    A branch and its parent count as one family here, as lineage passes both ways between them.
    """
    linked = Run.objects.filter(lock=run.lock).exclude(ended_at__lt=run.created_at).order_by("id")
    rows = list(linked.values_list("id", "family", "branch_of__family", "continues", "planner"))
    ids, families, count = {run.id}, {run.family}, 0
    while count < (count := len(ids) + len(families)):  # in this order, one pass finds nearly all
        for id, family, parents_family, *above in rows:
            own = {family, parents_family or family}
            if own & families or ids.intersection(above):
                ids.add(id)
                families |= own
    return sorted(ids - {run.id})


def _address_scope(actor: Actor, target: Target) -> Scope:
    """Cover an address's fetches inside the window and, for a URI, copies of their texts."""
    since, until = target.since, target.until
    if since and until and until < since:
        raise Invalid("`until` is before `since`.")
    if not 0 < len(target.value.strip()) <= limits.URI_CHARS:
        raise Invalid(f"A URI is 1 to {limits.URI_CHARS} characters.")
    place = address(actor, target.kind, target.value)
    if ":" not in place.value.lstrip(":").partition("/")[0] and not place.sources.exists():
        raise Invalid("No source has that URI. A web address needs its scheme, such as https://.")
    inside = addresses.window(since, until)
    texts = source_copies.suspect_texts(place.sources, since, until)
    named: list[Rows] = [place.sources.filter(inside)]
    if target.kind == Kind.URI:
        anywhere = access.in_tenant(Source, actor).filter(inside)
        named += [anywhere.filter(digest__in=digests) for digests in chunks(texts)]

    watch = Watch(key=place.watch_key, since=since or EVER, until=until)
    # Log enough to open the case again after a restore, without logging the address.
    window = {"since": since, "until": until}
    logged = {name: moment.isoformat() for name, moment in window.items() if moment}
    version = {"watch_digest": place.watch_key, **logged}
    return Scope(place.value, named, watch=watch, watched=texts, version=version)
