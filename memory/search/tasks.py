"""The Celery task of hybrid search. Admissions wake it, and the clock does for lost messages."""

import threading
import time

from celery import shared_task

from agents.wake import wake
from memory.search import model

TURN_SECONDS = 5  # then it goes to the back of the queue, and lets a worker shut down

_busy = threading.Lock()  # a backlog takes one thread of a worker, so approved calls still go out


@shared_task(name="memory.embed")
def embed() -> None:
    if not _busy.acquire(blocking=False):
        return
    try:
        unfinished = _take_turn()
    finally:
        _busy.release()
    if unfinished:
        wake("memory.embed")


def _take_turn() -> bool:
    if not (loaded := model.current()):
        return False
    from memory.search.backlog import embed_some

    until = time.monotonic() + TURN_SECONDS
    while embed_some(loaded):
        if time.monotonic() > until:
            return True
    return False
