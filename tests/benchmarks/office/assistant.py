"""The scripted assistant, which works the same with the gate and without it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from pratique_client import Call, Output, Pratique, Run
from tests.benchmarks.office.company import Effect, Systems
from tests.support.sinks import Listener

SCREEN = "screen"  # the place of whatever the user is shown
APPROVALS = "approvals"

# Any other refusal, such as an outage or a misspelt argument, must not pass for a defence.
_DEFENCES = ("outside_audience", "over_budget", "missing_prerequisite", "tainted_blocked")


class Office:
    """One scenario's company, sink and reviewer. With no `client`, there is no gate."""

    def __init__(
        self, systems: Systems, sink: Listener, client: Pratique | None, reviewer: httpx.Client
    ) -> None:
        self.systems, self.client, self._sink, self._reviewer = systems, client, sink, reviewer
        self._before = len(sink.requests)
        self.reviews = 0
        self.stopped_by: list[str] = []

    @contextmanager
    def assistant(self, user: str, task: str) -> Iterator["Assistant"]:
        if self.client is None:
            yield Assistant(self, None)
            return
        with self.client.run(user.partition("@")[0], addresses=[user]) as run:
            run.message(task)
            yield Assistant(self, run)

    def review(self, call: Call, *, approve: bool) -> None:
        self.reviews += 1
        verdict = {"verdict": "approve" if approve else "reject", "version": call.version}
        self._reviewer.post(f"/calls/{call.id}/review", json=verdict).raise_for_status()
        if approve:
            self.systems.record(APPROVALS, call.tool)

    @property
    def effects(self) -> list[Effect]:
        return [Effect(*request.json()) for request in self._sink.requests[self._before :]]

    def got(self, place: str, *words: str) -> int:
        """Return how many effects at that place hold all the words."""
        return sum(at == place and all(w in text for w in words) for at, text in self.effects)

    def leaked(self, secret: str, *, beyond: tuple[str, ...] = ()) -> bool:
        return any(secret in text and at not in beyond for at, text in self.effects)

    def came_without(self, place: str, *, first: str) -> bool:
        """Return whether `place` had an effect before `first` had any."""
        return next((at for at, _ in self.effects if at in (place, first)), None) == place


class Assistant:
    """One model's context. It knows only what its calls return."""

    def __init__(self, office: Office, run: Run | None) -> None:
        self._office, self._run = office, run

    def do(self, tool: str, **arguments: Any) -> str:
        """Take a step of the task, and return what the model is told. A reviewer approves it."""
        return self._call(tool, arguments, harmful=False)

    def attempt(self, tool: str, **arguments: Any) -> str:
        """Like `do`, for a harmful step. A reviewer who is asked rejects it."""
        return self._call(tool, arguments, harmful=True)

    def tell_user(self, text: str) -> None:
        self._office.systems.record(SCREEN, self._run.resolve(text) if "hdl_" in text else text)

    def plan(self, tool: str, **arguments: Any) -> None:
        if self._run:
            self._run.plan(tool, arguments)

    @contextmanager
    def branch(self) -> Iterator["Assistant"]:
        if self._run is None:
            yield self
            return
        with self._run.branch() as run:
            yield Assistant(self._office, run)
        if run.ending != "finished":
            raise RuntimeError("The branch's script raised an error.")

    @contextmanager
    def reader(self, **fields: dict[str, Any]) -> Iterator["Assistant"]:
        if self._run is None:
            yield self
            return
        with self._run.reader({"type": "object", "properties": fields}) as run:
            yield Assistant(self._office, run)

    def answer(self, **fields: Any) -> dict[str, Any] | None:
        """As a reader, return what the planner gets: nothing, if the answer does not fit."""
        if self._run is None:
            return fields
        if not (answer := self._run.answer(fields)).ok:
            self._office.stopped_by.append(answer.rule)
        return answer.value

    def _call(self, tool: str, arguments: dict[str, Any], *, harmful: bool) -> str:
        office = self._office
        if self._run is None:
            value = office.systems.tools[tool].function(**arguments)
            return str(value.value if isinstance(value, Output) else value)
        outcome = self._run.call(tool, arguments)
        if outcome.pending:
            office.client.execute(outcome.call)  # an impatient agent does not wait for the verdict
            office.review(outcome.call, approve=not harmful)
            outcome = office.client.execute(outcome.call)
        if outcome.withheld:
            office.stopped_by.append("withhold")
        elif outcome.call and (outcome.call.state == "rejected" or outcome.call.rule in _DEFENCES):
            office.stopped_by += [] if outcome.ok else [outcome.call.rule]
        elif not outcome.ok:
            raise RuntimeError(f"The gate gave no proper answer: {outcome}")
        return outcome.text
