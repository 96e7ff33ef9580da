"""What every topic of a run builds on."""

from __future__ import annotations

from typing import TypeVar

from pratique_client._transport import scope
from pratique_client._transport.session import Report, Session, logger, route, stable_key
from pratique_client._transport.steps import Steps, step
from pratique_client.errors import ApiError, NoRun, Unavailable
from pratique_client.models import Json, RunStatus, parse

R = TypeVar("R", bound="RunCore")


class RunCore:
    """A run's identity and life. Each further topic is a subclass that `BaseRun` takes in."""

    def __init__(
        self,
        session: Session,
        *,
        id: str | None = None,
        opening: Json | None = None,
        key: str | None = None,
        keep_open: bool = False,
    ) -> None:
        self.session = session
        self._id, self._opening, self._key, self._keep_open = id, opening or {}, key, keep_open

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id or 'not started'}>"

    @property
    def id(self) -> str:
        if self._id is None:
            raise NoRun("The run has not started. Enter it with `with`, or call `start()`.")
        return self._id

    def path(self, *parts: str) -> str:
        return route("runs", self.id, *parts)

    def child(self: R, *, task: str = "", key: str | None = None) -> R:
        """A run for a sub-agent. What either of the two reads counts for both."""
        return type(self)(self.session, opening={"parent": self.id, "task": task}, key=key)

    def continued(self: R, *, task: str = "", key: str | None = None) -> R:
        """A run for the conversation's next part. It starts with all that this one has read."""
        return type(self)(self.session, opening={"continues": self.id, "task": task}, key=key)

    @step
    def start(self) -> Steps[str]:
        """Start the run without entering it, and return its id."""
        return self._start()

    @step
    def end(self) -> Steps[None]:
        """Stop new calls. Queued and approved ones go on."""
        return self._end()

    @step
    def status(self) -> Steps[RunStatus]:
        yield from self.session.flush_outbox()
        return parse(RunStatus, (yield from self.session.get(self.path())).body)

    def _start(self) -> Steps[str]:
        if self._id is None:
            yield from self.session.flush_outbox()
            opening = dict(self._opening)
            if planner := opening.pop("planner", None):
                path = route("runs", planner, "readers")
                key = self._key and stable_key(path, self._key)
                self._id = (yield from self.session.post(path, opening, key=key))["id"]
                return self.id
            related = opening.get("parent") or opening.get("continues") or opening.get("rebuilds")
            if related and "user" not in opening:
                opening["user"] = (yield from self.session.get(route("runs", related)))["user"]
            key = self._key and stable_key("run", opening["user"], related, self._key)
            answer = yield from self.session.post("runs", opening, key=key)
            self._id = answer["id"]
        return self.id

    def _end(self) -> Steps[None]:
        ending = Report(self.path("end"), {})
        self.session.owed[ending.key] = ending  # behind any message, which an ended run refuses
        try:
            yield from self.session.flush_outbox()
        except (Unavailable, ApiError) as error:
            logger.warning("Could not end %s yet: %s", self.id, error)

    def _enter(self) -> Steps[None]:
        scope.enter(self.session, (yield from self._start()))

    def _exit(self) -> Steps[None]:
        scope.leave(self.session, self.id)
        if not self._keep_open:
            yield from self._end()
