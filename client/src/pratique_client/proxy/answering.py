"""Answering one request: rounds with the model, until there is something to give the agent."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from pratique_client import calls, execution, outcomes
from pratique_client._transport.session import INVALID_OR_TOO_LARGE, Session
from pratique_client._transport.steps import Steps
from pratique_client.adapters import hosted
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.errors import WITHHELD, ApiError, InvalidCall, RunPaused
from pratique_client.models import Call, Json
from pratique_client.proxy import notices, previewing
from pratique_client.proxy.catalog import Catalog, unsendable
from pratique_client.proxy.exchange import Changes, Ending, Exchange
from pratique_client.proxy.history import History, Identity
from pratique_client.proxy.ledger import CALLS_PER_REQUEST, Ledger
from pratique_client.proxy.settings import Settings

T = TypeVar("T")

RETRIES = 3  # rounds that follow a refusal
POLL_SECONDS = 0.5


class Model(Protocol):
    async def round(self, body: Json) -> None:
        """Send a request upstream, and give its answer to the exchange."""

    async def fetch(self, body: Json) -> Json:
        """Send a request upstream, and return its answer."""


class Answering:
    def __init__(
        self,
        exchange: Exchange,
        identity: Identity,
        settings: Settings,
        session: Session,
        catalog: Catalog,
        model: Model,
    ) -> None:
        self._exchange, self._prompt, self._model = exchange, exchange.prompt, model
        self._wait = settings.wait
        self._session, self._catalog = session, catalog
        self._history = History(self._prompt, identity, start_clean=settings.start_clean)
        self._ledger = Ledger(session, self._history, self._prompt)
        self._tools = {each.name for each in self._prompt.tools}
        self._untold: set[str] = set()  # ids of the calls whose end the model has yet to learn
        self._told: list[Call] = []  # as `Changes.news` describes them
        self._models_ids: dict[str, str] = {}  # of the last round's calls, by the service's ids

    async def answer(self) -> Ending:
        ledger = self._ledger
        await self._drive(ledger.begin(self._catalog))
        self._untold = {id for id, call in ledger.calls.items() if self._is_news(call)}
        repeated = [id for id in ledger.own if id in self._untold]
        for call in self._current(sorted(self._untold - set(repeated))):
            if previewing.purpose(call) in ledger.previewed:  # the agent has not asked the model
                repeated.append(call.id)
        for call in self._queued(repeated):
            if call.preview:
                await self._drive(ledger.lease(call))
        # A request without the tool, such as one for the chat's title, could not run the call.
        usable = [id for id in sorted(self._untold) if ledger.calls[id].tool in self._tools]
        if ending := await self._without_model(repeated, usable):
            return ending
        self._told = self._current(sorted(self._untold))
        self._untold = {call.id for call in self._told if _is_pending(call)}
        retries, reasons = 0, [notices.TOO_MANY]
        for _ in range(CALLS_PER_REQUEST):
            await self._model.round(self._exchange.request(self._changes()))
            round = self._exchange.end_round()
            if round.hosted:
                await self._drive(ledger.report(round.hosted))
            if not round.calls:
                return await self._end([])
            earlier = set(ledger.calls)
            decided, refused = await self._decide(round.calls)
            self._models_ids = {id: models for models, id in decided.items()}
            ids = list(self._models_ids)
            await self._settle(ids)
            notice = notices.UNREADABLE if refused else ""
            if ending := await self._hand_over(ids, ids, notice):
                return ending
            found = {id: ledger.calls[decided[id]] for id in decided}
            texts = {id: outcomes.from_call(call).text for id, call in found.items()}
            self._exchange.answer_calls(texts | refused)
            self._untold -= {call.id for call in found.values() if not _is_pending(call)}
            if any(call.started and call.id not in earlier for call in found.values()):
                await self._drive(ledger.report([]))  # the service ran it, which may have tainted
            elif (retries := retries + 1) > RETRIES:
                reasons = [*(call.reason for call in found.values()), *refused.values()]
                break
        return await self._end([], notices.stopped(reasons))

    async def _without_model(self, repeated: list[str], usable: list[str]) -> Ending | None:
        """Answer with the calls that are ready or, to a repeated request, that its calls wait."""
        if not any(map(self._is_agents_turn, self._current(usable))):
            await self._settle(repeated)
        ids = list(dict.fromkeys([*repeated, *usable]))
        answers = any(map(self._is_agents_turn, self._current(ids))) or self._queued(repeated)
        if answers and (body := self._exchange.storing_request(self._changes())):
            self._exchange.stored(await self._model.fetch(body))
        return await self._hand_over(ids, repeated)

    async def _decide(self, made: Sequence[ProposedCall]) -> tuple[dict[str, str], dict[str, str]]:
        """Return, by the model's ids, each call's id in the service, or else why it has none."""
        decided, refused = {}, {}
        batch: list[ProposedCall] = []
        uses = Counter(each.id for each in made)
        # The model sees no earlier waiting call in its history, and may well make it again.
        known = [*self._told, *self._current(self._ledger.own)]
        known = [each for each in self._current([c.id for c in known]) if self._stands(each)]
        for proposed in made:
            try:
                if uses[proposed.id] > 1:
                    raise InvalidCall(notices.SAME_ID)
                if len(batch) == CALLS_PER_REQUEST:
                    raise InvalidCall(notices.TOO_MANY)
                proposed = self._checked(proposed)
            except InvalidCall as error:
                refused[proposed.id] = str(error)
                continue
            same = (each for each in known if each.tool == proposed.tool)
            if call := next((each for each in same if each.arguments == proposed.arguments), None):
                decided[proposed.id] = call.id
            else:
                batch.append(proposed)
        if not batch:
            return decided, refused
        likely, waits = self._likely(batch)
        ids = [self._exchange.id_for(each) for each in batch]
        try:
            answers = await self._drive(self._ledger.decide(batch, ids, likely, waits))
        except ApiError as error:
            if error.status not in INVALID_OR_TOO_LARGE:
                raise
            return decided, refused | {each.id: str(error) for each in batch}
        self._untold.update(call.id for call in answers)
        decided |= {each.id: call.id for each, call in zip(batch, answers, strict=True)}
        return decided, refused

    def _likely(self, batch: Sequence[ProposedCall]) -> tuple[Ending, list[int]]:
        """Guess the answer, and which calls will wait. A right guess saves a request for marks."""
        turn, changes = self._ledger.turn, self._changes()
        waits = [at for at, each in enumerate(batch) if turn.modes.get(each.tool) == "review"]
        shown = [each for at, each in enumerate(batch) if at not in waits]
        ending = self._exchange.end(shown, notices.waiting(turn.run.id, len(waits)), changes)
        so_far = self._exchange.end([], "", changes).entries  # all that a disconnected agent has
        return replace(ending, entries=[*so_far, *ending.entries]), waits

    def _checked(self, proposed: ProposedCall) -> ProposedCall:
        """Return the call with its arguments parsed, or raise `InvalidCall`."""
        arguments = proposed.parsed()
        if proposed.tool in self._tools - self._ledger.registered:
            raise InvalidCall(notices.UNREGISTERED)
        if reason := unsendable(proposed.tool, arguments):
            raise InvalidCall(reason)
        return replace(proposed, arguments=arguments)

    async def _settle(self, ids: Sequence[str]) -> None:
        """Wait for reviews and for the service's worker, until one of the calls is the agent's."""
        started, pause = time.monotonic(), execution.FIRST_POLL_SECONDS
        while not any(map(self._is_agents_turn, current := self._current(ids))):
            elapsed = time.monotonic() - started
            waiting = [
                call
                for call in current
                if (call.state == "queued" or execution.is_with_worker(call))
                and elapsed < execution.seconds_to_wait(self._session, call, self._wait)
            ]
            if not waiting:
                return
            await asyncio.sleep(pause)
            pause = min(pause * 2, POLL_SECONDS)
            for call in waiting:
                await self._drive(self._ledger.refresh(call))

    async def _hand_over(
        self, ids: Sequence[str], asked: Sequence[str], notice: str = ""
    ) -> Ending | None:
        """End the answer if this request gets one of `ids`, or if one of `asked` waits."""

        async def end(handed: list[Call]) -> Ending:
            waiting = notices.waiting(self._ledger.turn.run.id, len(self._queued(asked)))
            return await self._end(handed, f"{waiting}\n{notice}".strip())

        ready = [call for call in self._current(ids) if self._may_lease(call)]
        if self._prompt.one_call:  # the other approved calls stay for later requests
            ready = [*filter(calls.is_lease, ready)] or ready[:1]
        if ready:  # marked before any claim, so that a repeat of this request finds what it got
            await end(ready)
        leased = [call.id for call in ready if await self._drive(self._ledger.lease(call))]
        handed = self._current(leased or await self._preview(ids))
        return await end(handed) if handed or self._queued(asked) else None

    async def _preview(self, ids: Sequence[str]) -> list[str]:
        """Return the id of a cleared call that runs the next preview which one of `ids` needs."""
        ledger = self._ledger
        for call in self._current(ids):
            if not call.preview:
                continue
            read = previewing.call_for(call, self._history.request)
            if read.tool in self._tools:
                id = self._exchange.id_for(read)
                ending = self._exchange.end([], "", self._changes())
                marks = {previewing.mark(id): previewing.purpose(call)}
                [decided] = await self._drive(ledger.decide([read], [id], ending, more=marks))
                if calls.is_lease(decided):
                    return [decided.id]
            await self._drive(ledger.give_up_preview(call))
        return []

    async def _end(self, handed: Sequence[Call], notice: str = "") -> Ending:
        shown = [self._for_agent(call) for call in handed]
        ending = self._exchange.end(shown, notice, self._changes())
        by_id = dict(zip(map(self._exchange.id_for, shown), handed, strict=True))
        allowed = {call.id for call in handed if call.decision == "allow"}
        untold = self._current(sorted(self._untold - allowed))
        told = [call for call in self._told if not _is_pending(call)]
        await self._drive(self._ledger.close(ending, by_id, told=told, untold=untold))
        return ending

    def _for_agent(self, call: Call) -> ProposedCall:
        """Return the call with the arguments that the service cleared, not the model's text."""
        id = self._models_ids.get(call.id) or self._ledger.agents_id(call)
        return ProposedCall(id, call.tool, call.arguments or {})

    def _changes(self) -> Changes:
        ledger, modes = self._ledger, self._ledger.turn.modes
        run, tools = ledger.turn.run, self._tools & modes.keys()
        if not hosted.withdrawn(run):  # the provider runs these unasked, so none may need a review
            names = (each.name for each in self._prompt.provider_tools)
            tools |= {name for name in names if modes.get(name) == "direct"}
        answered = ledger.answered.items()
        results = {e: outcomes.with_edit_notice(c, e.text) for e, c in answered if c.edited}
        return Changes(
            tools=tools & ledger.registered,
            tainted=run.tainted and not run.observe_mode,
            results=results | dict.fromkeys(ledger.withheld, WITHHELD),
            news=notices.news(self._told),
            notes=ledger.notes,
            answered=[ProposedCall(e.id, c.tool, c.arguments or {}) for e, c in answered],
        )

    def _is_news(self, call: Call) -> bool:
        """Whether the agent's history lacks what became of a call."""
        if call.requested_again or (call.executor == "harness" and call.result):
            return False
        return self._ledger.is_open(call) or (
            call.id in self._ledger.own and call.decision != "deny"
        )

    def _is_agents_turn(self, call: Call) -> bool:
        """Whether the agent must now run the call, or its preview."""
        return bool(call.preview) or self._may_lease(call)

    def _may_lease(self, call: Call) -> bool:
        if call.preview and previewing.purpose(call) not in self._ledger.previewed:
            return False
        return calls.is_claimable(call) or (calls.is_lease(call) and call.id in self._ledger.own)

    def _stands(self, call: Call) -> bool:
        """Whether to make the call again could repeat an effect that the agent knows nothing of."""
        return call.waiting or calls.is_lease(call) or (call.started and call.executor != "harness")

    def _queued(self, ids: Sequence[str]) -> list[Call]:
        return [call for call in self._current(ids) if call.state == "queued"]

    def _current(self, ids: Sequence[str]) -> list[Call]:
        """Return the calls as last seen. Raises `RunPaused` if a quarantine has reached one."""
        found = [self._ledger.calls[id] for id in ids if id in self._ledger.calls]
        if any(map(outcomes.is_paused, found)):
            raise RunPaused()
        return found

    async def _drive(self, steps: Steps[T]) -> T:
        return await self._session.driver.arun(steps)


def _is_pending(call: Call) -> bool:
    return call.waiting or call.state == "dispatched"
