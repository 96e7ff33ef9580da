"""A run as a framework drives it: calls are decided for a whole turn, then executed one by one.

The service holds all that must outlast the process. What is kept here is only the turn in hand.
"""

from __future__ import annotations

import json
import threading
import uuid
from collections import Counter, OrderedDict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pratique_client import calls, execution, outcomes, reports, scope
from pratique_client.adapters.transcript import Entry, Transcript
from pratique_client.errors import InvalidCall, NotRun, RunPaused
from pratique_client.models import Call, Json, Outcome, Request, Source
from pratique_client.runs import AsyncRun
from pratique_client.session import Session, route, stable_key
from pratique_client.steps import Steps
from pratique_client.tools import Tool, arguments_of

T = TypeVar("T")

KEPT_CONVERSATIONS = 1000
NOT_RUN = "The agent's framework did not run this call."
WITHDRAWN = "The call was not run, and is withdrawn: no reviewer had approved it."
_UNDECIDED = "undecided:"  # in place of a call's id, followed by the key to decide it under

# True inside a conversation's tool, where an agent is a sub-agent and shares the turn in hand.
delegated: ContextVar[bool] = ContextVar("pratique_delegated", default=False)
_kept: OrderedDict[tuple[Session, str], Conversation] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class Asked:
    """A tool call as the model wrote it. `id` is the framework's."""

    id: str
    tool: str
    arguments: Mapping[str, Any] | str

    @property
    def text(self) -> str:
        """The same, whether a framework keeps the arguments as text or has parsed them."""
        try:
            arguments: object = arguments_of(Request(self.tool, self.arguments))
        except InvalidCall:
            arguments = str(self.arguments)
        return json.dumps([self.tool, arguments], sort_keys=True, ensure_ascii=False)

    @property
    def entry(self) -> Entry:
        return Entry("model", self.text, self.id)

    @property
    def key(self) -> str:
        return stable_key("call", self.id, self.text)


class Conversation:
    def __init__(self, run: AsyncRun) -> None:
        self.run, self.session = run, run.session
        self.transcript = Transcript(run)
        self.paused = False
        self.modes: dict[str, str] = {}
        self.tools: dict[str, Any] = {}  # for the adapter: by agent, the tools of its last turn
        self._turn: dict[str, tuple[Asked, Call | NotRun]] = {}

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
        return set(self.modes)

    async def read(self, entries: Sequence[Entry]) -> None:
        """Account for a model's input, and close the calls that it shows to have been answered."""
        await self.transcript.read(entries, delegated=delegated.get() or scope.in_tool())
        answered = {entry.id for entry in entries if entry.role == "result"}
        for asked, call in list(self._turn.values()):
            if asked.id in answered:
                self._drop(asked, call)
                if isinstance(call, Call) and call.state == "queued":
                    await self.withdraw(call)

    async def decide(
        self, entries: Sequence[Entry], together: Sequence[Asked], others: Sequence[Asked]
    ) -> None:
        """Take in a model's response, and decide `together` against the context before it.

        If one of `others` comes to be executed, it is decided then.
        """
        if hosted := [e for e in entries if e.role == "hosted_search"]:
            await self.run.content("hosted_search", *(Source(e.text, e.uri) for e in hosted))
        everything = [*together, *others]
        self.transcript.answering.update(asked.id for asked in everything)
        marks = {asked.key: _undecided() for asked in everything}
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
                    marks[asked.key] = call.id
        await self.transcript.wrote(entries, marks)

    def decided(self, id: str) -> Call | None:
        """The gate's first answer on a call of the turn in hand."""
        found = (call for asked, call in self._turn.values() if asked.id == id)
        return next((call for call in found if isinstance(call, Call)), None)

    def is_queued(self, id: str) -> bool:
        call = self.decided(id)
        return call is not None and call.state == "queued"

    async def find(self, asked: Asked) -> Call | None:
        """The call as it stands now, if this run had it decided."""
        mark = (await self.transcript.find([asked.key])).get(asked.key, _UNDECIDED)
        return None if mark.startswith(_UNDECIDED) else await self._fetch(mark)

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
        self.transcript.answering.add(asked.id)
        try:
            call = await self._call_for(asked, now)
        except NotRun as error:
            return outcomes.refused(error)

        async def invoke(**arguments: Any) -> Any:
            token = delegated.set(True)
            try:
                return await function(call, arguments)
            finally:
                delegated.reset(token)

        tool = replace(self.session.tools.get(call.tool, Tool(call.tool)), function=invoke)
        [outcome] = await self._do(execution.finish(self.session, [call], 0, tool))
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
                await self._do(self.session.post(route("calls", call.id, "cancel")))
                return True
        return False

    def postpone(self, asked: Asked) -> None:
        """The framework will come back to this call, and it must then be decided afresh."""
        self.transcript.mark_later({asked.key: _undecided()})
        self.transcript.answering.discard(asked.id)

    def close(self) -> None:
        """The framework's run is over. Any answer that comes later was made elsewhere."""
        if not delegated.get():
            for asked, call in list(self._turn.values()):
                self._drop(asked, call)
            self.transcript.answering.clear()

    async def flush(self) -> None:
        if self.session.owed:
            with suppress(NotRun):  # still owed, and sent before the next decision
                await self._do(self.session.catch_up())

    async def _call_for(self, asked: Asked, now: Mapping[str, Any] | None) -> Call:
        _, call = self._turn.pop(asked.key, (None, None))
        if isinstance(call, NotRun):
            raise call
        if call:
            return call if call.id in self.session.leases else await self._fetch(call.id)
        mark = (await self.transcript.find([asked.key])).get(asked.key)
        if mark and not mark.startswith(_UNDECIDED):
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
        return (await self._do(calls.fetch(self.session, call_id)))[0]

    async def _do(self, steps: Steps[T]) -> T:
        return await self.session.driver.arun(steps)


def is_readable(asked: Asked) -> bool:
    try:
        arguments_of(Request(asked.tool, asked.arguments))
    except InvalidCall:
        return False
    return True


def refuse_ungated(names: Iterable[str], ungated: Iterable[str]) -> None:
    if refused := sorted(set(names) - set(ungated)):
        raise TypeError(
            f"Pratique cannot decide calls to {', '.join(refused)}. Offer each as a function "
            f"tool, or pass ungated={refused} to let it act unchecked."
        )


def _undecided() -> str:
    return _UNDECIDED + uuid.uuid4().hex
