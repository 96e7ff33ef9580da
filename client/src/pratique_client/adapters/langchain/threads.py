"""Finding a LangGraph thread's run. The service keeps the link, so every process agrees."""

from typing import TypeVar

from langchain_core.runnables import RunnableConfig, ensure_config

from pratique_client._transport import scope
from pratique_client._transport.session import Session, stable_key
from pratique_client._transport.steps import Steps
from pratique_client.client import BaseClient
from pratique_client.core import start_fields_in
from pratique_client.errors import NoRun, RunPaused
from pratique_client.models import Json
from pratique_client.runs import BaseRun, Run

R = TypeVar("R", bound=BaseRun)


def thread_run(pratique: BaseClient[R], config: RunnableConfig) -> R:
    """Return the run of the config's thread, to enter with `with`. Leaving it does not end it."""
    return _thread_run(pratique._run_class, pratique.session, config, user_of(config))


def setting(config: RunnableConfig, name: str) -> str:
    value = config.get("configurable", {}).get(name)
    return "" if value is None else str(value)


def user_of(config: RunnableConfig) -> str:
    if not (user := setting(config, "user_id")):
        raise NoRun('Say whom the agent works for: config={"configurable": {"user_id": ...}}.')
    return user


def start_body(config: RunnableConfig, user: str) -> Json:
    return {"user": user, **start_fields_in(config.get("configurable", {}))}


def of_thread(session: Session, config: RunnableConfig, user: str = "") -> Steps[Run]:
    run = _thread_run(Run, session, config, user or user_of(config))
    yield from Run.start.method(run)
    return run


def current(session: Session) -> Steps[Run]:
    """Return the run of the enclosing tool call or `with` block, or else the thread's run."""
    if scope.innermost():
        return Run(session, id=scope.run_id(session))
    return (yield from of_thread(session, ensure_config()))


def join(run: Run, other: str) -> Steps[None]:
    """Give `run` all that `other` has seen or will see, through a child that continues it."""
    if other != run.id:
        link = Run(run.session, start_body={"parent": run.id, "continues": other}, key=other)
        yield from Run.start.method(link)
        yield from Run.end.method(link)
        yield from require_unpaused(link)


def require_unpaused(run: Run) -> Steps[None]:
    if (yield from Run.status.method(run)).state == "paused":
        raise RunPaused()


def _thread_run(kind: type[R], session: Session, config: RunnableConfig, user: str) -> R:
    if not (thread := setting(config, "thread_id")):
        raise NoRun("There is no run here. Give the config a `thread_id`, or enter a run.")
    key = stable_key("langgraph", thread)
    return kind(session, start_body=start_body(config, user), key=key, keep_open=True)
