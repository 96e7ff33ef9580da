"""What memory has waiting for a person to decide: for the inbox, and for notifications."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from agents.actors import Actor
from agents.calls import review
from agents.notifications import topics
from memory.models import Record
from memory.records import deciding


def writes(actor: Actor) -> QuerySet[Record]:
    return deciding.held(actor).exclude(kind=Record.Kind.PROCEDURE)


def procedures(actor: Actor) -> QuerySet[Record]:
    return deciding.held(actor).filter(kind=Record.Kind.PROCEDURE)


def with_calls(actor: Actor) -> int:
    """Count the queued calls, held records and open disputes, in one query."""
    calls = review.queue(actor).order_by().values("id")
    others = deciding.held(actor).values("id"), deciding.open_disputes(actor).values("id")
    return calls.union(*others, all=True).count()


def register_topics() -> None:
    _register("memories", "Held memory writes", "held-records", writes)
    _register("procedures", "Held procedures", "held-procedures", procedures)
    _register("disputes", "Open disputes", "disputes", deciding.open_disputes)


def _register(name: str, title: str, page: str, rows: Callable[[Actor], QuerySet[Any]]) -> None:
    topics.register(
        topics.Topic(name, title, lambda channel: rows(Actor.system(channel.tenant_id)), page)
    )
