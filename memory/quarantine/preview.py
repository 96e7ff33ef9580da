"""What a quarantine would reach, worked out without changing anything."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import QuerySet

from agents import limits
from agents.actors import Actor
from agents.db.bulk import Among
from agents.models import Call, Exposure, Role, Run, Source
from agents.runs.exposures import exposed
from memory.eligibility import addresses, source_copies
from memory.models import Citation, Record, Snapshot
from memory.quarantine import blocked_stores
from memory.quarantine.blocked_stores import BlockedStore
from memory.quarantine.impact import Seen
from memory.quarantine.targets import Target, address, scope_of


@dataclass(frozen=True)
class Preview:
    target: str  # in its normal form
    sources: int
    records: int
    runs: int
    users: int
    snapshots: int
    waiting_calls: int  # that would be held
    dispatched_calls: int  # made after the exposure
    stores: list[BlockedStore]
    same_text_outside: int  # fetches outside the window that got a text which the case covers
    complete: bool  # false: each count is a lower bound


def preview(*, actor: Actor, target: Target) -> Preview:
    actor.require(Role.SECURITY)
    scope, most = scope_of(actor, target), limits.PREVIEW_NODES
    reached: set[str] = set()
    for rows in (*scope.named, *scope.related):  # they may overlap
        ids = (id for id in rows.values_list("id", flat=True)[: most + 1] if id not in reached)
        reached.update(list(ids)[: most + 1 - len(reached)])
    frontier = set(reached)
    for _ in range(limits.PREVIEW_LEVELS):
        if not frontier or len(reached) > most:
            break
        frontier = _children(frontier) - reached
        reached |= frontier
    counted = list(reached)[:most]
    seen = Seen(actor.tenant_id, _entries(counted), Run.objects.filter(Among(counted)))
    runs = list(seen.runs().values_list("id", flat=True)[: most + 1])
    theirs = Among(runs[:most], "run_id")
    sent = seen.calls().filter(theirs).exclude(dispatched_at=None)[: most + 1].count()
    saved = seen.snapshots(Snapshot.objects.filter(Among(counted))).filter(theirs)
    snapshots = saved[: most + 1].count()
    waiting = Call.objects.filter(theirs, state__in=[Call.State.QUEUED, Call.State.APPROVED])
    return Preview(
        target=scope.value,
        sources=Source.objects.filter(Among(counted)).count(),
        records=Record.objects.filter(Among(counted)).count(),
        runs=len(runs[:most]),
        users=Run.objects.filter(Among(runs[:most])).values("user_id").distinct().count(),
        snapshots=snapshots,
        waiting_calls=waiting.count(),
        dispatched_calls=sent,
        stores=blocked_stores.of(seen),
        same_text_outside=_outside_window(actor, target)[:most].count(),
        complete=not frontier and max(len(reached) + len(runs), sent, snapshots) <= most,
    )


def _outside_window(actor: Actor, target: Target) -> QuerySet[Source]:
    if not (inside := addresses.window(target.since, target.until)):
        return Source.objects.none()
    fetched = address(actor, target.kind, target.value).sources
    return source_copies.same_text_outside(fetched, inside, fetched)


def _entries(refs: Collection[str]) -> QuerySet[Exposure]:
    return Exposure.objects.filter(Among(list(refs), "ref"))


def _children(refs: Collection[str]) -> set[str]:
    """Return the records that cite `refs`, or were written after their run had seen one."""
    citing = Citation.objects.filter(Among(list(refs), "ref")).values_list("record_id", flat=True)
    written = exposed(Record, _entries(refs)).filter(follows_seen=True).values_list("id", flat=True)
    return {id for ids in (citing.distinct(), written) for id in ids[: limits.PREVIEW_NODES + 1]}
