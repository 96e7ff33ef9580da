"""The Celery task of imports. An upload wakes it, and the clock does for lost messages."""

import logging
import time

from agents.worker.time_slices import time_sliced_task
from memory.importing import batches
from memory.models import Import

TURN_SECONDS = 5

logger = logging.getLogger(__name__)


@time_sliced_task("memory.import")
def carry_on() -> bool:
    until = time.monotonic() + TURN_SECONDS
    # In random order, so that one tenant's large file does not hold up another's small one.
    for batch in Import.objects.filter(state=Import.State.RUNNING).order_by("?"):
        try:
            if any(time.monotonic() > until for _ in batches.progress(batch)):
                return True
        except Exception:
            logger.exception("Import %s could not go on. The next sweep tries again.", batch.id)
    return False
