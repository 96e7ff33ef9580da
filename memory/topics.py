"""What memory has for people to decide, as topics of notifications."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from agents.actors import Actor
from agents.notifications import topics
from memory.models import Record
from memory.records.deciding import held, open_disputes


def register() -> None:
    kind = Record.Kind.PROCEDURE
    _add("memories", "Held memory writes", "held-records", lambda a: held(a).exclude(kind=kind))
    _add("procedures", "Held procedures", "held-procedures", lambda a: held(a).filter(kind=kind))
    _add("disputes", "Open disputes", "disputes", open_disputes)


def _add(name: str, title: str, page: str, rows: Callable[[Actor], QuerySet[Any]]) -> None:
    topics.register(
        topics.Topic(name, title, lambda channel: rows(Actor.system(channel.tenant_id)), page)
    )
