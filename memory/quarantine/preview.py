"""What a quarantine would reach, worked out without changing anything."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Min, QuerySet

from agents import limits
from agents.actors import Actor
from agents.models import Call, Exposure, Role, Run, Source
from memory.eligibility import addresses, source_copies
from memory.models import Citation, Record, Snapshot
from memory.quarantine import blocked_stores
from memory.quarantine.blocked_stores import BlockedStore
from memory.quarantine.impact import exposure_cutoff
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
    # For each run, the position of its first exposure.
    first = dict.fromkeys(Run.objects.filter(id__in=reached).values_list("id", flat=True), 0)
    frontier = set(reached)
    for _ in range(limits.PREVIEW_LEVELS):
        if not frontier or len(reached) + len(first) > most:
            break
        frontier = _children(frontier, first) - reached
        reached |= frontier
    runs = list(first)[:most]
    calls = Call.objects.filter(run_id__in=runs)
    gone = calls.exclude(dispatched_at=None).values_list("run_id", exposure_cutoff(actor.tenant_id))
    sent = list(gone[: most + 1])
    saved = Snapshot.objects.filter(run_id__in=runs).values_list("id", "run_id", "position")
    snapshots = list(saved[: most + 1])
    sizes = (len(reached) + len(first), len(sent), len(snapshots))
    counted = list(reached)[:most]
    return Preview(
        target=scope.value,
        sources=Source.objects.filter(id__in=counted).count(),
        records=Record.objects.filter(id__in=counted).count(),
        runs=len(runs),
        users=Run.objects.filter(id__in=runs).values("user_id").distinct().count(),
        snapshots=sum(id in reached or 0 < first[run] <= at for id, run, at in snapshots),
        waiting_calls=calls.filter(state__in=[Call.State.QUEUED, Call.State.APPROVED]).count(),
        dispatched_calls=sum(first[run] <= position for run, position in sent),
        stores=blocked_stores.after(actor.tenant_id, {run: first[run] for run in runs}),
        same_text_outside=_outside_window(actor, target)[:most].count(),
        complete=not frontier and max(sizes) <= most,
    )


def _outside_window(actor: Actor, target: Target) -> QuerySet[Source]:
    if not (inside := addresses.window(target.since, target.until)):
        return Source.objects.none()
    fetched = address(actor, target.kind, target.value).sources
    return source_copies.same_text_outside(fetched, inside, fetched)


def _children(refs: Collection[str], first: dict[str, int]) -> set[str]:
    """Return the records that descend directly from `refs`. Add the exposed runs to `first`."""
    seen = Exposure.objects.filter(ref__in=refs).values_list("run_id").annotate(at=Min("position"))
    fresh: dict[str, int] = dict(seen[: limits.PREVIEW_NODES + 1])
    first.update({run: min(at, first.get(run, at)) for run, at in fresh.items()})
    citing = Citation.objects.filter(ref__in=refs).values_list("record_id", flat=True).distinct()
    children = set(citing[: limits.PREVIEW_NODES + 1])
    written = Record.objects.filter(run_id__in=fresh, follows_seen=True)
    for id, run, position in written.values_list("id", "run_id", "position").iterator():
        if len(children) > limits.PREVIEW_NODES:
            break
        if run and position >= fresh[run]:
            children.add(id)
    return children
