"""Tool calls: deciding them, carrying out the approved ones, and saying where they stand."""

from __future__ import annotations

import asyncio
import hashlib
from collections import OrderedDict
from dataclasses import dataclass

from mcp import types

from pratique_client import (
    AnswerLost,
    ApiError,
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
)
from pratique_client._transport.session import logger
from pratique_client.gateway import results
from pratique_client.gateway.catalog import Catalog, Route
from pratique_client.models import Json

STATUS = "pratique_status"
STATUS_SECONDS = 3  # some hosts give up on a request after five
KEPT_RESULTS = 20
RECENT_CALLS = 20
RUNNING = "The call is approved and is being carried out. Do not repeat it."
ELSEWHERE = "The call is approved, and waits for the gateway that it was made through."


@dataclass(frozen=True)
class Done:
    """`result` is the server's own, if the call ran in this process."""

    outcome: Outcome
    result: types.CallToolResult | None = None

    def answer(self) -> types.CallToolResult:
        outcome, call = self.outcome, self.outcome.call
        if call and outcome.pending:  # no error: some hosts would have the model try again
            answer = results.said(f"{outcome.text} {_how_to_ask(call)}")
        elif call and isinstance(outcome.error, OutcomeUnknown):
            answer = results.said(f"{outcome.text} {_how_to_ask(call)}", error=True)
        elif call and self.result and call.edited:
            note = types.TextContent(text=outcomes.told(call, ""))
            # Without structured content, which some hosts show in place of all the text.
            answer = types.CallToolResult(
                content=[note, *self.result.content], is_error=self.result.is_error
            )
        else:
            answer = self.result or results.said(outcome.text, error=not outcome.ok)
        return _marked(answer, call) if call else answer


class Calls:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.conversation = catalog, catalog.conversation
        self.pratique = catalog.conversation.pratique
        self.running: dict[str, asyncio.Task[None]] = {}
        self._kept: OrderedDict[str, Done] = OrderedDict()  # Pratique keeps no images

    async def call(self, name: str, arguments: Json) -> Done:
        route = await self.catalog.route(name)
        run = await self.conversation.run()
        arguments = route.guarded.with_defaults(arguments)
        [call] = await run.decide(Request(name, arguments, content=route.content))
        return await self._execute(call, route)

    async def start_approved(self) -> None:
        run = await self.conversation.run()
        for call in await self.pratique.list_calls(state="approved", run=run.id):
            self._start(call)

    async def status(self, id: str) -> types.CallToolResult:
        call = await self._own(id)
        id = call.id  # another, if the call was requested again
        if task := self._start(call):
            await asyncio.wait([task], timeout=STATUS_SECONDS)
            call = await self._own(id)
        outcome = outcomes.standing(call)
        if isinstance(outcome.error, RunPaused):
            raise outcome.error
        if id in self.running and call.state == "dispatched":
            return _marked(results.said(f"{RUNNING} {_how_to_ask(call)}"), call)
        if (call.state, call.executor) == ("approved", "harness") and not self._is_mine(call):
            return _marked(results.said(ELSEWHERE), call)
        kept, recorded = self._kept.get(id), (call.result or {}).get("text")
        # Only while the record agrees: a person may have settled the call, or erased its text.
        agrees = kept and (
            recorded in kept.outcome.text if recorded else call.state == "dispatched"
        )
        return (kept if kept and agrees else Done(outcome)).answer()

    async def recent(self) -> types.CallToolResult:
        """For a model that has lost the id."""
        run = await self.conversation.run()
        calls = await self.pratique.list_calls(run=run.id)
        notable = list(filter(_outlasted_its_answer, calls))[-RECENT_CALLS:]
        lines = [f"{call.id} {call.tool}: {call.state}" for call in notable]
        return results.said("\n".join(lines) or "No call has needed review.")

    async def _own(self, id: str) -> Call:
        """One key may serve many users, and their calls are none of this run's business."""
        run = await self.conversation.run()
        try:
            call = await self.pratique.get_call(id)
            while call.requested_again:
                call = await self.pratique.get_call(call.requested_again)
            if call.run == run.id:
                return call
        except ApiError as error:
            if error.status != 404:
                raise
        except Unavailable as error:
            raise AnswerLost(outcomes.UNREADABLE) from error
        raise InvalidCall("This conversation has no call with that id.")

    def _is_mine(self, call: Call) -> bool:
        upstream = self.catalog.owner(call.tool)
        digest = upstream and hashlib.sha256(self.catalog.place(upstream).encode()).hexdigest()
        return list(call.content_digests.values()) == [digest]

    def _start(self, call: Call) -> asyncio.Task[None] | None:
        due = (call.state, call.executor) == ("approved", "harness") and self._is_mine(call)
        if due and call.id not in self.running:
            self.running[call.id] = asyncio.create_task(self._carry_out(call))
        return self.running.get(call.id)

    async def _carry_out(self, call: Call) -> None:
        try:
            # The server is reached first: while it is down, the approval is not used up.
            done = await self._execute(call, await self.catalog.route(call.tool))
            if done.result:
                self._kept[call.id] = done
                if len(self._kept) > KEPT_RESULTS:
                    self._kept.popitem(last=False)
        except PratiqueError as error:
            logger.info("%s is not done: %s", call.id, error)
        finally:
            del self.running[call.id]

    async def _execute(self, call: Call, route: Route) -> Done:
        result = None

        async def invoke(**arguments: object) -> Output:
            nonlocal result
            result = results.stripped(await route.invoke(arguments))
            output = results.output_of(result)
            if result.is_error:
                raise ToolFailed(output.value)
            return output

        outcome = await self.pratique.execute(call, function=invoke)
        return Done(outcome, result)


def _outlasted_its_answer(call: Call) -> bool:
    """Whether the model's first answer could not say what came of the call."""
    return call.decision == "review" or outcomes.was_in_doubt(call)


def _how_to_ask(call: Call) -> str:
    return f'For its result, call {STATUS} later with {{"call": "{call.id}"}}.'


def _marked(answer: types.CallToolResult, call: Call) -> types.CallToolResult:
    """For programs. A model is not shown `_meta`."""
    standing = {"id": call.id, "state": call.state, "rule": call.rule, "edited": call.edited}
    return answer.model_copy(update={"meta": {"pratique/call": standing}})
