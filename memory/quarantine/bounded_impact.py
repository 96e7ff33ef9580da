"""The part of a case that its page counts. Of a large one, that takes no longer as it grows."""

from typing import TypeVar

from django.db.models import Model, QuerySet

from agents import limits
from agents.db.bulk import Among
from agents.models import Call, Run
from memory.models import Case, Snapshot
from memory.quarantine import impact

M = TypeVar("M", bound=Model)


def of(case: Case) -> impact.Reach:
    """The covers nearest to what the case names, and what came of those. Of most cases, all."""
    covers, more_covers = _first(case.covers.order_by("depth"))
    exposures, more_exposures = _first(impact.exposures(case, covers))
    # Fetched, as building the subquery anew in each figure takes longer than counting.
    runs = list(impact.runs_of(covers, exposures).values_list("id", flat=True))
    saved, more_saved = _first(Snapshot.objects.filter(run__in=runs))
    made, more_made = _first(Call.objects.filter(run__in=runs))
    more_runs = more_covers or more_exposures
    if more_runs or more_made:
        # No call that awaits an answer is left out. A tenant has few, so start from those.
        states = [Call.State.DISPATCHED, Call.State.UNKNOWN]
        unsettled = Call.objects.filter(tenant_id=case.tenant_id, state__in=states)
        made = Call.objects.filter(id__in=made.values("id").union(unsettled.values("id")))
    cut = {
        "covers": more_covers,
        "runs": more_runs,
        "snapshots": more_runs or more_saved,
        "calls": more_runs or more_made,
    }
    return impact.Reach(
        case=case,
        covers=covers,
        exposures=exposures,
        runs=Run.objects.filter(id__in=runs),
        snapshots=impact.snapshots(case, saved),
        calls=impact.calls(case, made),
        cut=frozenset(name for name, more in cut.items() if more),
    )


def _first(rows: QuerySet[M]) -> tuple[QuerySet[M], bool]:
    """The first of `rows`, in a form that can still be filtered, and whether there are more."""
    # By their ids. Given a subquery with a limit, PostgreSQL scans the whole table to join it.
    ids = list(rows.values_list("pk", flat=True)[: limits.GLANCE_ROWS + 1])
    if len(ids) <= limits.GLANCE_ROWS:
        return rows.order_by(), False
    return QuerySet(rows.model).filter(Among(ids[:-1])), True
