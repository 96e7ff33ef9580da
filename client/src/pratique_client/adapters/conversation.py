"""A run as a framework drives it: calls are decided for a whole turn, then executed one by one.

The OpenAI Agents and Pydantic AI adapters share this. The service holds all that must outlast the
process, and a `Conversation` holds only the current turn.
"""

import asyncio
import threading
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from pratique_client import calls, execution, outcomes, previews
from pratique_client._transport import reports, scope
from pratique_client._transport.session import Session
from pratique_client._transport.steps import Steps
from pratique_client.adapters import followup, marks, turns
from pratique_client.adapters.followup import UNDECIDED
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import CACHED_RUNS, Entry, Transcript
from pratique_client.errors import NotRun, RunPaused
from pratique_client.models import Call, Json, Output, Request, Source
from pratique_client.outcomes import Outcome
from pratique_client.runs import AsyncRun
from pratique_client.tools import Tool

T = TypeVar("T")

NOT_RUN = "The agent's framework did not run this call."

# The key of the outermost tool call that is running. An agent inside that call is a sub-agent, and
# shares the conversation's current turn.
outer_call: ContextVar[str] = ContextVar("pratique_outer_call", default="")


class Conversation:
    def __init__(self, session: Session, run_id: str) -> None:
        self.run, self.session = AsyncRun(session, id=run_id), session
        self.transcript = Transcript(session, run_id)
        self.paused = False
        self.ran: list[Call] = []  # since the model's last request, for a `RunPaused` to name
        self.modes: Mapping[str, str] = {}  # by offered tool, "direct" or "review"
        # These five are for the OpenAI Agents adapter.
        self.marks_answers = False  # whether each answer is marked as soon as it is given
        self.unoffered: set[str] = set()  # agents whose tools are yet to be checked for this turn
        self.tools: dict[str, Any] = {}  # by agent, the tools of its last turn
        self.resumed: Any = None  # a saved state that is about to resume
        self.runner_corrects = False  # whether `GuardedRunner` corrects each model input
        self.previewer: previews.Reader | None = None  # runs one of the framework's tools
        self._turn: dict[str, tuple[ProposedCall, Call | NotRun]] = {}
        # By call and answer. Checking each answer once per run of the framework is enough.
        self.corrected: dict[tuple[str, str | None], Outcome | None] = {}

    async def drive(self, steps: Steps[T]) -> T:
        with previews.using(self.previewer):
            return await self.session.driver.arun(steps)

    def register(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            known = self.session.tools.get(tool.name)
            if known is None or known.definition != tool.definition:
                self.session.tools[tool.name] = tool

    async def offer(self) -> set[str]:
        """Return the names of the tools that are worth showing the model. Raises `RunPaused`."""
        try:
            self.modes = await self.drive(turns.modes(self.session, self.run.id))
        except RunPaused:
            self.paused = True
            raise
        self.paused = False
        if not outer_call.get():
            self.ran.clear()
        return set(self.modes)

    async def read(self, entries: Sequence[Entry]) -> None:
        """Record a model's input, and give up the calls that it shows as already answered."""
        await self.drive(self.transcript.read(entries, sub_agent=_in_sub_agent()))
        answered = {entry.id for entry in entries if entry.role == "result"}
        for proposed, call in list(self._turn.values()):
            if proposed.id in answered:
                self._drop(proposed, call)
                if isinstance(call, Call) and call.state == "queued":
                    await self.withdraw(call)

    async def corrections(
        self, answers: Sequence[tuple[ProposedCall, str | None]]
    ) -> list[Outcome | None]:
        """For each call and its answer in a transcript, return what to tell the model instead."""
        # Correct nothing for a sub-agent, whose input may show the unfinished call that runs it,
        # nor after a pause has cut a turn short: `RunPaused` follows, with the calls that ran.
        if _in_sub_agent() or (self.paused and self.ran):
            return [None] * len(answers)
        given = [proposed.answer(text) for proposed, text in answers if text is not None]
        notes = await self.drive(self.transcript.notes_on(given))
        unsettled = {}
        for proposed, text in answers:
            note = None if text is None else notes.get(proposed.answer(text).key)
            is_final = note == ""
            if not is_final and (proposed.key, text) not in self.corrected:
                call = followup.UnsettledCall(proposed.key, self.run.id, text, note or "")
                unsettled[call] = proposed
        found = await self.drive(followup.corrections(self.session, self.run.id, [*unsettled]))
        for (call, proposed), outcome in zip(unsettled.items(), found, strict=True):
            self.corrected[call.key, call.answer] = outcome
            if outcome:  # the new answer is the run's own, and must not count as history
                key = proposed.answer(outcome.text).key
                await self.drive(self.transcript.mark({key: followup.provisional_note(outcome)}))
        return [self.corrected.get((proposed.key, text)) for proposed, text in answers]

    async def decide(
        self, entries: Sequence[Entry], batch: Sequence[ProposedCall], later: Sequence[ProposedCall]
    ) -> None:
        """Record a model's response, and decide `batch` against the context before it.

        A call in `later` is decided only if the framework goes on to execute it.
        """
        await self.drive(self.transcript.report(e for e in entries if e.role == "hosted_search"))
        everything = [*batch, *later]
        self.transcript.local_answers.update((proposed.id, "") for proposed in everything)
        values = self.transcript.marks_for(entries)
        values |= {proposed.key: _undecided() for proposed in everything}
        uses = Counter(proposed.id for proposed in everything)
        batch = [proposed for proposed in batch if uses[proposed.id] == 1]
        if batch:
            requests = {proposed.key: self.request(proposed) for proposed in batch}
            values = {key: value for key, value in values.items() if key not in requests}
            decided = await self.drive(self.transcript.decide(requests, values))
            values = {}
            for proposed, call in zip(batch, decided, strict=True):
                self._turn[proposed.key] = proposed, call
                if isinstance(call, NotRun):
                    values[proposed.key] = _undecided()
        if outer := outer_call.get():
            found = (self.decided(proposed.id) for proposed in batch)
            queued = (call.id for call in found if call and call.state == "queued")
            values |= followup.sub_agent_marks(outer, queued)
        await self.drive(self.transcript.mark(values))

    def decided(self, id: str) -> Call | None:
        """Return the gate's first answer to a call of the current turn, by the framework's id."""
        found = (call for proposed, call in self._turn.values() if proposed.id == id)
        return next((call for call in found if isinstance(call, Call)), None)

    def is_queued(self, id: str) -> bool:
        call = self.decided(id)
        return call is not None and call.state == "queued"

    async def mark_at(self, key: str) -> str | None:
        """Fetch a mark's current value, which another process may have changed."""
        return (await self.drive(marks.find(self.session, self.run.id, [key]))).get(key)

    async def find(self, proposed: ProposedCall) -> Call | None:
        """Fetch the call's current state, or return None if this run has not decided the call."""
        mark = await self.mark_at(proposed.key)
        if not mark or mark.startswith(UNDECIDED):
            return None
        return await self.drive(calls.fetch_latest(self.session, mark))

    async def claim(self, proposed: ProposedCall) -> Call | None:
        """As `find`, but claim the call if it is approved, and keep the lease for `execute`."""
        if (call := await self.find(proposed)) and call.state == "approved":
            call, arguments = await self.drive(calls.lease(self.session, call))
            if arguments is not None:
                self.session.leases[call.id], self._turn[proposed.key] = arguments, (proposed, call)
        return call

    async def execute(
        self,
        proposed: ProposedCall,
        function: Callable[[Call, Json], Awaitable[Any]],
        as_text: Callable[[Any], str],
        *,
        current: Mapping[str, Any] | None = None,
    ) -> tuple[Outcome, bool]:
        """Run a call if it may run, and return its outcome and whether that came from `function`.

        `function` gets the arguments that the service cleared, and `as_text` turns its value into
        the text to report. If the call is still undecided and the harness has changed its
        arguments, `current` holds the arguments to decide on. Raises `RunPaused`.
        """
        local_answers = self.transcript.local_answers
        local_answers[proposed.id] = ""
        try:
            call = await self._call_for(proposed, current)
        except NotRun as error:
            return outcomes.refused(error), False
        ran, value = False, None

        async def invoke(**arguments: Any) -> Any:
            nonlocal ran, value
            ran = True
            with inside_tool(proposed):
                result = await function(call, arguments)
            if isinstance(result, Output):
                value = reports.text_of(result)
                return result
            value = result
            if self.marks_answers and not call.edited:
                self.transcript.mark_with_result(call, [proposed.answer(as_text(result)).key])
            return Output(as_text(result), audience=reports.as_output(result).audience)

        tool = replace(self.session.tool(call.tool), function=invoke)
        try:
            [outcome] = await self.drive(execution.finish(self.session, [call], 0, tool))
        except asyncio.CancelledError:  # as on a timeout, when the framework writes the answer
            local_answers.pop(proposed.id, None)
            raise
        except RunPaused as error:
            self.ran += error.ran
            raise
        self.ran += [outcome.call] if outcome.call and outcome.call.started else []
        local_answers[proposed.id] = followup.provisional_note(outcome)
        return (outcome, False) if outcome.withheld else (replace(outcome, value=value), ran)

    def request(self, proposed: ProposedCall) -> Request:
        """Return the request that the gate decides: the call with its defaults filled in."""
        tool = self.session.tool(proposed.tool)
        return Request(tool.name, tool.with_defaults(proposed.parsed()))

    async def withdraw(self, call: Call) -> bool:
        """Cancel a queued call that no harness will run, and return whether that worked."""
        if call.executor == "harness":
            with suppress(NotRun):  # it has been settled meanwhile, or will expire
                await self.drive(calls.cancel(self.session, call.id))
                return True
        return False

    def decide_again_later(self, proposed: ProposedCall) -> None:
        """Mark the call as undecided, so that it is decided afresh when the framework retries."""
        marks.put_later(self.session, self.run.id, {proposed.key: _undecided()})
        self.transcript.local_answers.pop(proposed.id, None)

    def close(self) -> None:
        """Forget the turn when the framework's run ends. Later answers then count as external."""
        if not outer_call.get():
            for proposed, call in list(self._turn.values()):
                self._drop(proposed, call)
            self.transcript.local_answers.clear()
            self.corrected.clear()
            self.runner_corrects = False
            self.ran.clear()

    async def _call_for(self, proposed: ProposedCall, current: Mapping[str, Any] | None) -> Call:
        _, call = self._turn.pop(proposed.key, (None, None))
        if isinstance(call, NotRun):
            raise call
        if call and call.id in self.session.leases:
            return call
        mark = call.id if call else await self.mark_at(proposed.key)
        if mark and not mark.startswith(UNDECIDED):
            return await self.drive(calls.fetch_latest(self.session, mark))
        if not mark:  # this run's model did not write the call, so its origin is untrusted
            await self.run.content("history", Source(proposed.text))
        final = proposed if current is None else replace(proposed, arguments=current)
        request = replace(self.request(final), key=mark or proposed.key)
        [call] = await self.drive(calls.decide(self.session, self.run.id, [request]))
        await self.drive(self.transcript.mark({proposed.key: call.id}))
        return call

    def _drop(self, proposed: ProposedCall, call: Call | NotRun) -> None:
        self._turn.pop(proposed.key, None)
        if isinstance(call, Call) and calls.release(self.session, call, NOT_RUN):
            self.decide_again_later(proposed)


_cached, _lock = lru_cache(CACHED_RUNS)(Conversation), threading.Lock()


def conversation_of(session: Session, run_id: str) -> Conversation:
    """Return this process's conversation for a run, creating it if need be."""
    with _lock:  # or two threads could each create one
        return _cached(session, run_id)


@contextmanager
def inside_tool(proposed: ProposedCall) -> Iterator[None]:
    """Treat any agent that runs in the block as a sub-agent of the outermost tool call."""
    token = outer_call.set(outer_call.get() or proposed.key)
    try:
        yield
    finally:
        outer_call.reset(token)


def _in_sub_agent() -> bool:
    return bool(outer_call.get()) or scope.in_tool()


def _undecided() -> str:
    return UNDECIDED + uuid.uuid4().hex
