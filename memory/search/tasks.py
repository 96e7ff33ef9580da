"""The task that embeds new records. Admission wakes it; a schedule makes up for lost messages."""

from agents.worker.time_slices import run_for, time_sliced_task
from memory.search import model

SLICE_SECONDS = 5


@time_sliced_task("memory.embed")
def embed() -> bool:
    if not (loaded := model.current()):
        return False
    from memory.search.backlog import embed_some

    return run_for(SLICE_SECONDS, iter(lambda: embed_some(loaded), 0))
