"""A web process serves a few requests at a time, and no tenant may take all of those slots."""

import threading
from collections import Counter, deque
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

WAIT_SECONDS = 2
WAITING_PER_LANE = 128


class _Waiter(Generic[T]):
    def __init__(self) -> None:
        self.slot: T | None = None
        self.served = threading.Event()


class Slots(Generic[T]):
    """Hands out slots to requests. Those of one lane, such as a tenant's agents, queue in order.

    A lane gets a slot only while it holds fewer than are free. So one alone takes half of them,
    a second half of the rest, and a lane that holds none is served while any is left.
    """

    def __init__(self, slots: list[T]) -> None:
        self._free = slots  # the one freed last is used next, so a quiet process needs only one
        self._held: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[_Waiter[T]]] = {}
        self._lock = threading.Lock()

    def take(self, lane: Hashable, *, patient: bool = False) -> T | None:
        """Return a slot, or None if the lane is too busy. A `patient` request always gets one."""
        with self._lock:
            if lane not in self._waiting and self._may_have(lane):
                return self._give(lane)
            if len(self._waiting.get(lane, ())) >= WAITING_PER_LANE and not patient:
                return None
            queue = self._waiting.setdefault(lane, deque())
            queue.append(waiter := _Waiter[T]())
        waiter.served.wait(None if patient else WAIT_SECONDS)
        with self._lock:
            if waiter.slot is None:
                queue.remove(waiter)
                if not queue:
                    del self._waiting[lane]
            return waiter.slot

    def release(self, lane: Hashable, slot: T) -> None:
        with self._lock:
            self._free.append(slot)
            self._held -= Counter([lane])
            while lanes := list(filter(self._may_have, self._waiting)):
                lane = min(lanes, key=self._held.__getitem__)
                queue = self._waiting.pop(lane)
                waiter = queue.popleft()
                waiter.slot = self._give(lane)
                waiter.served.set()
                if queue:  # it goes to the back, so lanes that hold equally many take turns
                    self._waiting[lane] = queue

    def _may_have(self, lane: Hashable) -> bool:
        return self._held[lane] < len(self._free)

    def _give(self, lane: Hashable) -> T:
        self._held[lane] += 1
        return self._free.pop()
