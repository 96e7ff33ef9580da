"""Long work is done in short slices on one thread of a worker, so approved calls still go out."""

import threading
import time
from collections.abc import Callable, Iterable

from celery import shared_task

from agents.worker.wake import wake

Slice = Callable[[], bool | None]  # returns true if work is left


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
