"""A few threads for each connector, so that a slow server holds up only its own calls.

Celery's threads just put ids here and go on to the sweep and to other tenants. Nothing in a lane
is claimed until its turn comes, so what a dying worker had lined up is found by the next sweep.
"""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable

from django.db.models import QuerySet
from django.utils import timezone

from agents import limits
from agents.dispatch.delivery import deliver
from agents.models import Call
from agents.tools import registry

logger = logging.getLogger(__name__)


class KeyedThreadPool:
    def __init__(self, work: Callable[[str], None], *, width: int) -> None:
        self._work, self._width = work, width
        self._lock = threading.Condition()
        self._waiting: dict[Hashable, dict[str, None]] = defaultdict(dict)  # ordered sets
        self._threads: Counter[Hashable] = Counter()
        self._closed = False

    def add(self, lane: Hashable, id: str) -> None:
        with self._lock:
            self._waiting[lane][id] = None
            if self._threads[lane] < self._width and not self._closed:
                threading.Thread(target=self._drain, args=[lane]).start()
                self._threads[lane] += 1

    def close(self) -> None:
        """Begin nothing more. It takes no lock, as a signal handler calls it."""
        self._closed = True

    def join(self) -> None:
        """Wait for the sends that have begun. Once Python is exiting, they could not connect."""
        with self._lock:
            self._lock.wait_for(lambda: not self._threads.total())

    def _drain(self, lane: Hashable) -> None:
        while id := self._next(lane):
            try:
                self._work(id)
            except Exception:
                logger.exception("Dispatching %s failed", id)

    def _next(self, lane: Hashable) -> str | None:
        with self._lock:
            if self._closed or not (id := next(iter(self._waiting[lane]), None)):
                self._threads[lane] -= 1
                self._lock.notify_all()
                return None
            del self._waiting[lane][id]
            return id


lanes = KeyedThreadPool(deliver, width=limits.SENDS_PER_CONNECTOR)


def approved() -> QuerySet[Call]:
    """The calls that wait for a worker."""
    calls = Call.objects.filter(state=Call.State.APPROVED, due_at__gt=timezone.now())
    return calls.exclude(executor="harness")


def enqueue(calls: QuerySet[Call]) -> None:
    connectors: dict[tuple[str, str], str] = {}
    for id, tenant_id, tool in calls.order_by("due_at").values_list("id", "tenant_id", "tool"):
        if (tenant_id, tool) not in connectors:
            connectors[tenant_id, tool] = registry.tool_named(tenant_id, tool).label.connector
        lanes.add((tenant_id, connectors[tenant_id, tool]), id)
