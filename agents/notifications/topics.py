"""The kinds of thing that wait for a person. Another app adds its own with `register`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from agents.actors import Actor
from agents.calls import review, routing
from agents.models import Call, Channel


@dataclass(frozen=True)
class Topic:
    name: str
    title: str
    waiting: Callable[[Channel], QuerySet[Any]]
    page: str  # the name of a console route
    query: str = ""


TOPICS: dict[str, Topic] = {}


def register(topic: Topic) -> None:
    TOPICS[topic.name] = topic


def _queued(channel: Channel) -> QuerySet[Call]:
    return review.queue(Actor.system(channel.tenant_id)).filter(group=channel.group_id)


def _stranded(channel: Channel) -> QuerySet[Call]:
    """Return stranded calls of every group, since an empty group has nobody to notify."""
    return routing.stranded(review.queue(Actor.system(channel.tenant_id)), channel.tenant_id)


def _unknown(channel: Channel) -> QuerySet[Call]:
    calls = Call.objects.filter(tenant_id=channel.tenant_id, state=Call.State.UNKNOWN)
    return calls.filter(group=channel.group_id)


register(Topic("calls", "Calls to review", _queued, "queue", "?show=mine"))
register(Topic("unknown", "Calls with an unknown outcome", _unknown, "queue", "?state=unknown"))
register(
    Topic("stranded", "Calls whose group lacks reviewers", _stranded, "queue", "?show=stranded")
)
