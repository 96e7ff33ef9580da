"""How a call's label moves taint and privacy, as `lease.begin` does, but in memory."""

from collections import defaultdict
from dataclasses import dataclass, field

from agents.gate.label import Label


@dataclass(eq=False)
class Holder:
    """A store, or a family of runs: a parent and its children share one context."""

    tainted: bool = False
    private: bool = False
    heirs: list["Holder"] = field(default_factory=list)  # the families that continue it

    def gain(self, *, tainted: bool = False, private: bool = False) -> None:
        waiting = [self]
        while waiting:
            each = waiting.pop()
            if (tainted and not each.tainted) or (private and not each.private):
                each.tainted |= tainted
                each.private |= private
                waiting += each.heirs


class Stores(defaultdict[str, Holder]):
    def __init__(self) -> None:
        super().__init__(Holder)

    def taint_in(self, label: Label) -> bool:
        return any(self[name].tainted for name in label.reads)


def dispatch(run: Holder, label: Label, stores: Stores, *, tainted_call: bool) -> None:
    read_taint = stores.taint_in(label)
    read_private = any(stores[name].private for name in label.reads)
    run.gain(tainted=label.source or read_taint, private=label.private or read_private)
    for name in label.writes:
        stores[name].gain(tainted=tainted_call or label.source or read_taint, private=run.private)
