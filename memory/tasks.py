"""Celery tasks. Each is idempotent, and a message only says where to look in the database."""

import threading

from celery import shared_task

from agents.wake import wake
from memory.erasure import retention
from memory.models import Case
from memory.quarantine import propagation, work

TURN_SECONDS = 2  # then the next case has its turn, and a worker can shut down

_busy = threading.Lock()  # cases take one thread of a worker, so approved calls still go out
_woken = threading.Event()


@shared_task(name="memory.propagate")
def propagate() -> None:
    """Give every unfinished case a turn. The clock sends this too, for lost messages."""
    _woken.set()
    if not _busy.acquire(blocking=False):
        return
    try:
        _woken.clear()
        unfinished = Case.objects.filter(id__in=propagation.unfinished()).order_by("id")
        more = [work.advance(case, seconds=TURN_SECONDS) for case in unfinished]
    finally:
        _busy.release()
    if any(more) or _woken.is_set():
        wake("memory.propagate")


@shared_task(name="memory.retention")
def apply_retention() -> None:
    if retention.apply_due():
        wake("memory.retention")
