"""A case's impact, cut to a fixed number of rows so that a large case's page stays quick."""

from typing import TypeVar

from django.db.models import Model, QuerySet

from agents import limits
from agents.db.bulk import Among
from agents.models import Call, Run
from memory.models import Case, Snapshot
from memory.quarantine import impact

M = TypeVar("M", bound=Model)


def of(case: Case) -> impact.Reach:
    """Return the impact of the covers nearest to the case's target. Most cases fit whole."""
    covers, more_covers = _first(case.covers.order_by("depth"))
    exposures, more_exposures = _first(impact.exposures(case, covers))
    # The ids are fetched, as building the subquery for each figure takes longer than counting.
    runs = list(impact.runs_of(covers, exposures).values_list("id", flat=True))
    saved, more_saved = _first(Snapshot.objects.filter(run__in=runs))
    made, more_made = _first(Call.objects.filter(run__in=runs))
    more_runs = more_covers or more_exposures
    if more_runs or more_made:
        # Include every call whose outcome is still open. A tenant has few, so query from those.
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
    """Return the first GLANCE_ROWS rows as a filterable queryset, and whether there are more."""
    # Fetch the ids: given a subquery with a limit, PostgreSQL scans the whole table to join it.
    ids = list(rows.values_list("pk", flat=True)[: limits.GLANCE_ROWS + 1])
    if len(ids) <= limits.GLANCE_ROWS:
        return rows.order_by(), False
    return QuerySet(rows.model).filter(Among(ids[:-1])), True
