"""A run: one model context, for one user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from pratique_client import calls, execution
from pratique_client._transport import audiences, reports
from pratique_client._transport.session import Report, stable_key
from pratique_client._transport.steps import Awaiting, Blocking, Steps, step
from pratique_client.branches import BranchMixin
from pratique_client.errors import ApiError, NotRun, RunPaused, TextWithheld
from pratique_client.memory.model_tools import MemoryToolMixin
from pratique_client.memory.proposing import MemoryMixin
from pratique_client.memory.records import RecordRef, ids_of
from pratique_client.memory.snapshots import SnapshotMixin
from pratique_client.models import Call, Request, Source
from pratique_client.outcomes import Outcome
from pratique_client.plans import PlanMixin
from pratique_client.readers import ReaderMixin
from pratique_client.tools import Offer

ContentKind = Literal["attachment", "paste", "hosted_search", "retrieval", "history"]
REFUSED = "A report of untrusted text was refused, so that text is not recorded."
NOT_FOR_USER = "A text is withheld: the user is not known to be among those who may learn it."


class BaseRun(BranchMixin, PlanMixin, ReaderMixin, MemoryMixin, MemoryToolMixin, SnapshotMixin):
    """The methods of `Run` and `AsyncRun`. Show the model a text only once it is reported."""

    @step
    def message(
        self,
        text: str,
        *,
        author: Literal["user", "outsider"] = "user",
        uri: str = "",
        private: bool = True,
        pasted: Sequence[str] = (),
        audience: Sequence[str] | None = None,
        at: datetime | None = None,
        key: str | None = None,
    ) -> Steps[str]:
        """Report a message and return its source's id.

        `pasted` lists the parts of `text` that the user did not write. `audience` lists who may
        learn it. `at` is when it was said, if that is not now. Raises `TextWithheld` if the model
        must not be shown it.
        """
        parts = [pasted] if isinstance(pasted, str) else list(pasted)
        source = Source(text, uri, audience=audience, at=at)
        report = reports.message(self.id, source, parts, author=author, private=private)
        untrusted = author != "user" or any(parts)
        return (yield from self._report([report], key, untrusted=untrusted))[0]

    @step
    def content(
        self,
        kind: ContentKind,
        *sources: Source,
        private: bool = True,
        audience: Sequence[str] | None = None,
        at: datetime | None = None,
        key: str | None = None,
    ) -> Steps[list[str]]:
        """Report text that came through no guarded call, and return its sources' ids.

        Raises `TextWithheld` if `audience`, or a source's, leaves out the user. Then show none.
        `at` dates the sources that have no time of their own.
        """
        dated = [replace(each, at=each.at or at) for each in sources]
        parts = reports.content(self.id, kind, dated, private, audience)
        return self._report(parts, key, untrusted=True)

    def _report(self, parts: list[Report], key: str | None, *, untrusted: bool) -> Steps[list[str]]:
        ids = []
        for index, report in enumerate(parts):
            if key:
                report = replace(report, key=stable_key(report.path, key, index))
            try:
                answer = yield from self.session.deliver(report)
            except ApiError:
                if untrusted:
                    yield from self.taint_unrecorded()
                raise
            if answer["run_state"] == "paused":  # the text is quarantined, or something before it
                raise RunPaused()
            if audiences.withholds(report.body, answer.body):
                raise TextWithheld(NOT_FOR_USER)
            ids += answer["sources"]
        return ids

    def taint_unrecorded(self) -> Steps[None]:
        """Taint the run after a refused report of untrusted text, which is now unrecorded."""
        # With the run's id in it, quarantining this text stops no other run.
        [report] = reports.content(self.id, "history", [Source(f"{REFUSED} ({self.id})")])
        with suppress(NotRun):  # it stays in the outbox, and is sent before the next decision
            yield from self.session.deliver(report)

    @step
    def tools(self) -> Steps[list[Offer]]:
        """Return the tools of this client that are worth showing the model this turn."""
        yield from self.session.flush_outbox()
        offers = (yield from self.session.get(self.path("tools")))["tools"]
        if not offers and (yield from self.session.get(self.path()))["state"] == "paused":
            raise RunPaused()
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
        support: RecordRef | Sequence[RecordRef] = (),
    ) -> Steps[Outcome]:
        """Ask the gate, run the tool if allowed, and report its result.

        `wait` is how many seconds a review may take. A refusal or the tool's own error is returned
        in the outcome. Only `RunPaused` is raised.
        """
        request = Request(tool, arguments, key, support=ids_of(support))
        return (yield from execution.turn(self.session, self.id, [request], wait))[0]

    @step
    def call_all(self, requests: Sequence[Request], *, wait: float = 0) -> Steps[list[Outcome]]:
        """Like `call`, for a model turn. All are decided on the context before that turn."""
        return execution.turn(self.session, self.id, requests, wait)

    @step
    def decide(self, *requests: Request) -> Steps[list[Call]]:
        """Decide calls without running them. Then use the client's `execute`, or its `lease`."""
        return calls.decide(self.session, self.id, requests)


class Run(Blocking, BaseRun):
    """One model context for one user. Get it from `Pratique.run`, and enter it with `with`."""

    def __enter__(self) -> Run:
        self.session.driver.run(self._enter())
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool | None:
        return self.session.driver.run(self._leave(error))


class AsyncRun(Awaiting, BaseRun):
    """`Run` for asyncio. Get it from `AsyncPratique.run`, and enter it with `async with`."""

    async def __aenter__(self) -> AsyncRun:
        await self.session.driver.arun(self._enter())
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> bool | None:
        return await self.session.driver.arun(self._leave(error))
