"""A run's context, and how it passes from run to run. Lock the run before changing its context."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import Q, QuerySet

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import insert_each
from agents.db.compiled import compiled, insert, update
from agents.models import Exposure, Run, TaintEvent

Cause = TaintEvent.Cause


@dataclass(frozen=True)
class ContextDelta:
    """An addition to a run's context."""

    exposures: Mapping[str, bool] = field(default_factory=dict)  # ref -> indirect, in order
    taint: tuple[Cause, str] | None = None  # why, and from what
    private: bool = False


def lock(run: Run) -> Run:
    """Lock the run for this transaction and return it as it is now.

    Context flows in every direction among related runs, so no order of row locks would be free of
    deadlock. Instead, all runs linked by parents and continuations (a circle) share one lock.
    """
    locks.share_tenant(run.tenant_id, then=f"circle:{run.circle}")
    found = _locked(run.id, run.circle)  # nothing, if its circle has just joined an older one
    return found[0] if found else lock(Run.objects.get(id=run.id))


@compiled
def _locked(id: str, circle: str) -> QuerySet[Run]:
    rows = Run.objects.select_for_update(of=["self"], no_key=True)
    return rows.select_related("tenant", "agent", "user").filter(id=id, circle=circle)


def lock_circles(run_ids: Sequence[str]) -> None:
    """Lock the circles of these runs. Call this before locking runs that may be unrelated.

    The youngest circle goes first: a circle only ever joins an older one, so the order holds
    even if that happens meanwhile.
    """
    held: set[str] = set()
    while wanted := set(Run.objects.filter(id__in=run_ids).values_list("circle", flat=True)) - held:
        held.add(youngest := max(wanted))
        locks.exclusive(f"circle:{youngest}")


def exposures_of(run_id: str, position: int) -> dict[str, bool]:
    seen = Exposure.objects.filter(run_id=run_id, position__lte=position).order_by("position")
    return dict(seen.values_list("ref", "indirect"))


@compiled
def seen_after(run_id: str, position: int) -> QuerySet[Exposure, str]:
    seen = Exposure.objects.filter(run_id=run_id, position__gt=position)
    return seen.values_list("ref", flat=True)


@compiled
def _among(run_id: str, refs: Collection[str]) -> QuerySet[Exposure, str]:
    return Exposure.objects.filter(run_id=run_id, ref__in=refs).values_list("ref", flat=True)


def hand_off(run: Run, cause: Cause) -> ContextDelta:
    """Return the whole of a run's context, as an addition to another run's."""
    taint = (cause, run.id) if run.tainted else None
    return ContextDelta(exposures_of(run.id, run.position), taint, run.private)


def propagate(actor: Actor, run: Run, delta: ContextDelta) -> None:
    """Add to the context of a run, and of every run that it can pass text to.

    The server cannot see when a parent and its children talk, or when a late result joins a
    conversation that has moved on. So those runs gain the context at once, unreported.
    """
    if not apply(actor, run, delta):
        return
    for other in _related_runs(run):
        cause = Cause.RELATED_RUN if other.family == run.family else Cause.CONTINUED_RUN
        taint = (cause, run.id) if delta.taint and not other.tainted else None
        apply(actor, other, replace(delta, taint=taint))


def apply(actor: Actor, run: Run, delta: ContextDelta) -> bool:
    """Add to the context of this run alone, and return whether the context changed."""
    before = (run.tainted, run.private, run.position)
    if delta.exposures:
        _expose(run, delta.exposures)
    if delta.taint:
        cause, ref = delta.taint
        insert(TaintEvent(run_id=run.id, cause=cause, ref=ref))
        if not run.tainted:
            audit.record(actor, "run.tainted", run.id, cause=cause, ref=ref)
        run.tainted = True
    run.private |= delta.private
    if before == (run.tainted, run.private, run.position):
        return False
    update(run, "tainted", "private", "position")
    return True


def taint_all(actor: Actor, runs: QuerySet[Run], cause: Cause, ref: str) -> None:
    """Taint the clean ones among `runs`, but no related run. Lock the tenant exclusively first."""
    clean, why = runs.filter(tainted=False), {"cause": cause, "ref": ref}
    insert_each(TaintEvent(**why), "run_id", clean.values("id"))
    insert_each(audit.event(actor, "run.tainted", "", **why), "subject", clean.values("id"))
    clean.update(tainted=True)


def _expose(run: Run, exposures: Mapping[str, bool]) -> None:
    if len(exposures) < run.position:
        known = set(_among(run.id, exposures))
    else:
        known = set(seen_after(run.id, 0) if run.position else ())
    new = [ref for ref in exposures if ref not in known]
    insert(
        *(
            Exposure(run_id=run.id, position=position, ref=ref, indirect=exposures[ref])
            for position, ref in enumerate(new, run.position + 1)
        )
    )
    run.position += len(new)


def _related_runs(run: Run) -> Iterator[Run]:
    """Lock and yield the family's live runs, their ancestors, their continuations and so on."""
    reached, frontier = {run.id}, [run]
    while frontier := [each for each in frontier if each.linked or each.parent_id]:
        families = {each.family for each in frontier}
        parents = {each.parent_id for each in frontier}
        related = Q(family__in=families, ended_at=None) | Q(id__in=parents)
        rows = Run.objects.filter(related | Q(continues__in=frontier)).order_by("id")
        frontier = [each for each in rows.select_for_update(no_key=True) if each.id not in reached]
        reached.update(each.id for each in frontier)
        yield from frontier
