"""What one request of an agent asks of the service, and leaves there for later requests.

Marks hold all of the proxy's memory. Those of a request name the calls made for it, so that a
repeat of the request gets the same calls. The run's *open* marks name the calls whose end the model
has yet to be told.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pratique_client import calls, previews
from pratique_client._transport.fitting import encoded
from pratique_client._transport.session import Session, route, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.adapters import turns
from pratique_client.adapters.proposed_calls import ProposedCall
from pratique_client.adapters.transcript import Entry
from pratique_client.errors import Denied, RunPaused
from pratique_client.models import Call, Request
from pratique_client.proxy import previewing
from pratique_client.proxy.catalog import NAME, Catalog
from pratique_client.proxy.exchange import Ending, Prompt
from pratique_client.proxy.history import History, call_key

CALLS_PER_REQUEST = 32
RUN_ENDED = "This chat's run was ended in Pratique. Begin a new chat."
_OPEN = [f"open:{at}" for at in range(CALLS_PER_REQUEST)]


class Ledger:
    turn: turns.Turn

    def __init__(self, session: Session, history: History, prompt: Prompt) -> None:
        self._session, self._history, self._prompt = session, history, prompt
        self._slots = [f"{history.request}:{at}" for at in range(CALLS_PER_REQUEST)]
        self._marks: dict[str, str] = {}  # as the service is known to have them
        self.calls: dict[str, Call] = {}  # by id, as last seen
        self.own: list[str] = []  # the ids of the calls made for this request
        self.answered: dict[Entry, Call] = {}  # by the result that this request brings
        self.registered: set[str] = set()  # the names of the tools that the service has as given
        self.withheld: list[Entry] = []
        self.notes: dict[str, str] = {}
        self.previewed: dict[str, previewing.Output] = {}  # that this request brings, by purpose

    def begin(self, catalog: Catalog) -> Steps[None]:
        """Find the run, and record what is new in the request. Raises `RunPaused`."""
        history, prompt = self._history, self._prompt
        results = [each for each in history.new if each.role == "result"][-CALLS_PER_REQUEST:]
        find = [*self._slots, *map(_agents_id, self._slots), *_OPEN, *prompt.notes]
        find += (key(each.id) for each in results for key in (call_key, previewing.mark))
        offered = [*prompt.tools, *prompt.provider_tools]
        for whole in (False, True):
            thread = history.thread(self._slots, whole=whole)
            # Read before the request, as another agent may define one of these names meanwhile.
            self.registered = {each.name for each in offered if catalog.is_registered(each)}
            tools = catalog.new(offered)
            definitions = [each.definition for each in tools]
            reports = list(history.texts(whole=whole))
            texts, room = [text for text, _ in reports], turns.REPORT_BYTES
            sent, body = next(turns.requests(texts, {}, room - len(encoded(definitions))))
            body |= {"thread": thread, "tools": definitions, "find": find}
            answer = yield from self._session.post("turns", body)
            catalog.note(tools, answer["unregistered"])
            self.registered |= {each.name for each in tools} - answer["unregistered"].keys()
            if answer["run"]:
                break
        turn = turns.read(answer.body, sent)
        withheld = [*turn.withheld]
        if rest := texts[len(sent) :]:
            turn = yield from turns.begin(self._session, turn.run.id, rest, find=find)
            withheld += turn.withheld
        self.withheld = [entry for text, entry in reports if text in withheld]
        self._marks.update(turn.marks)
        self.notes = {key: turn.marks[key] for key in prompt.notes if key in turn.marks}
        self.own = [turn.marks[key] for key in self._slots if key in turn.marks]
        self._take(turn)
        for entry in results:
            if call := self.calls.get(turn.marks.get(call_key(entry.id), "")):
                self.answered[entry] = call
                if purpose := turn.marks.get(previewing.mark(entry.id)):
                    failed = entry.id in prompt.failed
                    self.previewed[purpose] = previewing.Output(call, entry.text, failed)

    def report(self, hosted: Sequence[Entry]) -> Steps[None]:
        """Record what the provider's tools brought in, and learn the run's state anew."""
        texts = [turns.Text(each.kind, each.source, [each.key], [each.key]) for each in hosted]
        self._take((yield from turns.begin(self._session, self.turn.run.id, texts)))
        self._marks.update((each.key, "") for each in hosted)

    def is_open(self, call: Call) -> bool:
        return call.waiting or call.id in map(self._marks.get, _OPEN)

    def agents_id(self, call: Call) -> str:
        """Return the id under which to hand a call over: the model's own, to the same request."""
        slots = (key for key in self._slots if self._marks.get(key) == call.id)
        return self._marks.get(_agents_id(next(slots, ""))) or call.id

    def decide(
        self,
        batch: Sequence[ProposedCall],
        ids: Sequence[str],
        ending: Ending,
        waits: Sequence[int] = (),
        more: Mapping[str, str] | None = None,
    ) -> Steps[list[Call]]:
        """Have calls decided, and with that set `more` and mark `ending`, the likely answer.

        `ids` are those under which the agent would send the calls' results. `waits` has the
        positions of the calls that are likely to wait.
        """
        marks: dict[str, str | int] = {**self._changed(self._marks_after(ending)), **(more or {})}
        marks.update(zip((key for key in _OPEN if not self._marks.get(key)), waits, strict=False))
        for at, proposed in enumerate(batch):
            slot = self._slots[(len(self.own) + at) % CALLS_PER_REQUEST]
            marks[slot] = marks[call_key(ids[at])] = at
            marks[_agents_id(slot)] = proposed.id if NAME.fullmatch(proposed.id) else ""
        # Of two repeats of a request that run at once, the key lets only one have calls decided.
        key = stable_key(self._history.request, self.own)
        requests = [Request(each.tool, each.arguments, key, fill_defaults=True) for each in batch]
        with previews.using(previewing.not_yet):
            decided = yield from calls.decide(self._session, self.turn.run.id, requests, marks)
        for key, value in marks.items():
            self._marks[key] = decided[value].id if isinstance(value, int) else value
        for call in decided:
            self._session.leases.pop(call.id, None)  # the request's marks stand for the lease
            self.calls[call.id] = call
            self.own.append(call.id)
        return decided

    def refresh(self, call: Call) -> Steps[None]:
        self.calls[call.id] = yield from calls.fetch(self._session, call.id)

    def lease(self, call: Call) -> Steps[bool]:
        """Return whether this request may hand the call over, claiming it if it is approved.

        A preview's output that this request brings goes to the service first.
        """
        if call.decision == "allow" and calls.is_lease(call):  # no other request knows of it
            return True
        output = self.previewed.get(previewing.purpose(call))
        if output and calls.is_lease(call):  # a repeated claim must be the same as the first
            call = replace(call, preview=output.preview)
        key = stable_key(self._history.request, call.id)
        with previews.using(output or previewing.not_yet), suppress(previews.Later):
            self.calls[call.id], arguments = yield from calls.lease(self._session, call, key=key)
            return arguments is not None
        return False

    def give_up_preview(self, call: Call) -> Steps[None]:
        """Say that the call's preview cannot be run, which denies the call."""
        self.calls[call.id], _ = yield from calls.lease(self._session, call)

    def close(
        self,
        ending: Ending,
        handed: Mapping[str, Call],
        *,
        told: Sequence[Call],
        untold: Sequence[Call],
    ) -> Steps[None]:
        """Mark an answer before the agent gets it. `handed` has its calls, by the agent's ids."""
        marks = {**self._marks_after(ending), **ending.notes}
        marks |= {call_key(id): call.id for id, call in handed.items()}
        for call in [*handed.values(), *told]:
            if call.id not in self.own:
                slot = self._slots[len(self.own) % CALLS_PER_REQUEST]
                marks |= {slot: call.id, _agents_id(slot): ""}
                self.own.append(call.id)
        marks |= {key: "" for key in _OPEN if key in self._marks}
        marks.update(zip(_OPEN, (call.id for call in untold), strict=False))
        if changed := self._changed(marks):
            for _, body in turns.requests([], changed):
                yield from self._session.post(route("runs", self.turn.run.id, "marks"), body)
            self._marks.update(changed)

    def _take(self, turn: turns.Turn) -> None:
        if turn.run.state != "active":
            raise RunPaused() if turn.run.state == "paused" else Denied(RUN_ENDED)
        self.turn = turn
        for call in turn.calls:
            # An earlier run's call may be another chat's. It counts only if the service runs it
            # for the very same request, as to make it again would repeat its effect.
            if call.run == turn.run.id or (call.executor != "harness" and call.id in self.own):
                self.calls[call.id] = call

    def _marks_after(self, ending: Ending) -> dict[str, str]:
        # Without a head, the next request reports its whole history, and so learns of these again.
        return self._history.marks_after(ending, heads=not self.withheld)

    def _changed(self, marks: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in marks.items() if self._marks.get(key) != value}


def _agents_id(slot: str) -> str:
    """Return the key of the mark that holds the model's own id for the call in a slot."""
    return f"{slot}:id"
