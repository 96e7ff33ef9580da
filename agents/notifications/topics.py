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
    item_page: str = ""  # the route that shows one item


TOPICS: dict[str, Topic] = {}
EVENTS = "events"  # in place of any topics: the channel posts the event feed to an application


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


def _register_calls(name: str, title: str, waiting: Callable[[Channel], Any], query: str) -> None:
    register(Topic(name, title, waiting, "queue", query, item_page="call"))


_register_calls("calls", "Calls to review", _queued, "?show=mine")
_register_calls("unknown", "Calls with an unknown outcome", _unknown, "?state=unknown")
_register_calls("stranded", "Calls whose group lacks reviewers", _stranded, "?show=stranded")
