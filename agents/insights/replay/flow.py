"""How a dispatched call spreads taint and privacy: `lease.begin`, simulated in memory."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents.gate.label import Label
from agents.runs.places import Key, Place, places


@dataclass(eq=False)
class Holder:
    """The context of a place in a store, or of a family of runs (a parent and its children)."""

    tainted: bool = False
    private: bool = False
    continuations: list["Holder"] = field(default_factory=list)  # these gain what this one gains

    def gain(self, *, tainted: bool = False, private: bool = False) -> None:
        waiting = [self]
        while waiting:
            each = waiting.pop()
            if (tainted and not each.tainted) or (private and not each.private):
                each.tainted |= tainted
                each.private |= private
                waiting += each.continuations


class Use(NamedTuple):
    """The parts of a call that decide which places in a store it touches."""

    label: Label
    user_id: str
    arguments: Mapping[str, Any]


class Stores:
    """What runs have left in stores. A read costs the same however many items there are."""

    def __init__(self) -> None:
        self._writes: set[tuple[Place, bool, bool]] = set()
        self._by_key: defaultdict[Key, Holder] = defaultdict(Holder)

    def write(self, place: Place, *, tainted: bool, private: bool = False) -> None:
        self._writes.add((place, tainted, private))
        for key in place.write_keys():
            self._by_key[key].gain(tainted=tainted, private=private)

    def read_by(self, use: Use) -> list[Holder]:
        wanted = places(use.label.reads, *use)
        return [self._by_key[key] for place in wanted for key in place.read_keys()]

    def taint_in(self, use: Use) -> bool:
        return any(each.tainted for each in self.read_by(use))

    def empty(self, store: str, user_id: str) -> None:
        writes, self._writes, self._by_key = self._writes, set(), defaultdict(Holder)
        for place, tainted, private in writes:
            if place.store != store or user_id not in ("", place.user):
                self.write(place, tainted=tainted, private=private)


def dispatch(run: Holder, use: Use, stores: Stores, *, tainted_call: bool) -> None:
    label, read = use.label, stores.read_by(use)
    brings_taint = label.source or any(each.tainted for each in read)
    run.gain(tainted=brings_taint, private=label.private or any(each.private for each in read))
    for place in places(label.writes, *use):
        stores.write(place, tainted=tainted_call or brings_taint, private=run.private)
