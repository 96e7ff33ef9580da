"""Saving a task and resuming it, and starting again from what a quarantine has left."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeVar

from pratique_client._transport.session import Answer, stable_key
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore
from pratique_client.errors import Denied, SnapshotInvalidated
from pratique_client.memory.proposing import send
from pratique_client.memory.records import Material, Snapshot, read

R = TypeVar("R", bound="SnapshotMixin")


class SnapshotMixin(RunCore):
    material = Material()  # of a `rebuilt` run, once it has started
    _material_due = False

    @step
    def save_snapshot(
        self, state: Any, *, name: str = "", key: str | None = None
    ) -> Steps[Snapshot]:
        """Keep `state`, any JSON value but null, with all that the run has seen so far."""
        path, body = self.path("snapshots"), {"state": state, "name": name}
        answer = yield from send(self, path, body, key and stable_key(path, key))
        return read(Snapshot, _allowed(answer)["snapshot"])

    @step
    def restore(self, snapshot: Snapshot | str) -> Steps[Any]:
        """Return its state. This run then counts as having seen what the snapshot's run had."""
        id = _id(snapshot)
        answer = yield from send(self, self.path("restore"), {"snapshot": id})
        if answer["rule"] == "snapshot_invalidated":
            offer, rebuild = answer["rebuild"], partial(self.take_material, id)  # type: ignore[call-overload]  # a subclass makes it plain or async
            raise SnapshotInvalidated(answer["reason"], offer["sources"], offer["records"], rebuild)
        return _allowed(answer)["state"]

    def rebuilt(self: R, *, task: str = "", key: str | None = None) -> R:
        """A run to replace this paused one. Give its model `material`, never the old transcript."""
        fresh = type(self)(self.session, opening={"rebuilds": self.id, "task": task}, key=key)
        fresh._material_due = True
        return fresh

    @step
    def take_material(self, snapshot: Snapshot | str | None = None) -> Steps[Material]:
        """What is still eligible of a snapshot's context, or of the run's that this one rebuilds.

        It enters this run, and taints it if any of it is untrusted.
        """
        return self._take_material(_id(snapshot) if snapshot else None)

    def _start(self) -> Steps[str]:
        yield from super()._start()
        if self._material_due:
            self.material = yield from self._take_material(None)
            self._material_due = False
        return self.id

    def _take_material(self, snapshot: str | None) -> Steps[Material]:
        parts: dict[str, list[Any]] = {"sources": [], "records": [], "withheld": []}
        body = {"snapshot": snapshot, "cursor": None}
        while True:
            answer = _allowed((yield from send(self, self.path("material"), body)))
            for name, items in parts.items():
                items.extend(answer[name])
            if not answer["next"]:
                return read(Material, parts)
            body["cursor"] = answer["next"]


def _id(snapshot: Snapshot | str) -> str:
    return snapshot if isinstance(snapshot, str) else snapshot.id


def _allowed(answer: Answer) -> Answer:
    if answer["decision"] != "allow":
        raise Denied(answer["reason"])
    return answer
