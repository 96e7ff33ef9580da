"""A checkpointer whose checkpoints are tied to snapshots.

The state stays in the wrapped checkpointer. A snapshot records what the thread's run had seen when
the state was saved, and the state is handed out only if the service restores that snapshot.
"""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, cast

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
from pratique_client._transport.session import logger
from pratique_client._transport.steps import Invoke, Steps
from pratique_client.adapters import followup
from pratique_client.adapters.langchain import running, threads
from pratique_client.adapters.langchain.pauses import Pauses
from pratique_client.adapters.transcript import CACHED_RUNS
from pratique_client.client import BaseClient
from pratique_client.errors import NotRun, RunPaused, SnapshotInvalidated
from pratique_client.models import Source
from pratique_client.runs import Run

INTERRUPTS = "__interrupt__"  # the channel of pending writes that holds interrupts
SNAPSHOT, USER = "pratique_snapshot", "pratique_user"
NO_SNAPSHOT = "A checkpoint with no snapshot. What its state came from is unknown."


class PratiqueSaver(BaseCheckpointSaver[Any]):
    """Wraps a checkpointer. Loading a thread that saw quarantined material raises `RunPaused`."""

    def __init__(self, pratique: BaseClient[Any], saver: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=saver.serde)
        self._session, self._driver = pratique.session, pratique.session.driver
        self.saver = saver
        # By user and thread, the run found on loading. Saving then need not ask for it each step.
        self._runs: dict[tuple[str, str], Run] = {}

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._driver.run(self._restore(config, self.saver.get_tuple(config)))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._driver.arun(self._restore(config, await self.saver.aget_tuple(config)))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        usable: dict[tuple[str, str], bool] = {}
        for saved in self.saver.list(config, **options):
            if self._driver.run(self._is_usable(saved, usable)):
                yield saved

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        usable: dict[tuple[str, str], bool] = {}
        async for saved in self.saver.alist(config, **options):
            if await self._driver.arun(self._is_usable(saved, usable)):
                yield saved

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
        try:
            loaded = self._runs.get((user, threads.setting(config, "thread_id")))
            run = loaded or (yield from threads.of_thread(self._session, config, user))
            if metadata.get("source") == "input" and not threads.setting(config, "checkpoint_ns"):
                yield from _cancel_dropped(run, config)
            snapshot = (yield from Run.save_snapshot.method(run, checkpoint["id"])).id
        except (NotRun, RunPaused) as error:  # losing the checkpoint could repeat an effect
            logger.warning("Saving checkpoint %s with no snapshot: %s", checkpoint["id"], error)
            snapshot = ""
        return cast(CheckpointMetadata, {**metadata, SNAPSHOT: snapshot, USER: user})

    def _restore(
        self, config: RunnableConfig, saved: CheckpointTuple | None
    ) -> Steps[CheckpointTuple | None]:
        if saved is None and not threads.setting(config, "user_id"):
            return None
        run = yield from self._run(config, _user(config, saved))
        if saved is None:
            return None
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

    def _is_usable(self, saved: CheckpointTuple, known: dict[tuple[str, str], bool]) -> Steps[bool]:
        """Whether the checkpoint's thread is unpaused. Its run covers all of its checkpoints."""
        user = str(saved.metadata.get(USER, ""))
        thread = (user, threads.setting(saved.config, "thread_id"))
        if user and thread not in known:
            try:
                yield from threads.require_unpaused((yield from self._run(saved.config, user)))
                known[thread] = True
            except RunPaused:
                known[thread] = False
        return known.get(thread, True)

    def _run(self, config: RunnableConfig, user: str) -> Steps[Run]:
        """Return the thread's run, joined both ways with any run that the thread is used in."""
        run = yield from threads.of_thread(self._session, config, user)
        if len(self._runs) >= CACHED_RUNS:
            self._runs.clear()
        self._runs[user, threads.setting(config, "thread_id")] = run
        if outer := scope.innermost():
            yield from threads.join(run, outer)
            yield from threads.join(Run(self._session, id=outer), run.id)
        return run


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
