"""The gateway's tool calls: deciding them, running approved calls, and reporting their state."""

import asyncio
import hashlib
from collections import OrderedDict
from dataclasses import dataclass

from mcp import types

from pratique_client import (
    AnswerLost,
    Call,
    InvalidCall,
    Outcome,
    OutcomeUnknown,
    Output,
    PratiqueError,
    Request,
    RunPaused,
    ToolFailed,
    Unavailable,
    outcomes,
    previews,
)
from pratique_client._transport import audiences
from pratique_client._transport.session import logger, unless_not_found
from pratique_client.calls import fetch_latest, is_claimable
from pratique_client.gateway import results
from pratique_client.gateway.catalog import Catalog, Route
from pratique_client.models import Json

STATUS = "pratique_status"
META = "pratique/call"
STATUS_SECONDS = 3  # some hosts give up on a request after five
KEPT_RESULTS = 20
RECENT_CALLS = 20
RUNNING = "The call is approved and is being carried out. Do not repeat it."
ELSEWHERE = "The call is approved, and waits for the gateway that it was made through."


@dataclass(frozen=True)
class CallResult:
    """A call's outcome, with the fronted server's own `result` if the call ran in this process."""

    outcome: Outcome
    result: types.CallToolResult | None = None

    def answer(self) -> types.CallToolResult:
        outcome, call = self.outcome, self.outcome.call
        if call and outcome.pending:  # not an error, or some hosts would make the model retry
            answer = results.text_result(f"{outcome.text} {_how_to_ask(call)}")
        elif call and isinstance(outcome.error, OutcomeUnknown):
            answer = results.text_result(f"{outcome.text} {_how_to_ask(call)}", error=True)
        elif call and self.result and call.edited:
            note = types.TextContent(text=outcomes.with_edit_notice(call, ""))
            # Without structured content, which some hosts show in place of all the text.
            answer = types.CallToolResult(
                content=[note, *self.result.content], is_error=self.result.is_error
            )
        else:
            answer = self.result or results.text_result(outcome.text, error=not outcome.ok)
        return _with_meta(answer, call) if call else answer


class Calls:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.conversation = catalog, catalog.conversation
        self.pratique = catalog.conversation.pratique
        self.running: dict[str, asyncio.Task[None]] = {}
        self._direct: set[asyncio.Task[CallResult]] = set()  # calls that the host waits for
        self._results: OrderedDict[str, CallResult] = OrderedDict()  # kept for their images

    async def call(self, name: str, arguments: Json) -> CallResult:
        route = await self.catalog.route(name)
        run = await self.conversation.run()
        request = Request(name, arguments, content=route.content, fill_defaults=True)
        with previews.using(self._preview):
            [call] = await run.decide(request)
        self._direct.add(task := asyncio.create_task(self._execute(call, route)))
        task.add_done_callback(self._direct.discard)
        try:
            return await asyncio.shield(task)
        finally:
            task.cancel()  # once: the SDK's repeated cancelling would stop it telling the server

    async def abandon(self) -> None:
        """Stop the running calls, which puts their outcomes in the outbox as unknown."""
        if tasks := [*self.running.values(), *self._direct]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def start_approved(self, unchanged: set[str]) -> None:
        """Start the approved calls. With none, look again only after an event of the run."""
        run, watch = await self.conversation.run(), self.pratique.session.watch
        await run.session.driver.arun(watch.poll())
        if watch.following and run.id in unchanged:
            return
        unchanged.add(run.id)
        try:
            for call in await self.pratique.list_calls(state="approved", run=run.id):
                unchanged.discard(run.id)  # its server may be down, and need another try
                self._start(call)
        except PratiqueError:
            unchanged.discard(run.id)
            raise

    async def status(self, id: str, seconds: float | None = STATUS_SECONDS) -> types.CallToolResult:
        """Return what became of a call. If it is approved, it first gets `seconds` to finish."""
        call = await self._call_in_run(id)
        id = call.id  # a different id, if the call was requested again
        if task := self._start(call):
            await asyncio.wait([task], timeout=seconds)
            call = await self._call_in_run(id)
        outcome = outcomes.from_call(call)
        if isinstance(outcome.error, RunPaused):
            raise outcome.error
        if id in self.running and call.state == "dispatched":
            return _with_meta(results.text_result(f"{RUNNING} {_how_to_ask(call)}"), call)
        if is_claimable(call) and not self._is_mine(call):
            return _with_meta(results.text_result(ELSEWHERE), call)
        kept, recorded = self._results.get(id), (call.result or {}).get("text")
        # Use the cached result only while Pratique's record agrees with it: a person may have
        # settled the call, or erased its text.
        agrees = kept and (
            all(part in kept.outcome.text for part in recorded.split("•"))  # a masked credential
            if recorded
            else call.state == "dispatched"
        )
        return (kept if kept and agrees else CallResult(outcome)).answer()

    async def recent(self) -> types.CallToolResult:
        """List recent calls whose first answer was provisional, for a model that lost an id."""
        run = await self.conversation.run()
        calls = await self.pratique.list_calls(run=run.id)
        notable = [c for c in calls if c.decision == "review" or outcomes.was_in_doubt(c)]
        lines = [f"{call.id} {call.tool}: {call.state}" for call in notable[-RECENT_CALLS:]]
        return results.text_result("\n".join(lines) or "No call has needed review.")

    async def _call_in_run(self, id: str) -> Call:
        """Fetch a call of this run. One key may serve many users, whose calls stay hidden."""
        run = await self.conversation.run()
        try:
            call = await run.session.driver.arun(unless_not_found(fetch_latest(run.session, id)))
        except Unavailable as error:
            raise AnswerLost(outcomes.LOOKUP_FAILED) from error
        if not call or call.run != run.id:
            raise InvalidCall("This conversation has no call with that id.")
        return call

    def _is_mine(self, call: Call) -> bool:
        """Whether the call was made through this gateway, to the same fronted server."""
        upstream = self.catalog.owner(call.tool)
        digest = upstream and hashlib.sha256(self.catalog.location(upstream).encode()).hexdigest()
        return list(call.content_digests.values()) == [digest]

    def _start(self, call: Call) -> asyncio.Task[None] | None:
        if is_claimable(call) and self._is_mine(call) and call.id not in self.running:
            self.running[call.id] = asyncio.create_task(self._run_approved(call))
        return self.running.get(call.id)

    async def _run_approved(self, call: Call) -> None:
        try:
            # The server is reached first: while it is down, the approval is not used up.
            done = await self._execute(call, await self.catalog.route(call.tool))
            if done.result or done.outcome.withheld:
                self._results[call.id] = done
                if len(self._results) > KEPT_RESULTS:
                    self._results.popitem(last=False)
        except PratiqueError as error:
            logger.info("%s is not done: %s", call.id, error)
        finally:
            del self.running[call.id]

    async def _execute(self, call: Call, route: Route) -> CallResult:
        result = None

        async def invoke(**arguments: object) -> Output:
            nonlocal result
            answered = await route.invoke(arguments)
            result, output = results.stripped(answered), results.output_of(answered)
            if result.is_error:
                raise ToolFailed(output.value, audience=audiences.of_whole(output))
            return output

        with previews.using(self._preview):
            outcome = await self.pratique.execute(call, function=invoke)
        return CallResult(outcome, None if outcome.withheld else result)

    async def _preview(self, name: str, arguments: Json) -> Output:
        answered = await (await self.catalog.route(name)).invoke(arguments)
        output = results.output_of(answered)
        if answered.is_error:
            raise ToolFailed(output.value)
        return output


def _how_to_ask(call: Call) -> str:
    return f'For its result, call {STATUS} later with {{"call": "{call.id}"}}.'


def _with_meta(answer: types.CallToolResult, call: Call) -> types.CallToolResult:
    """Add the call's id and state to `_meta`, which programs read and the model does not see."""
    summary = {"id": call.id, "state": call.state, "rule": call.rule, "edited": call.edited}
    return answer.model_copy(update={"meta": {META: summary}})
