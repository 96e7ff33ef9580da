"""Runs and stores in memory, which pass context on as the service's rows do."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents.gate.audience import People
from agents.gate.context import CLEAN, Context, from_call, left_in_store, trusts_output
from agents.gate.label import Label
from agents.runs.places import Key, Place, places


@dataclass(eq=False)
class Family:
    """A run and its children, which share one context."""

    context: Context = CLEAN
    continuations: list["Family"] = field(default_factory=list)  # these gain what this one gains

    def gain(self, gained: Context) -> None:
        waiting = [self]
        while waiting:
            each = waiting.pop()
            if (joined := each.context.join(gained)) != each.context:
                each.context = joined
                waiting += each.continuations


class Use(NamedTuple):
    """The parts of a call that decide which places in a store it touches."""

    label: Label
    user_id: str
    arguments: Mapping[str, Any]


class Stores:
    """What runs have left in stores. A read costs the same however many items there are."""

    def __init__(self) -> None:
        self._writes: set[tuple[Place, Context]] = set()
        self._totals: defaultdict[Key, Context] = defaultdict(Context)

    def write(self, place: Place, context: Context) -> None:
        self._writes.add((place, context))
        for key in place.write_keys():
            self._totals[key] = self._totals[key].join(context)

    def read_by(self, use: Use) -> Context:
        wanted = places(use.label.reads, *use)
        return CLEAN.join(*(self._totals[key] for place in wanted for key in place.read_keys()))

    def empty(self, store: str, user_id: str) -> None:
        writes, self._writes, self._totals = self._writes, set(), defaultdict(Context)
        for place, context in writes:
            if place.store != store or user_id not in ("", place.user):
                self.write(place, context)


def dispatch(run: Family, call: Context, use: Use, stores: Stores) -> None:
    run.gain(gained := from_call(use.label, stores.read_by(use), People()))
    left = left_in_store(run.context, output_trusted=trusts_output(call, gained))
    for place in places(use.label.writes, *use):
        stores.write(place, left)
