"""A checkpointer whose checkpoints are tied to snapshots.

The state stays in the wrapped checkpointer. A snapshot records what the thread's run had seen when
the state was saved, and the state is handed out only if the service restores that snapshot.
Words that the service has erased are blotted out of a thread before it is handed out.
"""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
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
from pratique_client._transport.session import logger, unless_not_found
from pratique_client._transport.steps import Invoke, Steps
from pratique_client.adapters import followup, marks
from pratique_client.adapters.langchain import erasing, running, state_texts, threads
from pratique_client.adapters.langchain.deciding import exclusively
from pratique_client.adapters.langchain.erasing import ERASURE, SALT, Copies, Storage
from pratique_client.adapters.langchain.pauses import Pauses
from pratique_client.adapters.transcript import CACHED_RUNS
from pratique_client.client import BaseClient
from pratique_client.errors import NotRun, RunPaused, SnapshotInvalidated
from pratique_client.models import Source
from pratique_client.runs import Run

INTERRUPTS = "__interrupt__"  # the channel of pending writes that holds interrupts
SNAPSHOT, USER, RUN = "pratique_snapshot", "pratique_user", "pratique_run"
NO_SNAPSHOT = "A checkpoint with no snapshot. What its state came from is unknown."

Writes = Sequence[tuple[str, Any]]


@dataclass
class _Thread:
    """What loading a thread has found out, so that saving need not ask at each step."""

    run: Run
    copies: Copies


class PratiqueSaver(BaseCheckpointSaver[Any]):
    """Wraps a checkpointer. Loading a thread that saw quarantined material raises `RunPaused`."""

    def __init__(self, pratique: BaseClient[Any], saver: BaseCheckpointSaver[Any]) -> None:
        super().__init__(serde=saver.serde)
        self._session, self._driver = pratique.session, pratique.session.driver
        self.saver = saver
        self._threads: dict[tuple[str, str], _Thread] = {}  # by user and thread
        self._idle: set[str] = set()  # the checkpoints that waited for no review when last loaded

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._driver.run(self._restore(config, Storage(self.saver, awaited=False)))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._driver.arun(self._restore(config, Storage(self.saver, awaited=True)))

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        # Read to the end first, as listing holds a lock that blotting needs.
        found, storage = [*self.saver.list(config, **options)], Storage(self.saver, awaited=False)
        yield from self._driver.run(self._usable(found, storage))

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        found = [each async for each in self.saver.alist(config, **options)]
        for each in await self._driver.arun(self._usable(found, Storage(self.saver, awaited=True))):
            yield each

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

    def put_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        self._note(config, writes)
        self.saver.put_writes(config, writes, task_id, task_path)

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        self._note(config, writes)
        await self.saver.aput_writes(config, writes, task_id, task_path)

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> PratiqueSaver:
        clone = copy.copy(self)
        clone.saver = self.saver.with_allowlist(extra_allowlist)
        clone.serde = clone.saver.serde
        return clone

    def _note(self, config: RunnableConfig, writes: Writes) -> None:
        """Keep a task's texts for the next snapshot, as not all of them get into a checkpoint."""
        name = threads.setting(config, "user_id"), threads.setting(config, "thread_id")
        if thread := self._threads.get(name):
            thread.copies.written += state_texts.texts_in([value for _, value in writes])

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
        loaded = self._threads.get((user, threads.setting(config, "thread_id")))
        copies = loaded.copies if loaded else Copies()
        run_id, is_root = "", not threads.setting(config, "checkpoint_ns")
        try:
            run = (
                loaded.run
                if loaded
                else (yield from threads.of_thread(self._session, config, user))
            )
            run_id = run.id
            is_idle = threads.setting(config, "checkpoint_id") in self._idle
            if is_root and metadata.get("source") == "input" and not is_idle:
                yield from _cancel_dropped(run, config)
            snapshot = yield from copies.save(run, checkpoint["channel_values"])
        except (NotRun, RunPaused) as error:  # losing the checkpoint could repeat an effect
            logger.warning("Saving checkpoint %s with no snapshot: %s", checkpoint["id"], error)
            snapshot = ""
        links = {SNAPSHOT: snapshot, USER: user, RUN: run_id}
        copied = {SALT: copies.salt, ERASURE: copies.erasure}
        return cast(CheckpointMetadata, {**metadata, **links, **copied})

    def _restore(self, config: RunnableConfig, storage: Storage) -> Steps[CheckpointTuple | None]:
        load = partial(storage.call, "get_tuple", config)
        saved: CheckpointTuple | None = yield from exclusively(_lock_of(config), load())
        if saved is None and not threads.setting(config, "user_id"):
            return None
        thread = yield from self._thread(config, _user(config, saved))
        run = thread.run
        if not threads.setting(config, "checkpoint_ns"):  # a subgraph waits for its thread's turn
            if saved and (yield from _obey_erasures(run, saved, storage)):
                saved = yield from exclusively(_lock_of(config), load())
            thread.copies = _copies_of(saved)
        if saved is None:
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

    def _usable(
        self, found: Sequence[CheckpointTuple], storage: Storage
    ) -> Steps[Sequence[CheckpointTuple]]:
        """Return the checkpoints that may be read, as erasures leave them."""
        paused, changed, seen, usable = set(), set(), set(), []
        for saved in found:
            user = str(saved.metadata.get(USER, ""))
            name = user, threads.setting(saved.config, "thread_id")
            if user and name not in seen:  # a thread's run covers all of its checkpoints
                seen.add(name)
                try:
                    run = (yield from self._thread(saved.config, user)).run
                    if (yield from _obey_erasures(run, saved, storage)):
                        changed.add(name)
                    yield from threads.require_unpaused(run)
                except RunPaused:
                    paused.add(name)
            if name not in paused:
                load = storage.call("get_tuple", saved.config)
                usable.append((yield from load) if name in changed else saved)
        return [each for each in usable if each]

    def _thread(self, config: RunnableConfig, user: str) -> Steps[_Thread]:
        """Find the thread's run, and join it both ways with any run that the thread is used in."""
        run = yield from threads.of_thread(self._session, config, user)
        if max(len(self._threads), len(self._idle)) >= CACHED_RUNS:
            self._threads.clear()
            self._idle.clear()
        name = user, threads.setting(config, "thread_id")
        thread = self._threads.setdefault(name, _Thread(run, Copies()))
        thread.run = run
        if outer := scope.innermost():
            yield from threads.join(run, outer)
            yield from threads.join(Run(self._session, id=outer), run.id)
        return thread


def _copies_of(saved: CheckpointTuple | None) -> Copies:
    if not (saved and (salt := saved.metadata.get(SALT))):
        return Copies()
    values = saved.checkpoint["channel_values"] if saved.metadata.get(SNAPSHOT) else {}
    held = set(map(hash, state_texts.texts_in(values)))
    return Copies(str(salt), str(saved.metadata.get(ERASURE, "")), held)


def _obey_erasures(run: Run, saved: CheckpointTuple, storage: Storage) -> Steps[bool]:
    """Blot the thread, or delete it if its user is erased. Return whether either was needed."""
    run = Run(run.session, id=str(saved.metadata.get(RUN) or run.id))  # a new user has a new run
    found = yield from unless_not_found(marks.find(run.session, run.id, [erasing.ERASED]))
    erasure, thread = (found or {}).get(erasing.ERASED), threads.setting(saved.config, "thread_id")
    if not erasure or erasure == saved.metadata.get(ERASURE):
        return False
    if erasure == erasing.USER_ERASED:
        yield from storage.call("delete_thread", thread)
    else:
        blotting = erasing.blot_thread(run, storage, thread, erasure)
        yield from exclusively(_lock_of(saved.config), blotting)
    return True


def _lock_of(config: RunnableConfig) -> str:
    """Name the lock that keeps this process from loading a thread while it is written anew."""
    return f"thread {threads.setting(config, 'thread_id')}"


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
_METHODS = ("copy_thread", "get_delta_channel_history", "get_transcript", *_DELETES)
for _name in ("config_specs", "get_next_version", *_METHODS, *(f"a{name}" for name in _METHODS)):
    setattr(PratiqueSaver, _name, property(attrgetter(f"saver.{_name}")))
