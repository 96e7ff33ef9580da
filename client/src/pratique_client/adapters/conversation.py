"""A run as a framework drives it: calls are decided for a whole turn, then executed one by one.

The service holds all that must outlast the process. What is kept here is only the turn in hand.
"""

from __future__ import annotations

import asyncio
import threading
import uuid
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

from pratique_client import calls, execution, outcomes
from pratique_client._transport import reports, scope
from pratique_client._transport.session import Session
from pratique_client._transport.steps import Steps
from pratique_client.adapters import followup, marks
from pratique_client.adapters.asking import Asked
from pratique_client.adapters.corrections import Corrections
from pratique_client.adapters.followup import UNDECIDED
from pratique_client.adapters.transcript import Entry, Transcript
from pratique_client.errors import NotRun, RunPaused
from pratique_client.models import Call, Json, Outcome, Request, Source
from pratique_client.runs import AsyncRun
from pratique_client.tools import Tool, arguments_of

T = TypeVar("T")

KEPT_CONVERSATIONS = 1000
NOT_RUN = "The agent's framework did not run this call."
WITHDRAWN = "The call was not run, and is withdrawn: no reviewer had approved it."

# Inside a conversation's tool, the key of its call. An agent there is a sub-agent, and shares the
# turn in hand.
delegated: ContextVar[str] = ContextVar("pratique_delegated", default="")
_kept: OrderedDict[tuple[Session, str], Conversation] = OrderedDict()
_lock = threading.Lock()


class Conversation:
    def __init__(self, run: AsyncRun) -> None:
        self.run, self.session = run, run.session
        self.transcript = Transcript(run)
        self.paused = False
        self.ran: list[Call] = []  # since the model's last request, for a `RunPaused` to name
        self.modes: dict[str, str] = {}
        self.tools: dict[str, Any] = {}  # for the adapter: by agent, the tools of its last turn
        self.resumed: Any = None  # for the adapter: a saved state that is about to go on
        self.revising = False  # for the adapter: whether its runner corrects each model input
        self._turn: dict[str, tuple[Asked, Call | NotRun]] = {}
        self.corrected = Corrections(self.transcript)

    @classmethod
    def of(cls, session: Session, run_id: str) -> Conversation:
        with _lock:
            found = _kept.pop((session, run_id), None) or cls(AsyncRun(session, id=run_id))
            _kept[session, run_id] = found
            if len(_kept) > KEPT_CONVERSATIONS:
                _kept.popitem(last=False)
        return found

    async def offer(self, tools: Iterable[Tool]) -> set[str]:
        """Register tools, and return the names worth showing the model. Raises `RunPaused`."""
        for tool in tools:
            known = self.session.tools.get(tool.name)
            if known is None or known.definition != tool.definition:
                self.session.tools[tool.name] = tool
        try:
            self.modes = {offer.tool.name: offer.mode for offer in await self.run.tools()}
        except RunPaused:
            self.paused = True
            raise
        self.paused = False
        if not delegated.get():
            self.ran.clear()
        return set(self.modes)

    async def read(self, entries: Sequence[Entry]) -> None:
        """Account for a model's input, and close the calls that it shows to have been answered."""
        await self.transcript.read(entries, delegated=_in_sub_agent())
        answered = {entry.id for entry in entries if entry.role == "result"}
        for asked, call in list(self._turn.values()):
            if asked.id in answered:
                self._drop(asked, call)
                if isinstance(call, Call) and call.state == "queued":
                    await self.withdraw(call)

    async def corrections(
        self, answers: Sequence[tuple[Asked, str | None]]
    ) -> list[Outcome | None]:
        """For each call and its answer in a transcript, return what to tell the model instead."""
        # A sub-agent may be shown the turn that is running it. A pause that has cut a turn short
        # is raised later, with the calls that ran.
        if _in_sub_agent() or (self.paused and self.ran):
            return [None] * len(answers)
        return await self.corrected.of(answers)

    async def decide(
        self, entries: Sequence[Entry], together: Sequence[Asked], others: Sequence[Asked]
    ) -> None:
        """Take in a model's response, and decide `together` against the context before it.

        If one of `others` comes to be executed, it is decided then.
        """
        if hosted := [e for e in entries if e.role == "hosted_search"]:
            sources = (Source(each.text, each.uri, each.truncated) for each in hosted)
            await self.run.content("hosted_search", *sources)
        everything = [*together, *others]
        self.transcript.answering.update((asked.id, "") for asked in everything)
        values = {asked.key: _undecided() for asked in everything}
        uses = Counter(asked.id for asked in everything)
        together = [asked for asked in together if uses[asked.id] == 1]
        for at in range(0, len(together), calls.CALLS_PER_BATCH):
            batch = together[at : at + calls.CALLS_PER_BATCH]
            decided: list[Call | NotRun]
            try:
                decided = [*await self.run.decide(*map(self.request, batch))]
            except NotRun as error:
                decided = [error] * len(batch)
            for asked, call in zip(batch, decided, strict=True):
                self._turn[asked.key] = asked, call
                if isinstance(call, Call):
                    values[asked.key] = call.id
        if outer := delegated.get():
            queued = (values[asked.key] for asked in together if self.is_queued(asked.id))
            values |= followup.inner_marks(outer, queued)
        await self.transcript.wrote(entries, values)

    def decided(self, id: str) -> Call | None:
        """The gate's first answer on a call of the turn in hand."""
        found = (call for asked, call in self._turn.values() if asked.id == id)
        return next((call for call in found if isinstance(call, Call)), None)

    def is_queued(self, id: str) -> bool:
        call = self.decided(id)
        return call is not None and call.state == "queued"

    async def find(self, asked: Asked) -> Call | None:
        """The call as it stands now, if this run had it decided."""
        mark = (await self.transcript.find([asked.key])).get(asked.key, UNDECIDED)
        return None if mark.startswith(UNDECIDED) else await self._fetch(mark)

    async def claim(self, asked: Asked) -> Call | None:
        """As `find`, but claim the call if it is approved, and keep the lease for `execute`."""
        if (call := await self.find(asked)) and call.state == "approved":
            call, arguments = await self._do(calls.lease(self.session, call))
            if arguments is not None:
                self.session.leases[call.id], self._turn[asked.key] = arguments, (asked, call)
        return call

    async def execute(
        self,
        asked: Asked,
        function: Callable[[Call, Json], Awaitable[Any]],
        *,
        now: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Take a call as far as it goes. `function` gets the arguments that may run.

        `now` holds the arguments to decide on, if the call is undecided and the harness has had a
        say in them. Raises `RunPaused`.
        """
        answering = self.transcript.answering
        answering[asked.id] = ""
        try:
            call = await self._call_for(asked, now)
        except NotRun as error:
            return outcomes.refused(error)

        async def invoke(**arguments: Any) -> Any:
            token = delegated.set(delegated.get() or asked.key)
            try:
                return await function(call, arguments)
            finally:
                delegated.reset(token)

        tool = replace(self.session.tools.get(call.tool, Tool(call.tool)), function=invoke)
        try:
            [outcome] = await self._do(execution.finish(self.session, [call], 0, tool))
        except asyncio.CancelledError:  # as by a timeout, which the framework then answers for
            answering.pop(asked.id, None)
            raise
        except RunPaused as error:
            self.ran += error.ran
            raise
        self.ran += [outcome.call] if outcome.call and outcome.call.started else []
        answering[asked.id] = followup.note_on(outcome)
        return outcome

    def request(self, asked: Asked) -> Request:
        """The call as it is put to the gate."""
        tool = self.session.tools.get(asked.tool, Tool(asked.tool))
        written = arguments_of(Request(asked.tool, asked.arguments))
        return Request(asked.tool, tool.with_defaults(written))

    async def withdraw(self, call: Call) -> bool:
        """Take a call that nothing is left to run out of the reviewers' queue."""
        if call.executor == "harness":
            with suppress(NotRun):  # it has been settled meanwhile, or will expire
                await self._do(calls.cancel(self.session, call.id))
                return True
        return False

    def postpone(self, asked: Asked) -> None:
        """The framework will come back to this call, and it must then be decided afresh."""
        marks.put_later(self.session, self.run.id, {asked.key: _undecided()})
        self.transcript.answering.pop(asked.id, None)

    def close(self) -> None:
        """The framework's run is over. Any answer that comes later was made elsewhere."""
        if not delegated.get():
            for asked, call in list(self._turn.values()):
                self._drop(asked, call)
            self.transcript.answering.clear()
            self.corrected.forget()
            self.revising = False
            self.ran.clear()

    async def flush(self) -> None:
        if self.session.owed:
            with suppress(NotRun):  # still owed, and sent before the next decision
                await self._do(self.session.flush_outbox())

    async def _call_for(self, asked: Asked, now: Mapping[str, Any] | None) -> Call:
        _, call = self._turn.pop(asked.key, (None, None))
        if isinstance(call, NotRun):
            raise call
        if call:
            return call if call.id in self.session.leases else await self._fetch(call.id)
        mark = (await self.transcript.find([asked.key])).get(asked.key)
        if mark and not mark.startswith(UNDECIDED):
            return await self._fetch(mark)
        if not mark:  # no model of this run wrote it, so nobody knows what its author had read
            await self.run.content("history", Source(asked.text))
        request = self.request(asked if now is None else replace(asked, arguments=now))
        [call] = await self.run.decide(replace(request, key=mark or asked.key))
        await self.transcript.mark({asked.key: call.id})
        return call

    def _drop(self, asked: Asked, call: Call | NotRun) -> None:
        """An unused lease would lapse into `unknown`, for a person to look into."""
        self._turn.pop(asked.key, None)
        if isinstance(call, Call) and self.session.leases.pop(call.id, None) is not None:
            report = reports.failure(call.id, NOT_RUN)
            self.session.owed[report.key] = report
            self.postpone(asked)

    async def _fetch(self, call_id: str) -> Call:
        call, _ = await self._do(calls.fetch(self.session, call_id))
        return await self._do(calls.latest(self.session, call))

    async def _do(self, steps: Steps[T]) -> T:
        return await self.session.driver.arun(steps)


def _in_sub_agent() -> bool:
    return bool(delegated.get()) or scope.in_tool()


def _undecided() -> str:
    return UNDECIDED + uuid.uuid4().hex
