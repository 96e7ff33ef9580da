"""All that a case leaves for a worker, a short transaction at a time."""

from agents.worker.time_slices import run_for
from memory.models import Case
from memory.quarantine import held, propagation, summaries


def advance(case: Case, *, seconds: float = float("inf")) -> bool:
    """Work until nothing more can be done now, or the time is up. Say whether it was."""
    steps = iter(lambda: propagation.step(case) or held.step(case) or summaries.step(case), False)
    return run_for(seconds, steps)
