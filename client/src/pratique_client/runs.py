"""A run: one model context, for one user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar

from pratique_client import calls, execution, reports, scope
from pratique_client.errors import ApiError, NoRun, RunPaused, Unavailable
from pratique_client.models import Call, Json, Offer, Outcome, Request, RunStatus, Source, parse
from pratique_client.session import PAUSED, Report, Session, logger, route, stable_key
from pratique_client.steps import Awaiting, Blocking, Steps, step

R = TypeVar("R", bound="RunCore")
ContentKind = Literal["attachment", "paste", "hosted_search", "retrieval", "history"]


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
        yield from self.session.catch_up()
        return parse(RunStatus, (yield from self.session.get(self.path())).body)

    def _start(self) -> Steps[str]:
        if self._id is None:
            yield from self.session.catch_up()
            opening = dict(self._opening)
            related = opening.get("parent") or opening.get("continues")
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
            yield from self.session.catch_up()
        except (Unavailable, ApiError) as error:
            logger.warning("Could not end %s yet: %s", self.id, error)

    def _enter(self) -> Steps[None]:
        scope.enter(self.session, (yield from self._start()))

    def _exit(self) -> Steps[None]:
        scope.leave(self.session, self.id)
        if not self._keep_open:
            yield from self._end()


class Reporting(RunCore):
    """Text that enters the context. Report it first, and show the model only if that worked."""

    @step
    def message(
        self,
        text: str,
        *,
        author: Literal["user", "outsider"] = "user",
        uri: str = "",
        private: bool = True,
        pasted: Sequence[str] = (),
        key: str | None = None,
    ) -> Steps[str]:
        """Return its source's id. `pasted` holds the parts that the user did not write."""
        parts = [pasted] if isinstance(pasted, str) else list(pasted)
        body = {"author": author, "text": text, "uri": uri, "private": private, "pasted": parts}
        return (yield from self._report("messages", [body], key))[0]

    @step
    def content(
        self, kind: ContentKind, *sources: Source, private: bool = True, key: str | None = None
    ) -> Steps[list[str]]:
        """Report text that came through no guarded call, and return its sources' ids."""
        size = reports.SOURCES_PER_REPORT
        bodies = [
            {"kind": kind, "private": private, "items": reports.pieces(sources[at : at + size])}
            for at in range(0, len(sources), size)
        ]
        return self._report("content", bodies, key)

    def _report(self, topic: str, bodies: list[Json], key: str | None) -> Steps[list[str]]:
        path, ids = self.path(topic), []
        for index, body in enumerate(bodies):
            report = Report(path, body)
            if key:
                report = Report(path, body, key=stable_key(path, key, index))
            answer = yield from self.session.deliver(report)
            calls.first_source(answer)
            ids += answer["sources"]
        return ids


class Calling(RunCore):
    @step
    def tools(self) -> Steps[list[Offer]]:
        """Those of this client's tools that are worth showing the model this turn."""
        yield from self.session.catch_up()
        offers = (yield from self.session.get(self.path("tools")))["tools"]
        if not offers and (yield from self.session.get(self.path()))["state"] == "paused":
            raise RunPaused(PAUSED)
        known = self.session.tools
        return [
            Offer(known[each["name"]], each["mode"]) for each in offers if each["name"] in known
        ]

    @step
    def call(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str = "",
        *,
        key: str | None = None,
        wait: float = 0,
    ) -> Steps[Outcome]:
        """Ask, run if allowed, and report. `wait` is how many seconds a review may take.

        A refusal or a tool's own error is in the outcome. Only `RunPaused` is raised.
        """
        request = Request(tool, arguments, key)
        return (yield from execution.turn(self.session, self.id, [request], wait))[0]

    @step
    def call_all(self, requests: Sequence[Request], *, wait: float = 0) -> Steps[list[Outcome]]:
        """As `call`, for one model turn. All are decided against the context before that turn."""
        return execution.turn(self.session, self.id, requests, wait)

    @step
    def decide(self, *requests: Request) -> Steps[list[Call]]:
        """Only decide, for any tool. Go on with the client's `execute`, or `lease` and `report`."""
        return calls.decide(self.session, self.id, requests)


class BaseRun(Reporting, Calling):
    pass


class Run(Blocking, BaseRun):
    def __enter__(self) -> Run:
        self.session.driver.run(self._enter())
        return self

    def __exit__(self, *_: object) -> None:
        self.session.driver.run(self._exit())


class AsyncRun(Awaiting, BaseRun):
    async def __aenter__(self) -> AsyncRun:
        await self.session.driver.arun(self._enter())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.driver.arun(self._exit())
