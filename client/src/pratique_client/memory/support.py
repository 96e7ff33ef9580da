"""Naming the memories that calls rely on, where a call has no room for it in its arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pratique_client.memory.records import Named, ids_of

relied_on: ContextVar[tuple[str, ...]] = ContextVar("pratique_support", default=())


@contextmanager
def relying_on(*records: Named) -> Iterator[None]:
    """Every call in the block is refused if one of `records` cannot support an action."""
    token = relied_on.set((*relied_on.get(), *ids_of(records)))
    try:
        yield
    finally:
        relied_on.reset(token)
