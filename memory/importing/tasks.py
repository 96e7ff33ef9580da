"""The Celery task of imports. An upload wakes it, and the clock does for lost messages."""

import logging
import threading
import time

from celery import shared_task

from agents.wake import wake
from memory.importing import batches
from memory.models import Import

TURN_SECONDS = 5  # then it goes to the back of the queue, and lets a worker shut down

logger = logging.getLogger(__name__)
_busy = threading.Lock()  # imports take one thread of a worker, so approved calls still go out


@shared_task(name="memory.import")
def carry_on() -> None:
    if not _busy.acquire(blocking=False):
        return
    try:
        unfinished = _take_turn()
    finally:
        _busy.release()
    if unfinished:
        wake("memory.import")


def _take_turn() -> bool:
    until = time.monotonic() + TURN_SECONDS
    # In random order, so that one tenant's large file does not hold up another's small one.
    for batch in Import.objects.filter(state=Import.State.RUNNING).order_by("?"):
        try:
            if any(time.monotonic() > until for _ in batches.progress(batch)):
                return True
        except Exception:
            logger.exception("Import %s could not go on. The next sweep tries again.", batch.id)
    return False
