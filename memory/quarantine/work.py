"""A worker's loop over a case: propagate, requeue held calls and rebuild summaries."""

from agents.worker.time_slices import run_for
from memory.models import Case
from memory.quarantine import held_calls, propagation, summaries


def advance(case: Case, *, seconds: float = float("inf")) -> bool:
    """Work on the case in short transactions. Return True if the time ran out before the work."""
    steps = iter(
        lambda: propagation.step(case) or held_calls.step(case) or summaries.step(case), False
    )
    return run_for(seconds, steps)
