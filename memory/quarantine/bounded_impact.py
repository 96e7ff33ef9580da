"""A case's impact, cut to a fixed number of rows so that a large case's page stays quick."""

from dataclasses import replace
from typing import TypeVar

from django.db.models import Exists, Model, OuterRef, QuerySet

from agents import limits
from agents.db.bulk import Among
from agents.models import Call, Exposure, Run
from agents.runs.exposures import seen_by
from memory.models import Case
from memory.quarantine import impact

M = TypeVar("M", bound=Model)


def of(case: Case) -> impact.Reach:
    """Return the impact of the covers nearest to the case's target. Most cases fit whole."""
    covers, more_covers = _first(case.covers.order_by("depth"))
    seen = impact.Seen.of(case, covers)
    entries, more_entries = _first(seen.entries)
    # A tenant has few calls whose outcome is still open, and every one of them must be included.
    states = [Call.State.DISPATCHED, Call.State.UNKNOWN]
    unsettled = Call.objects.filter(tenant_id=case.tenant_id, state__in=states)
    if more_covers or more_entries:
        covered = Exists(case.covers.filter(ref=OuterRef("ref"), revalidated=False))
        theirs, _ = _first(seen_by(Run.objects.filter(calls__in=unsettled)).filter(covered))
        ids = [id for rows in (entries, theirs) for id in rows.values_list("id", flat=True)]
        seen = replace(seen, entries=Exposure.objects.filter(Among(ids)))
    # The ids are fetched, as following the hand-offs for each figure takes longer than counting.
    runs, more_runs = _first(seen.runs(), fetch=True)
    saved, more_saved = _first(impact.snapshots(seen, covers), fetch=True)
    exposed = impact.calls(case, seen)
    made, more_made = _first(exposed, fetch=True)
    if more_made:
        made |= Call.objects.filter(Among(list((exposed & unsettled).values_list("id", flat=True))))
    more_runs |= more_covers or more_entries
    cut = {
        "covers": more_covers,
        "runs": more_runs,
        "snapshots": more_runs or more_saved,
        "calls": more_runs or more_made,
    }
    names = frozenset(name for name, more in cut.items() if more)
    calls = impact.with_outcomes(made)
    return impact.Reach(case, covers, seen, runs, saved.defer("state"), calls, names)


def _first(rows: QuerySet[M], *, fetch: bool = False) -> tuple[QuerySet[M], bool]:
    """Return the first GLANCE_ROWS rows as a filterable queryset, and whether there are more."""
    # Fetch the ids: given a subquery with a limit, PostgreSQL scans the whole table to join it.
    ids = list(rows.values_list("pk", flat=True)[: limits.GLANCE_ROWS + 1])
    if not (more := len(ids) > limits.GLANCE_ROWS) and not fetch:
        return rows.order_by(), False
    return QuerySet(rows.model).filter(Among(ids[: limits.GLANCE_ROWS])), more
