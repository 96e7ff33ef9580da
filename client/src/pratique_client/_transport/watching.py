"""One poll of the event feed for all the calls that a client's threads and tasks wait for."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pratique_client._transport.steps import Steps
from pratique_client.errors import ApiError, Unavailable

NOW = "now"
PAGE_SIZE = 200
POLL_SECONDS = 1.0


class Watch:
    """Tells waiters which calls to fetch again. Whichever finds a poll due makes it for all."""

    def __init__(self, get: Callable[..., Steps[Any]]) -> None:
        self._get = get
        self._waiters: dict[object, set[str]] = {}
        self._polling = threading.Lock()
        self._cursor, self._due = NOW, 0.0

    @property
    def following(self) -> bool:
        """Whether the feed is being read. A service of 0.1.0 has none, so each call is polled."""
        return self._cursor != NOW

    @contextmanager
    def unchanged(self) -> Iterator[set[str]]:
        """Yield a set to add a call's or a run's id to before fetching. An event takes it out."""
        token, ids = object(), set[str]()
        self._waiters[token] = ids
        try:
            yield ids
        finally:
            del self._waiters[token]
            if not self._waiters:  # or the next waiter would read all that happened meanwhile
                self._cursor = NOW

    def poll(self) -> Steps[None]:
        """Read the new events, unless another waiter is doing so or has just done so."""
        if time.monotonic() < self._due or not self._polling.acquire(blocking=False):
            return
        try:
            while (yield from self._read()):
                pass
        except (Unavailable, ApiError):  # no feed, or a cursor that a restore has undone
            self._cursor = NOW
        finally:
            self._due = time.monotonic() + POLL_SECONDS
            self._polling.release()

    def _read(self) -> Steps[bool]:
        answer = yield from self._get("events", cursor=self._cursor, limit=PAGE_SIZE)
        changed = {event[name] for event in answer["events"] for name in ("call", "run")}
        for ids in self._waiters.copy().values():
            if self.following:
                ids -= changed
            else:  # what was fetched before the feed's start may have changed since
                ids.clear()
        self._cursor = answer["cursor"]
        return bool(answer["more"])
