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
    seen = replace(seen, entries=entries)
    # A tenant has few calls whose outcome is still open, and every one of them must be included.
    states = [Call.State.DISPATCHED, Call.State.UNKNOWN]
    unsettled = Call.objects.filter(tenant_id=case.tenant_id, state__in=states)
    if partial := more_covers or more_entries:
        seen = _including(seen, case, Run.objects.filter(id__in=unsettled.values("run")))
    runs, more_runs = _first(seen.runs())
    saved, more_saved = _first(impact.snapshots(seen, covers))
    exposed = impact.calls(case, seen)
    made, more_made = _first(exposed)
    if more_made:
        made = _fetched(Call, made, exposed & unsettled)
    cut = {
        "covers": more_covers,
        "runs": partial or more_runs,
        "snapshots": partial or more_runs or more_saved,
        "calls": partial or more_runs or more_made,
    }
    names = frozenset(name for name, more in cut.items() if more)
    calls = impact.with_outcomes(made)
    return impact.Reach(case, covers, seen, runs, saved.defer("state"), calls, names)


def _including(seen: impact.Seen, case: Case, runs: QuerySet[Run]) -> impact.Seen:
    """Add the ways in which any of the case's covers, even one that was cut, reaches `runs`."""
    standing = case.covers.filter(revalidated=False)
    entries = seen_by(runs).filter(Exists(standing.filter(ref=OuterRef("ref"))))
    named = runs.filter(Exists(standing.filter(ref=OuterRef("id"))))
    return replace(
        seen,
        entries=_fetched(Exposure, seen.entries, entries),
        named=_fetched(Run, seen.named, named),
    )


def _first(rows: QuerySet[M]) -> tuple[QuerySet[M], bool]:
    """Return the first GLANCE_ROWS rows as a filterable queryset, and whether there are more."""
    # Fetch the ids: given a subquery with a limit, PostgreSQL scans the whole table to join it.
    ids = list(rows.values_list("pk", flat=True)[: limits.GLANCE_ROWS + 1])
    more = len(ids) > limits.GLANCE_ROWS
    return QuerySet(rows.model).filter(Among(ids[: limits.GLANCE_ROWS])), more


def _fetched(model: type[M], *parts: QuerySet[M]) -> QuerySet[M]:
    ids = [id for rows in parts for id in rows.values_list("pk", flat=True)]
    return QuerySet(model).filter(Among(ids))
