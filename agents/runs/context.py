"""Adding to a run's context, and to its relatives'. Lock the run before changing its context."""

from collections.abc import Collection, Sequence

from django.db.models import QuerySet, Value
from django.db.models.expressions import Expression, RawSQL

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import insert_each
from agents.db.compiled import compiled, insert, update
from agents.gate.context import CLEAN, Context
from agents.models import Run, TaintEvent
from agents.models.runs import CONTEXT_COLUMNS
from agents.runs import exposures
from agents.runs.exposures import Entry, Position, hand_off

Cause = TaintEvent.Cause
Why = tuple[Cause, str]  # what tainted a run, and the id that `TaintEvent.ref` describes

# The runs that one run can pass text to: its parents, the live runs of its family, the live
# branches and continuations of any of those, and so on in turn. A branch's parent is not one.
_RELATED = """
    WITH RECURSIVE related(id, parent_id) AS (
        SELECT id, parent_id FROM agents_run WHERE id = %s
        UNION
        SELECT other.id, other.parent_id FROM related CROSS JOIN agents_run other
        WHERE other.id = related.parent_id
            OR (other.family = related.id AND other.ended_at IS NULL)
            OR (other.branch_of_id = related.id AND other.ended_at IS NULL)
            OR other.continues_id = related.id
    ) SELECT id FROM related
"""

# A condition on runs, which memory supplies. Read with the run, it saves most checks their query.
no_quarantine: Expression = Value(False)


def lock(run: Run) -> Run:
    """Lock the run for this transaction and return it as it is now.

    Context flows in every direction among related runs, so no order of row locks would be free of
    deadlock. Instead, all runs that are linked in any way share one lock.
    """
    locks.share_tenant(run.tenant_id, then=run.lock)
    found = _locked(run.id, run.lock)  # nothing, if it has just been given an older run's lock
    return found[0] if found else lock(Run.objects.get(id=run.id))


@compiled
def _locked(id: str, lock: str) -> QuerySet[Run]:
    rows = Run.objects.select_for_update(of=["self"], no_key=True)
    rows = rows.annotate(no_quarantine=no_quarantine)  # type: ignore[no-redef]  # it has a default
    return rows.select_related("tenant", "agent", "user").filter(id=id, lock=lock)


def lock_all(run_ids: Sequence[str]) -> None:
    """Take these runs' locks. Call this before locking runs that may be unrelated.

    The youngest lock goes first: a run only ever moves to an older lock, so the order holds even
    if that happens meanwhile.
    """
    held: set[str] = set()
    while wanted := set(Run.objects.filter(id__in=run_ids).values_list("lock", flat=True)) - held:
        held.add(youngest := max(wanted))
        locks.exclusive(youngest)


def propagate(
    actor: Actor,
    run: Run,
    gained: Context = CLEAN,
    entries: Sequence[Entry] = (),
    *,
    why: Why | None = None,
    alone: bool = False,
) -> None:
    """Add to the context and exposures of a run and, unless `alone`, of the runs related to it.

    The server cannot see when a parent and its children talk, or when a late result joins a
    conversation that has moved on. So those runs gain the context at once, unreported.

    If `gained` is tainted, `why` is recorded. It may be left out for a run that is tainted already.
    """
    grows = bool(entries) or run.context.join(gained) != run.context
    others = _related_runs(run) if grows and not alone else []
    causes = {run: why} if gained.tainted and why else {}
    families = {run.family, *(other.family for other in others if other.branch_of_id)}
    for other in others:
        if gained.tainted and not other.tainted:
            cause = Cause.RELATED_RUN if other.family in families else Cause.CONTINUED_RUN
            causes[other] = (cause, run.id)
    _record_taint(actor, causes)
    passes_up = not alone and (entries or (gained.private and not run.private))
    _add(run, others, gained, entries)
    if passes_up:
        _pass_up([run, *others], Context(private=gained.private), exposed=bool(entries))


def _pass_up(reached: list[Run], gained: Context, *, exposed: bool) -> None:
    """Tell the parents of any branches among `reached`, their relatives, and so on upwards.

    Whether a branch finishes or fails can depend on all that it read. So its parent gains that as
    lineage, and becomes private with it, but keeps its own taint and audience.
    """
    done = {each.id for each in reached}
    while branch := next((each for each in reached if _has_parent_outside(each, done)), None):
        parent = Run.objects.select_for_update(no_key=True).get(branches=branch)
        others = [each for each in _related_runs(parent) if each.id not in done]
        _add(parent, others, gained, [hand_off(branch, indirect=True)] if exposed else [])
        reached = [*reached, parent, *others]
        done.update(each.id for each in reached)


def _has_parent_outside(run: Run, ids: Collection[str]) -> bool:
    return run.branch_of_id is not None and run.branch_of_id not in ids


def _add(run: Run, others: Sequence[Run], gained: Context, entries: Sequence[Entry]) -> None:
    starts = {Position.of(each): each.created_at for each in (*reversed(others), run)}
    ends, changed = exposures.extend(run, entries, starts), []
    for each in (run, *others):
        before = each.context_columns()
        each.context = each.context.join(gained)
        each.log, each.position = ends[Position.of(each)]
        changed += [each] if each.context_columns() != before else []
    if len(changed) == 1:
        update(changed[0], *CONTEXT_COLUMNS)
    elif changed:  # an upsert is the ORM's quickest way to give each row its own values
        Run.objects.bulk_create(
            changed, update_conflicts=True, update_fields=CONTEXT_COLUMNS, unique_fields=["id"]
        )


def taint_all(actor: Actor, runs: QuerySet[Run], cause: Cause, ref: str) -> None:
    """Taint the clean ones among `runs`, but no related run. Lock the tenant exclusively first."""
    clean, why = runs.filter(tainted=False), {"cause": cause, "ref": ref}
    insert_each(TaintEvent(**why), "run_id", clean.values("id"))
    audit.record_each(actor, "run.tainted", clean, **why)
    clean.update(tainted=True)


def _record_taint(actor: Actor, causes: dict[Run, Why]) -> None:
    events = [(run, {"cause": cause, "ref": ref}) for run, (cause, ref) in causes.items()]
    insert(*(TaintEvent(run_id=run.id, **why) for run, why in events))
    if first := [(run, why) for run, why in events if not run.tainted]:
        audit.record_all([audit.event(actor, "run.tainted", run.id, **why) for run, why in first])


def _related_runs(run: Run) -> list[Run]:
    if not (run.linked or run.parent_id):
        return []
    related = Run.objects.filter(id__in=RawSQL(_RELATED, [run.id]))  # noqa: S611 - a constant
    return list(related.exclude(id=run.id).order_by("id").select_for_update(no_key=True))
