"""Saving and restoring a task's state, and rebuilding a run after a quarantine."""

from functools import partial
from typing import Any, TypeVar

from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore, allowed, send
from pratique_client.errors import SnapshotInvalidated
from pratique_client.memory.records import Material, Snapshot, read
from pratique_client.models import id_of

R = TypeVar("R", bound="SnapshotMixin")


class SnapshotMixin(RunCore):
    material = Material()  # what a `rebuilt` run took over, set when that run starts
    _needs_material = False

    @step
    def save_snapshot(
        self, state: Any, *, name: str = "", key: str | None = None
    ) -> Steps[Snapshot]:
        """Save `state`, any JSON value but null, with a record of what the run has seen."""
        body = {"state": state, "name": name}
        answer = yield from send(self.session, self.path("snapshots"), body, key)
        return read(Snapshot, allowed(answer)["snapshot"])

    @step
    def restore(self, snapshot: Snapshot | str) -> Steps[Any]:
        """Return a snapshot's state. This run then counts as having seen what its run had seen."""
        id = id_of(snapshot)
        answer = yield from send(self.session, self.path("restore"), {"snapshot": id})
        if answer["rule"] == "snapshot_invalidated":
            offer, rebuild = answer["rebuild"], partial(self.take_material, id)  # type: ignore[call-overload]  # a subclass makes it plain or async
            raise SnapshotInvalidated(answer["reason"], offer["sources"], offer["records"], rebuild)
        return allowed(answer)["state"]

    def rebuilt(self: R, *, task: str = "", key: str | None = None) -> R:
        """Return a run to replace this paused run. Show its model only its `material`."""
        fresh = type(self)(self.session, start_body={"rebuilds": self.id, "task": task}, key=key)
        fresh._needs_material = True
        return fresh

    @step
    def take_material(self, snapshot: Snapshot | str | None = None) -> Steps[Material]:
        """Return what is still usable from a snapshot, or from the run that this run rebuilds.

        The material enters this run's context, and taints the run if any part is untrusted.
        """
        parts: dict[str, list[Any]] = {"sources": [], "records": [], "withheld": []}
        body = {"snapshot": id_of(snapshot) if snapshot else None, "cursor": None}
        while True:
            answer = allowed((yield from send(self.session, self.path("material"), body)))
            for name, items in parts.items():
                items.extend(answer[name])
            if not answer["next"]:
                return read(Material, parts)
            body["cursor"] = answer["next"]

    @step
    def start(self) -> Steps[str]:
        """Start the run without entering it, and return its id."""
        yield from RunCore.start.method(self)
        if self._needs_material:
            self.material = yield from SnapshotMixin.take_material.method(self)
            self._needs_material = False
        return self.id
