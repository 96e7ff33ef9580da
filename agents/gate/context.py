"""A context: what the gate knows of all the text that a run, call, snapshot or store holds.

A context only grows. The service and replay both pass it on with the functions here.
"""

from dataclasses import dataclass, replace

from agents.gate.label import Label


@dataclass(frozen=True)
class Context:
    tainted: bool = False  # outsiders could have written some of the text
    private: bool = False  # some of the text must not leak

    def join(self, *others: "Context") -> "Context":
        """Return the context of this text and the others' together."""
        parts = (self, *others)
        return Context(any(each.tainted for each in parts), any(each.private for each in parts))

    def without_taint(self) -> "Context":
        return replace(self, tainted=False)


CLEAN = Context()
TAINTED = Context(tainted=True)
PRIVATE = Context(private=True)


def from_call(label: Label, stores: Context) -> Context:
    """Return what a run gains as its call is leased. `stores` is what the call reads."""
    return Context(label.source, label.private).join(stores)


def trusts_output(call: Context, gained: Context) -> bool:
    """A tainted run's arguments can be echoed in the output, whatever the tool."""
    return not (call.tainted or gained.tainted)


def left_in_store(run: Context, *, output_trusted: bool) -> Context:
    """Return what a call writes to a store. Taint that its run got since cannot have shaped it."""
    return replace(run, tainted=not output_trusted)
