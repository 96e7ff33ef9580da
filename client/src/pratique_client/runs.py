"""A run: one model context, for one user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from pratique_client import calls, execution
from pratique_client._transport import reports
from pratique_client._transport.session import PAUSED, Report, stable_key
from pratique_client._transport.steps import Awaiting, Blocking, Steps, step
from pratique_client.core import RunCore
from pratique_client.errors import ApiError, NotRun, RunPaused
from pratique_client.memory.model_tools import MemoryCalling
from pratique_client.memory.proposing import MemoryMixin
from pratique_client.memory.records import Named, ids_of
from pratique_client.memory.snapshots import SnapshotMixin
from pratique_client.models import Call, Offer, Outcome, Request, Source
from pratique_client.plans import Planning
from pratique_client.readers import Reading

ContentKind = Literal["attachment", "paste", "hosted_search", "retrieval", "history"]
REFUSED = "A report of untrusted text was refused, so that text is not recorded."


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
        report = reports.message(self.id, Source(text, uri), parts, author=author, private=private)
        untrusted = author != "user" or any(parts)
        return (yield from self._report([report], key, untrusted=untrusted))[0]

    @step
    def content(
        self, kind: ContentKind, *sources: Source, private: bool = True, key: str | None = None
    ) -> Steps[list[str]]:
        """Report text that came through no guarded call, and return its sources' ids."""
        return self._report(reports.content(self.id, kind, sources, private), key, untrusted=True)

    def _report(self, parts: list[Report], key: str | None, *, untrusted: bool) -> Steps[list[str]]:
        ids = []
        for index, report in enumerate(parts):
            if key:
                report = replace(report, key=stable_key(report.path, key, index))
            try:
                answer = yield from self.session.deliver(report)
            except ApiError:
                if untrusted:
                    yield from self._taint()
                raise
            if answer["run_state"] == "paused":  # the text is quarantined, or something before it
                raise RunPaused(PAUSED)
            ids += answer["sources"]
        return ids

    def _taint(self) -> Steps[None]:
        """Taint the run after a refused report, which a proxy may have kept from the service."""
        # With the run's id in it, quarantining this text stops no other run.
        [report] = reports.content(self.id, "history", [Source(f"{REFUSED} ({self.id})")])
        with suppress(NotRun):  # it is owed, and sent before the next decision
            yield from self.session.deliver(report)


class Calling(RunCore):
    @step
    def tools(self) -> Steps[list[Offer]]:
        """Those of this client's tools that are worth showing the model this turn."""
        yield from self.session.flush_outbox()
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
        support: Named | Sequence[Named] = (),
    ) -> Steps[Outcome]:
        """Ask, run if allowed, and report. `wait` is how many seconds a review may take.

        A refusal or a tool's own error is in the outcome. Only `RunPaused` is raised.
        """
        request = Request(tool, arguments, key, support=ids_of(support))
        return (yield from execution.turn(self.session, self.id, [request], wait))[0]

    @step
    def call_all(self, requests: Sequence[Request], *, wait: float = 0) -> Steps[list[Outcome]]:
        """As `call`, for one model turn. All are decided against the context before that turn."""
        return execution.turn(self.session, self.id, requests, wait)

    @step
    def decide(self, *requests: Request) -> Steps[list[Call]]:
        """Only decide, for any tool. Go on with the client's `execute`, or `lease` and `report`."""
        return calls.decide(self.session, self.id, requests)


class BaseRun(Reporting, Calling, Planning, Reading, MemoryMixin, MemoryCalling, SnapshotMixin):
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
