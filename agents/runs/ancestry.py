"""The runs that a run's work came from."""

from datetime import datetime

from django.db.models.expressions import RawSQL

from agents.models import Run

_ANCESTORS = """
    WITH RECURSIVE line(id, parent_id, continues_id) AS (
        SELECT id, parent_id, continues_id FROM agents_run WHERE id = %s
        UNION
        SELECT above.id, above.parent_id, above.continues_id FROM line CROSS JOIN agents_run above
        WHERE line.id > %s AND (above.id = line.parent_id OR above.id = line.continues_id)
    ) SELECT id FROM line
"""


def ancestors(run: Run, *, back_to: str = "") -> dict[str, datetime | None]:
    """Map the run, and each that it descends from or continues, to when that last handed work on.

    The run itself maps to None. The walk takes a step for each turn, so name the oldest run that
    matters in `back_to`.
    """
    found: dict[str, datetime | None] = {run.id: None}
    if (run.parent_id or run.continues_id) and back_to < run.id:
        line = RawSQL(_ANCESTORS, [run.id, back_to])  # noqa: S611 - a constant
        rows = Run.objects.filter(id__in=line).order_by("created_at")
        for started, *above in rows.values_list("created_at", "parent", "continues"):
            found.update(dict.fromkeys(filter(None, above), started))
    return found
