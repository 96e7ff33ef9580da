"""The runs that a run's work came from."""

from datetime import datetime

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from agents.models import Run

_ANCESTORS = """
    WITH RECURSIVE line(id, parent_id, continues_id) AS (
        SELECT id, coalesce(parent_id, branch_of_id), continues_id FROM agents_run WHERE id = %s
        UNION
        SELECT above.id, coalesce(above.parent_id, above.branch_of_id), above.continues_id
        FROM line CROSS JOIN agents_run above
        WHERE line.id > %s AND (above.id = line.parent_id OR above.id = line.continues_id)
    ) SELECT id FROM line
"""
_FAMILIES = """
    WITH RECURSIVE tree(family) AS (
        SELECT family FROM agents_run WHERE id = %s
        UNION
        SELECT other.family FROM tree CROSS JOIN agents_run member CROSS JOIN agents_run other
        WHERE member.family = tree.family
            AND (other.id = member.branch_of_id OR other.branch_of_id = member.id)
    ) SELECT family FROM tree
"""


def ancestors(run: Run, *, back_to: str = "") -> dict[str, datetime | None]:
    """Map the run, and each that it descends from or continues, to when that last handed work on.

    The run itself maps to None. The walk takes a step for each turn, so name the oldest run that
    matters in `back_to`.
    """
    found: dict[str, datetime | None] = {run.id: None}
    if (run.parent_id or run.branch_of_id or run.continues_id) and back_to < run.id:
        line = RawSQL(_ANCESTORS, [run.id, back_to])  # noqa: S611 - a constant
        rows = Run.objects.filter(id__in=line).order_by("created_at")
        for started, *above in rows.values_list("created_at", "parent", "branch_of", "continues"):
            found.update(dict.fromkeys(filter(None, above), started))
    return found


def tree_of(run: Run) -> QuerySet[Run]:
    """Return the run's topmost parent, and all the children and branches under that."""
    return Run.objects.filter(family__in=RawSQL(_FAMILIES, [run.id]))  # noqa: S611 - a constant
