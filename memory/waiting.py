"""What memory has waiting for a person to decide: for the inbox, and for notifications."""

from collections.abc import Callable
from typing import Any

from django.db.models import Q, QuerySet

from agents import access
from agents.actors import Actor
from agents.calls import review
from agents.models import Channel
from agents.notifications import topics
from memory.models import Case, Record
from memory.records import deciding


def for_staff(actor: Actor) -> QuerySet[Record]:
    """Return the records that wait, less the corrections and forgettings that users answer."""
    held_preference = Q(kind=Record.Kind.PREFERENCE, state=Record.State.HELD)
    return deciding.held(actor).filter(~Q(awaits=Record.Awaits.USER) | held_preference)


def writes(actor: Actor) -> QuerySet[Record]:
    return for_staff(actor).exclude(kind=Record.Kind.PROCEDURE)


def procedures(actor: Actor) -> QuerySet[Record]:
    return deciding.held(actor).filter(kind=Record.Kind.PROCEDURE)


def reported_cases(actor: Actor) -> QuerySet[Case]:
    """Return the open cases that a reviewer's report of a call began."""
    return access.in_tenant(Case, actor).filter(state=Case.State.OPEN).exclude(reported_call="")


def with_calls(actor: Actor) -> int:
    """Count the queued calls, held records and open disputes, in one query."""
    calls = review.queue(actor).order_by().values("id")
    others = for_staff(actor).values("id"), deciding.open_disputes(actor).values("id")
    return calls.union(*others, all=True).count()


def register_topics() -> None:
    _register("memories", "Held memory writes", "held-records", writes)
    _register("procedures", "Held procedures", "held-procedures", procedures)
    _register("disputes", "Open disputes", "disputes", deciding.open_disputes)
    _register("cases", "Reported cases", "cases", reported_cases, item_page="case")


def _register(
    name: str, title: str, page: str, rows: Callable[[Actor], QuerySet[Any]], item_page: str = ""
) -> None:
    def waiting(channel: Channel) -> QuerySet[Any]:
        return rows(Actor.system(channel.tenant_id))

    topics.register(topics.Topic(name, title, waiting, page, item_page=item_page))
