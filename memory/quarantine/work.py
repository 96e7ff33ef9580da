"""A worker's loop over a case: propagate, requeue held calls and rebuild summaries."""

from agents.worker.time_slices import run_for
from memory.models import Case
from memory.quarantine import held_calls, propagation, summaries


def advance(case: Case, *, seconds: float = float("inf")) -> bool:
    """Work on the case in short transactions. Return True if the time ran out before the work."""
    steps = (propagation.step, held_calls.step, summaries.step)
    return run_for(seconds, iter(lambda: any(step(case) for step in steps), False))
