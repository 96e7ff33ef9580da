"""The Celery task of hybrid search. Admissions wake it, and the clock does for lost messages."""

import time

from agents.worker.time_slices import time_sliced_task
from memory.search import model

TURN_SECONDS = 5


@time_sliced_task("memory.embed")
def embed() -> bool:
    if not (loaded := model.current()):
        return False
    from memory.search.backlog import embed_some

    until = time.monotonic() + TURN_SECONDS
    while embed_some(loaded):
        if time.monotonic() > until:
            return True
    return False
