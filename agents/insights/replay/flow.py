"""Runs, stores and budgets' totals in memory, which behave as the service's rows do."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal

from agents.gate.context import CLEAN, Context
from agents.runs.places import Key, Place


@dataclass(eq=False)
class Family:
    """A run and its children, which share one context."""

    context: Context = CLEAN
    # Continuations and live branches, which gain all that this family gains.
    followers: list["Family"] = field(default_factory=list)
    leader: "Family | None" = None  # the family that this one continues, reads for or branches from
    is_branch: bool = False

    def gain(self, gained: Context) -> None:
        waiting = [(self, gained)]
        while waiting:
            each, more = waiting.pop()
            if (joined := each.context.join(more)) != each.context:
                each.context = joined
                waiting += [(follower, more) for follower in each.followers]
                if each.is_branch and each.leader:
                    waiting.append((each.leader, Context(private=more.private)))

    def follow(self, other: "Family") -> None:
        other.followers.append(self)
        self.gain(other.context)

    def descends_from(self, other: "Family") -> bool:
        each: Family | None = self
        while each and each is not other:
            each = each.leader
        return each is other


class Stores:
    """What runs have left in stores. A read costs the same however many items there are."""

    def __init__(self) -> None:
        self._writes: set[tuple[Place, Context]] = set()
        self._totals: defaultdict[Key, Context] = defaultdict(Context)

    def write(self, place: Place, context: Context) -> None:
        self._writes.add((place, context))
        for key in place.write_keys():
            self._totals[key] = self._totals[key].join(context)

    def read(self, places: Iterable[Place]) -> Context:
        return CLEAN.join(*(self._totals[key] for place in places for key in place.read_keys()))

    def empty(self, store: str, user_id: str) -> None:
        writes, self._writes, self._totals = self._writes, set(), defaultdict(Context)
        for place, context in writes:
            if place.store != store or user_id not in ("", place.user):
                self.write(place, context)


class Total:
    """What calls have spent of one budget. Use it in order of time."""

    def __init__(self) -> None:
        self._sum = Decimal(0)
        self._amounts: dict[str, Decimal] = {}  # by call
        self._order: deque[tuple[datetime, str]] = deque()

    def add(self, call_id: str, amount: Decimal, at: datetime) -> None:
        self._sum += amount
        self._amounts[call_id] = amount
        self._order.append((at, call_id))

    def remove(self, call_id: str) -> None:
        self._sum -= self._amounts.pop(call_id, 0)

    def within(self, period: timedelta | None, now: datetime) -> Decimal:
        while period and self._order and self._order[0][0] <= now - period:
            self.remove(self._order.popleft()[1])
        return self._sum
