"""The calls that a graph has paused for, kept as marks on a run.

A new input makes LangGraph drop the paused step. An agent that is the whole graph then finds its
calls in its transcript. An agent inside a larger graph loses that transcript, and a plain
`ToolNode` does not see the input. For those two, this list says which calls were dropped.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from langchain_core.runnables import RunnableConfig

from pratique_client._transport import scope
from pratique_client._transport.session import stable_key
from pratique_client._transport.steps import Steps
from pratique_client.adapters import marks
from pratique_client.adapters.langchain import threads
from pratique_client.adapters.langchain.deciding import exclusively
from pratique_client.errors import NoRun
from pratique_client.runs import Run

SLOTS = 100  # four times the cap on queued calls


class Pause(NamedTuple):
    step: str  # the id of the outermost graph's checkpoint
    call_id: str


class Pauses:
    """One thread's paused calls. They use a fixed set of mark keys, so one request finds all."""

    def __init__(self, run: Run, config: RunnableConfig) -> None:
        self._session, self._run_id = run.session, run.id
        if not scope.in_tool():
            with suppress(NoRun):  # inside a run, each invocation has a child run that is soon gone
                self._run_id = scope.run_id(run.session)
        thread = stable_key("pauses", threads.setting(config, "thread_id"))
        self._slots = [f"{thread}:{index}" for index in range(SLOTS)]
        self.step = str(config.get("configurable", {}).get("checkpoint_map", {}).get("", ""))

    def listed(self) -> Steps[list[Pause]]:
        return sorted((yield from self._read()).values())

    def add(self, call_ids: Collection[str]) -> Steps[None]:
        return self._replace(call_ids, [Pause(self.step, id) for id in call_ids])

    def remove(self, call_ids: Collection[str]) -> Steps[None]:
        return self._replace(call_ids, [])

    def _replace(self, call_ids: Collection[str], new: list[Pause]) -> Steps[None]:
        def rewrite() -> Steps[None]:
            used = yield from self._read()
            changes = {slot: "" for slot, pause in used.items() if pause.call_id in call_ids}
            free = (slot for slot in self._slots if slot in changes or slot not in used)
            changes |= {slot: ":".join(pause) for pause, slot in zip(new, free, strict=False)}
            yield from marks.put(self._session, self._run_id, changes)

        if call_ids:  # under a lock, or parallel tasks would pick the same slot
            yield from exclusively(self._slots[0], rewrite())

    def _read(self) -> Steps[dict[str, Pause]]:
        found = yield from marks.find(self._session, self._run_id, self._slots)
        return {slot: Pause(*value.split(":")) for slot, value in found.items() if value}
