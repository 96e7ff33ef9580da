"""Long work, done a turn at a time on one thread of a worker, so approved calls still go out."""

import threading
from collections.abc import Callable

from celery import shared_task

from agents.worker.wake import wake

Turn = Callable[[], bool | None]  # true if it left work undone


def time_sliced_task(name: str) -> Callable[[Turn], Callable[[], None]]:
    """Make a Celery task of a function that works for a few seconds at most.

    After a turn that left work, the task goes to the back of the queue, which also lets the worker
    shut down. So it does if a message came meanwhile: the turn may have looked too early for that.
    """

    def declare(turn: Turn) -> Callable[[], None]:
        busy, woken = threading.Lock(), threading.Event()

        @shared_task(name=name)
        def take_turn() -> None:
            woken.set()
            if not busy.acquire(blocking=False):
                return
            try:
                woken.clear()
                unfinished = turn()
            finally:
                busy.release()
            if unfinished or woken.is_set():
                wake(name)

        return take_turn

    return declare
