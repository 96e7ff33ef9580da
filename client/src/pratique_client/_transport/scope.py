"""The current run, tracked separately for each thread and each asyncio task."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pratique_client._transport.session import Session
from pratique_client.errors import NoRun

_entered: ContextVar[tuple[tuple[Session, str], ...]] = ContextVar("pratique_runs", default=())
_in_tool: ContextVar[bool] = ContextVar("pratique_in_tool", default=False)
# In a branch, the ids of its calls that went to review.
reviews: ContextVar[set[str] | None] = ContextVar("pratique_reviews", default=None)
# Where frameworks keep what a sub-agent inherits from its caller. A branch empties them.
inherited: list[ContextVar[Any]] = []


def enter(session: Session, run_id: str) -> None:
    _entered.set((*_entered.get(), (session, run_id)))


def leave(session: Session, run_id: str) -> None:
    """Leave a run. It uses no context token, as a framework may leave from another context."""
    entered = _entered.get()[::-1]
    if (session, run_id) in entered:
        index = entered.index((session, run_id))
        _entered.set((entered[:index] + entered[index + 1 :])[::-1])


@contextmanager
def inside(session: Session, run_id: str) -> Iterator[None]:
    enter(session, run_id)
    try:
        yield
    finally:
        leave(session, run_id)


@contextmanager
def tool_call(session: Session, run_id: str) -> Iterator[None]:
    outer = _in_tool.get()
    _in_tool.set(True)
    try:
        with inside(session, run_id):
            yield
    finally:
        _in_tool.set(outer)


def in_tool() -> bool:
    """Whether a guarded tool is running. An agent inside a tool gets its prompt from a model."""
    return _in_tool.get()


def innermost() -> str | None:
    """Return the current run's id, whichever client owns it: a sub-agent may have its own key."""
    return entered[-1][1] if (entered := _entered.get()) else None


def run_id(session: Session) -> str:
    """Return the innermost run's id. An outer run may not have seen what this code has seen."""
    if not (entered := _entered.get()):
        raise NoRun("A guarded call needs a run. Make it inside `with pratique.run(user=...)`.")
    owner, id = entered[-1]
    if owner is not session:
        raise NoRun("The current run belongs to another client than this tool.")
    return id
