"""A checkpointer whose checkpoints are tied to snapshots.

The state stays in the wrapped checkpointer. A snapshot records what the thread's run had seen when
the state was saved, and the state is handed out only if the service restores that snapshot.
The service cannot blot erased text in that state, so a thread that holds any is deleted.
"""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, Literal, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from pratique_client import calls, outcomes
from pratique_client._transport import scope
from pratique_client._transport.session import logger, unless_not_found
from pratique_client._transport.steps import Invoke, Steps
from pratique_client.adapters import followup, marks
from pratique_client.adapters.langchain import running, threads
from pratique_client.adapters.langchain.pauses import Pauses
from pratique_client.adapters.transcript import CACHED_RUNS
from pratique_client.client import BaseClient
from pratique_client.errors import NotRun, RunPaused, SnapshotInvalidated
from pratique_client.models import Source
from pratique_client.runs import Run

INTERRUPTS = "__interrupt__"  # the channel of pending writes that holds interrupts
SNAPSHOT, USER, RUN = "pratique_snapshot", "pratique_user", "pratique_run"
ERASED = "pratique:erased"  # the mark that an erasure sets on the runs that were shown the text
NO_SNAPSHOT = "A checkpoint with no snapshot. What its state came from is unknown."

_States = dict[tuple[str, str], Literal["usable", "paused", "erased"]]  # by user and thread


class PratiqueSaver(BaseCheckpointSaver[Any]):
    """Wraps a checkpointer. Loading a thread that saw quarantined material raises `RunPaused`."""

    def __init__(self, pratique: BaseClient[Any], saver: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=saver.serde)
        self._session, self._driver = pratique.session, pratique.session.driver
        self.saver = saver
        # By user and thread, the run found on loading. Saving then need not ask for it each step.
        self._runs: dict[tuple[str, str], Run] = {}
        self._idle: set[str] = set()  # the checkpoints that waited for no review when last loaded

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = self.saver.get_tuple(config)
        return self._driver.run(self._restore(config, saved, self.saver.delete_thread))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = await self.saver.aget_tuple(config)
        return await self._driver.arun(self._restore(config, saved, self.saver.adelete_thread))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        states: _States = {}
        for saved in self.saver.list(config, **options):
            if self._driver.run(self._is_usable(saved, states)):
                yield saved
        self._driver.run(_delete_erased(states, self.saver.delete_thread))  # listing holds a lock

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        states: _States = {}
        async for saved in self.saver.alist(config, **options):
            if await self._driver.arun(self._is_usable(saved, states)):
                yield saved
        await self._driver.arun(_delete_erased(states, self.saver.adelete_thread))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        linked = self._driver.run(self._link(config, checkpoint, metadata, self.saver.get_tuple))
        return self.saver.put(config, checkpoint, linked, new_versions)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        linked = await self._driver.arun(
            self._link(config, checkpoint, metadata, self.saver.aget_tuple)
        )
        return await self.saver.aput(config, checkpoint, linked, new_versions)

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> PratiqueSaver:
        clone = copy.copy(self)
        clone.saver = self.saver.with_allowlist(extra_allowlist)
        clone.serde = clone.saver.serde
        return clone

    def _link(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        load: Callable[..., Any],
    ) -> Steps[CheckpointMetadata]:
        """Save a snapshot of the thread's run, and return the metadata with the snapshot's id."""
        user = threads.setting(config, "user_id")
        if not user:  # the config of a state from the history has none
            user = _user(config, (yield Invoke(partial(load, config))))
        run_id, is_root = "", not threads.setting(config, "checkpoint_ns")
        try:
            loaded = self._runs.get((user, threads.setting(config, "thread_id")))
            run = loaded or (yield from threads.of_thread(self._session, config, user))
            run_id = run.id
            if is_root and not threads.setting(config, "checkpoint_id"):  # the thread starts empty
                yield from marks.put(self._session, run.id, {ERASED: ""})
            is_idle = threads.setting(config, "checkpoint_id") in self._idle
            if is_root and metadata.get("source") == "input" and not is_idle:
                yield from _cancel_dropped(run, config)
            snapshot = (yield from Run.save_snapshot.method(run, checkpoint["id"])).id
        except (NotRun, RunPaused) as error:  # losing the checkpoint could repeat an effect
            logger.warning("Saving checkpoint %s with no snapshot: %s", checkpoint["id"], error)
            snapshot = ""
        return cast(CheckpointMetadata, {**metadata, SNAPSHOT: snapshot, USER: user, RUN: run_id})

    def _restore(
        self, config: RunnableConfig, saved: CheckpointTuple | None, delete: Callable[[str], Any]
    ) -> Steps[CheckpointTuple | None]:
        if saved is None and not threads.setting(config, "user_id"):
            return None
        run = yield from self._run(config, _user(config, saved))
        if saved is None:
            return None
        # A subgraph that is running keeps its state, and goes with its thread at the next load.
        is_root = not threads.setting(config, "checkpoint_ns")
        if is_root and (yield from _holds_erased(run, saved)):
            for call_id in _awaited(saved):
                yield from unless_not_found(followup.withdraw(self._session, call_id))
            yield from _delete(threads.setting(config, "thread_id"), delete)
            return None
        (self._idle.discard if _awaited(saved) else self._idle.add)(saved.checkpoint["id"])
        if snapshot := str(saved.metadata.get(SNAPSHOT, "")):
            try:
                yield from Run.restore.method(run, snapshot)
            except SnapshotInvalidated as error:
                raise (yield from running.pause_error(run, RunPaused(), _awaited(saved))) from error
            except RunPaused as error:
                # A paused run's call waits again once its quarantine is released, and may run.
                awaited = yield from calls.fetch_reachable(self._session, _awaited(saved))
                if not any(call.waiting and not outcomes.is_paused(call) for call in awaited):
                    raise (yield from running.pause_error(run, error, _awaited(saved))) from None
        else:
            yield from Run.content.method(run, "history", Source(NO_SNAPSHOT), key=NO_SNAPSHOT)
        return saved

    def _is_usable(self, saved: CheckpointTuple, known: _States) -> Steps[bool]:
        """Whether the checkpoint's thread may be read. Its run covers all of its checkpoints."""
        user = str(saved.metadata.get(USER, ""))
        thread = (user, threads.setting(saved.config, "thread_id"))
        if user and thread not in known:
            known[thread] = "paused"
            with suppress(RunPaused):
                run = yield from self._run(saved.config, user)
                if (yield from _holds_erased(run, saved)):
                    known[thread] = "erased"
                else:
                    yield from threads.require_unpaused(run)
                    known[thread] = "usable"
        return known.get(thread, "usable") == "usable"

    def _run(self, config: RunnableConfig, user: str) -> Steps[Run]:
        """Return the thread's run, joined both ways with any run that the thread is used in."""
        run = yield from threads.of_thread(self._session, config, user)
        if max(len(self._runs), len(self._idle)) >= CACHED_RUNS:
            self._runs.clear()
            self._idle.clear()
        self._runs[user, threads.setting(config, "thread_id")] = run
        if outer := scope.innermost():
            yield from threads.join(run, outer)
            yield from threads.join(Run(self._session, id=outer), run.id)
        return run


def _holds_erased(run: Run, saved: CheckpointTuple) -> Steps[bool]:
    """Whether text was erased that the checkpoint's run was shown since its thread began."""
    run_id = str(saved.metadata.get(RUN) or run.id)  # an old thread may have a new run by now
    found = yield from unless_not_found(marks.find(run.session, run_id, [ERASED]))
    return bool(found and found.get(ERASED))


def _delete(thread: str, delete: Callable[[str], Any]) -> Steps[None]:
    logger.warning("Deleting thread %s, which holds erased text.", thread)
    yield Invoke(partial(delete, thread))


def _delete_erased(states: _States, delete: Callable[[str], Any]) -> Steps[None]:
    for (_, thread), state in states.items():
        if state == "erased":
            yield from _delete(thread, delete)


def _awaited(saved: CheckpointTuple) -> list[str]:
    """Return the ids of the calls whose review the checkpoint waits for."""
    writes = (value for _, channel, value in saved.pending_writes or () if channel == INTERRUPTS)
    return running.reviews_in(interrupt for value in writes for interrupt in value)


def _cancel_dropped(run: Run, config: RunnableConfig) -> Steps[None]:
    """Cancel the calls that the config's checkpoint paused for, as a new input has dropped them."""
    if dropped := threads.setting(config, "checkpoint_id"):
        with suppress(NotRun):  # the next agent or tool to run cancels them instead
            for step, call_id in (yield from Pauses(run, config).listed()):
                if step == dropped:
                    yield from followup.withdraw(run.session, call_id)


def _user(config: RunnableConfig, saved: CheckpointTuple | None) -> str:
    owner = str(saved.metadata.get(USER, "")) if saved else ""
    return threads.setting(config, "user_id") or owner or threads.user_of(config)


# These hand out no checkpoint, or only parts of one that `get_tuple` has let through.
_DELETES = ("delete_for_runs", "delete_thread", "prune")
_METHODS = ("copy_thread", "get_delta_channel_history", "get_transcript", "put_writes", *_DELETES)
for _name in ("config_specs", "get_next_version", *_METHODS, *(f"a{name}" for name in _METHODS)):
    setattr(PratiqueSaver, _name, property(attrgetter(f"saver.{_name}")))
