"""All that a case leaves for a worker, a short transaction at a time."""

import time

from memory.models import Case
from memory.quarantine import held, propagation, summaries


def advance(case: Case, *, seconds: float = float("inf")) -> bool:
    """Work until nothing more can be done now, or the time is up. Say whether it was."""
    until = time.monotonic() + seconds
    while propagation.step(case) or held.step(case) or summaries.step(case):
        if time.monotonic() > until:
            return True
    return False
