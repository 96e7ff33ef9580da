"""What a run has seen, for tests that look beneath the API."""

from agents.models import Call, Run
from agents.runs.exposures import seen_by, shown_to


def seen(run):
    """The sources and records behind a run or a saved call, by any way, oldest first."""
    return _texts(seen_by(run if isinstance(run, Call) else Run.objects.get(id=run.id)))


def shown(run):
    return _texts(shown_to(Run.objects.get(id=run.id)))


def _texts(exposures):
    refs = exposures.order_by("id").values_list("ref", flat=True)
    return list(dict.fromkeys(ref for ref in refs if ref.startswith(("src_", "mem_"))))
