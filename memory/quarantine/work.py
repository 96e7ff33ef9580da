"""A worker's loop over a case: propagate, requeue held calls and rebuild summaries."""

from collections.abc import Iterator

from agents.worker.time_slices import Pace, run_for
from memory.models import Case
from memory.quarantine import held_calls, propagation, summaries


def advance(case: Case, *, seconds: float = float("inf")) -> bool:
    """Work on the case in short transactions. Return True if the time ran out before the work."""
    return run_for(seconds, _steps(case))


def _steps(case: Case) -> Iterator[None]:
    paces = {
        propagation.step: Pace(most=propagation.COVERS_PER_STEP),
        held_calls.step: Pace(most=held_calls.CALLS_PER_STEP),
        summaries.step: Pace(most=summaries.SUMMARIES_PER_STEP),
    }
    for step, pace in paces.items():
        while True:
            with pace.transaction() as size:
                if not step(case, size):
                    break
            yield
