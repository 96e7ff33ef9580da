"""Which run a thread is. The service keeps the answer, so every process gets the same."""

from __future__ import annotations

from typing import TypeVar

from langchain_core.runnables import RunnableConfig, ensure_config

from pratique_client._transport import scope
from pratique_client._transport.session import PAUSED, Session, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.client import BaseClient
from pratique_client.errors import NoRun, RunPaused
from pratique_client.runs import BaseRun, Run

R = TypeVar("R", bound=BaseRun)


def thread_run(pratique: BaseClient[R], config: RunnableConfig) -> R:
    """The run of the config's thread, to enter with `with`. Leaving it does not end it."""
    return _opening(pratique._run_class, pratique.session, config, user_of(config))


def setting(config: RunnableConfig, name: str) -> str:
    value = config.get("configurable", {}).get(name)
    return "" if value is None else str(value)


def is_nested(config: RunnableConfig) -> bool:
    """Whether the graph at hand runs inside another."""
    return "|" in setting(config, "checkpoint_ns")


def user_of(config: RunnableConfig) -> str:
    if not (user := setting(config, "user_id")):
        raise NoRun('Say whom the agent works for: config={"configurable": {"user_id": ...}}.')
    return user


def of_thread(session: Session, config: RunnableConfig, user: str = "") -> Steps[Run]:
    run = _opening(Run, session, config, user or user_of(config))
    yield from Run.start.method(run)
    return run


def current(session: Session) -> Steps[Run]:
    """The run of the tool call or `with` block that this code is in, or else its thread's."""
    if scope.innermost():
        return Run(session, id=scope.run_id(session))
    return (yield from of_thread(session, ensure_config()))


def join(run: Run, other: str) -> Steps[None]:
    """Give `run` all that `other` has seen or will see, through a child that continues it."""
    if other != run.id:
        link = Run(run.session, opening={"parent": run.id, "continues": other}, key=other)
        yield from Run.start.method(link)
        yield from Run.end.method(link)
        yield from require_unpaused(link)


def require_unpaused(run: Run) -> Steps[None]:
    if (yield from Run.status.method(run)).state == "paused":
        raise RunPaused(PAUSED)


def _opening(kind: type[R], session: Session, config: RunnableConfig, user: str) -> R:
    if not (thread := setting(config, "thread_id")):
        raise NoRun("There is no run here. Give the config a `thread_id`, or enter a run.")
    return kind(
        session, opening={"user": user}, key=stable_key("langgraph", thread), keep_open=True
    )
