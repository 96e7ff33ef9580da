"""What memory puts before a person. The inbox counts these, and `inbox` here lists them."""

from django.db.models import QuerySet

from agents.actors import Actor
from agents.calls import review
from memory.models import Record
from memory.records import deciding


def writes(actor: Actor) -> QuerySet[Record]:
    return deciding.held(actor).exclude(kind=Record.Kind.PROCEDURE)


def procedures(actor: Actor) -> QuerySet[Record]:
    return deciding.held(actor).filter(kind=Record.Kind.PROCEDURE)


def with_calls(actor: Actor) -> int:
    """Queued calls, held records and open disputes, in one query."""
    calls = review.queue(actor).order_by().values("id")
    others = deciding.held(actor).values("id"), deciding.open_disputes(actor).values("id")
    return calls.union(*others, all=True).count()
