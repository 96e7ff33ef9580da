"""The task that stores imports. An upload wakes it; a schedule makes up for lost messages."""

import logging
from collections.abc import Iterator

from agents.worker.time_slices import run_for, time_sliced_task
from memory.importing import batches
from memory.models import Import

SLICE_SECONDS = 5

logger = logging.getLogger(__name__)


@time_sliced_task("memory.import")
def carry_on() -> bool:
    batches.drop_unconfirmed()
    return run_for(SLICE_SECONDS, _steps())


def _steps() -> Iterator[Import]:
    # In random order, so that one tenant's large file does not hold up another's small one.
    for batch in Import.objects.filter(ended_at=None, state=Import.State.RUNNING).order_by("?"):
        try:
            yield from batches.progress(batch)
        except Exception:
            logger.exception("Import %s could not go on. The next sweep tries again.", batch.id)
