"""A context: what the gate knows of all the text that a run, call, snapshot or store holds.

A context only grows. The service and replay both pass it on with the functions here.
"""

from dataclasses import dataclass, replace

from agents.gate import audience as audiences
from agents.gate.audience import EVERYONE, UNSTATED, Audience, Entries, People, User
from agents.gate.label import Label


@dataclass(frozen=True)
class Context:
    tainted: bool = False  # outsiders could have written some of the text
    private: bool = False  # some of the text must not leak
    audience: Audience = EVERYONE  # those who may learn all of the text

    def join(self, *others: "Context") -> "Context":
        """Return the context of this text and the others' together."""
        tainted, private, audience = self.tainted, self.private, self.audience
        for other in others:
            tainted, private = tainted or other.tainted, private or other.private
            audience = audience.narrow(other.audience)
        return Context(tainted, private, audience)

    def without_taint(self) -> "Context":
        return replace(self, tainted=False)


CLEAN = Context()
TAINTED = Context(tainted=True)
PRIVATE = Context(private=True)


def from_message(user: User, *, private: bool, readers: Entries | None = None) -> Context:
    """Return the context of a message or task, but for its taint.

    `readers` is the audience that it states, if any, as `Directory.record` returns it.
    """
    if readers is not None:
        return Context(private=private, audience=audiences.stated(readers))
    return Context(private=True, audience=audiences.presumed(user.entries)) if private else CLEAN


def from_call(label: Label, stores: Context, people: People) -> Context:
    """Return what a run gains as its call is leased. `stores` is what the call reads."""
    return Context(label.source, label.private, people.audience(label.audience)).join(stores)


def from_result(label: Label, readers: Entries | None) -> Context:
    """Return what the call's result adds to that. `readers` is as for `from_message`."""
    if readers is not None:
        return Context(audience=audiences.stated(readers))
    return Context(audience=UNSTATED) if label.private and label.audience is None else CLEAN


def from_record(user: User, audience: Audience, *, own: bool) -> Context:
    """Return the context of a recalled record, but for its taint. `own` is the user's namespace."""
    if own and (audience.presumed or not audience.stated):
        audience = replace(audiences.presumed(user.entries), stated=audience.stated)
    return Context(private=True, audience=audience if own or audience.stated else UNSTATED)


def trusts_output(call: Context, gained: Context) -> bool:
    """A tainted run's arguments can be echoed in the output, whatever the tool."""
    return not (call.tainted or gained.tainted)


def left_in_store(run: Context, *, output_trusted: bool) -> Context:
    """Return what a call writes to a store. Taint that its run got since cannot have shaped it."""
    return replace(run, tainted=not output_trusted)
