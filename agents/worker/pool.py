"""A thread pool with a queue for each key, so that a slow server holds up only its own work."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

logger = logging.getLogger(__name__)


class KeyedThreadPool:
    """Calls `work` with each id that is added, on at most `width` threads for each key."""

    def __init__(self, work: Callable[[str], None], *, width: int) -> None:
        self._work, self._width = work, width
        self._lock = threading.Condition()
        self._waiting: dict[Hashable, dict[str, None]] = defaultdict(dict)  # ordered sets
        self._threads: Counter[Hashable] = Counter()
        self._closed = False

    def add(self, key: Hashable, id: str) -> None:
        with self._lock:
            self._waiting[key][id] = None
            if self._threads[key] < self._width and not self._closed:
                threading.Thread(target=self._drain, args=[key]).start()
                self._threads[key] += 1

    def close(self) -> None:
        """Start no more work. This takes no lock, because a signal handler calls it."""
        self._closed = True

    def join(self) -> None:
        """Wait for the work that has started. Once Python is exiting, it could not connect."""
        with self._lock:
            self._lock.wait_for(lambda: not self._threads.total())

    def _drain(self, key: Hashable) -> None:
        while id := self._next(key):
            try:
                self._work(id)
            except Exception:
                logger.exception("Dispatching %s failed", id)

    def _next(self, key: Hashable) -> str | None:
        with self._lock:
            if self._closed or not (id := next(iter(self._waiting[key]), None)):
                self._threads[key] -= 1
                self._lock.notify_all()
                return None
            del self._waiting[key][id]
            return id
