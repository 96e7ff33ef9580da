"""Long work is done in short slices, so that nobody waits for it.

A task gives up its worker's thread every few seconds, so approved calls still go out. Within that
time it writes in transactions of a few milliseconds, so other writers still get the database.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

from celery import shared_task
from django.db import connection, transaction

from agents.worker.wake import wake

Slice = Callable[[], bool | None]  # returns true if work is left

# SQLite has one writer for the whole install. On PostgreSQL only the work's own tenant waits.
TRANSACTION_SECONDS = {"sqlite": 0.008, "postgresql": 0.04}
# The rest after a transaction, as a multiple of its length. A writer that waits for SQLite sleeps
# about as long again as it has waited already, and would sleep through a shorter rest.
REST = {"sqlite": 1.5, "postgresql": 0.25}
_FEWEST = 4  # items in a transaction
_one_writer = threading.Lock()  # or two jobs would fill each other's rests


class Pace:
    """Sizes the transactions of one long job by how long the last one took, and rests between."""

    def __init__(self, *, most: int = 500) -> None:
        self._size, self._most, self._fastest = min(_FEWEST, most), most, float("inf")

    @contextmanager
    def transaction(self) -> Iterator[int]:
        """Open a transaction, and give the number of items to handle in it.

        Read what the block needs beforehand, and to its end: SQLite cannot begin to write while an
        older read is open. Inside another transaction, nothing is gained by size or rest.
        """
        if connection.in_atomic_block:
            with transaction.atomic():
                yield self._most
            return
        with _one_writer if connection.vendor == "sqlite" else nullcontext():
            with transaction.atomic():
                start = time.monotonic()
                yield self._size
            took = time.monotonic() - start
            # Where even a few items take long, as on a slow disk, fewer would only waste commits.
            self._fastest = min(self._fastest, took)
            wanted = max(TRANSACTION_SECONDS[connection.vendor], 2 * self._fastest)
            scale = min(max(wanted / took, 0.5), 2)
            self._size = min(max(round(self._size * scale), _FEWEST), self._most)
            time.sleep(took * REST[connection.vendor])


def run_for(seconds: float, steps: Iterable[object]) -> bool:
    """Take steps until none is left or the time is up. Return whether the time ran out."""
    deadline = time.monotonic() + seconds
    return any(time.monotonic() > deadline for _ in steps)


def time_sliced_task(name: str) -> Callable[[Slice], Callable[[], None]]:
    """Make a Celery task of a function that works for a few seconds at most.

    If work is left, the task goes to the back of the queue, which also lets the worker shut down.
    The same happens if a message came during the slice, which may have missed the new work.
    """

    def declare(work: Slice) -> Callable[[], None]:
        busy, woken = threading.Lock(), threading.Event()

        @shared_task(name=name)
        def run_slice() -> None:
            woken.set()
            if not busy.acquire(blocking=False):
                return
            try:
                woken.clear()
                unfinished = work()
            finally:
                busy.release()
            if unfinished or woken.is_set():
                wake(name)

        return run_slice

    return declare
