"""Naming the memory records that calls rely on, for calls that take no `support` argument."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pratique_client.memory.records import RecordRef, ids_of

relied_on: ContextVar[tuple[str, ...]] = ContextVar("pratique_support", default=())


@contextmanager
def relying_on(*records: RecordRef) -> Iterator[None]:
    """Make every call in the block rely on `records`: it is refused if any cannot support it."""
    token = relied_on.set((*relied_on.get(), *ids_of(records)))
    try:
        yield
    finally:
        relied_on.reset(token)
