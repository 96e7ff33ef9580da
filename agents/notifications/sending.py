"""Notifying each channel of the waiting items that it has not yet been told of.

Nothing is queued for this, so nothing can be lost. Unlike a call, a notification is tried until
it arrives: a duplicate is only a nuisance, while a missing one lets a call expire unseen.
"""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from agents import events, limits
from agents.errors import Problem
from agents.models import Channel, Notice
from agents.notifications import event_webhooks, messages
from agents.notifications.topics import EVENTS, TOPICS, Topic
from agents.text import digest

logger = logging.getLogger(__name__)

_LEASE_SECONDS = messages.SEND_SECONDS + 30  # then a dead worker's message is sent again
_TURN_SECONDS = 30  # for a backlog of events, so that a worker can stop
_GREYLISTING_SECONDS = 330  # mail servers commonly make a new sender wait five minutes


def due() -> list[str]:
    """Schedule a message for each channel that has news. Return the ids of the channels now due."""
    for channel in Channel.objects.all():
        if channel.topics == [EVENTS]:
            if not channel.due_at and channel.cursor != events.latest(channel.tenant_id):
                Channel.objects.filter(id=channel.id, due_at=None).update(due_at=timezone.now())
            continue
        for topic in _topics(channel):
            _forget_decided(channel, topic)
        if not channel.due_at and any(_new(channel, each).exists() for each in _topics(channel)):
            moment = _after(limits.NOTIFY_GATHER_SECONDS)
            if channel.sent_at:
                moment = max(moment, channel.sent_at + timedelta(seconds=limits.NOTIFY_GAP_SECONDS))
            idle = Channel.objects.filter(id=channel.id, due_at=None, sent_at=channel.sent_at)
            idle.update(due_at=moment)
    return list(Channel.objects.filter(due_at__lte=timezone.now()).values_list("id", flat=True))


def notify(channel_id: str) -> None:
    """Send a channel its news, if due. Of racing callers, only one can move `due_at` and send."""
    row = Channel.objects.filter(id=channel_id)
    if not row.filter(due_at__lte=timezone.now()).update(due_at=_after(_LEASE_SECONDS)):
        return
    channel = row.select_related("tenant").get()
    (_send_events if channel.topics == [EVENTS] else _send_news)(channel)


def _send_events(channel: Channel) -> None:
    """Keep the cursor and renew the lease after each event. An admin's edit ends the lease."""
    turn_ends = _after(_TURN_SECONDS)
    try:
        for cursor, sent in event_webhooks.post_each(channel):
            lease = _after(_LEASE_SECONDS)
            when = timezone.now() if sent else F("sent_at")
            progress = {"cursor": cursor, "sent_at": when, "failures": 0, "error": ""}
            if not _leased(channel).update(due_at=lease, **progress):
                return
            channel.due_at, channel.failures = lease, 0
            if timezone.now() > turn_ends:
                break
    except Problem as problem:
        _retry_later(channel, problem.detail)
    else:
        _leased(channel).update(due_at=None)


def _leased(channel: Channel) -> QuerySet[Channel]:
    return Channel.objects.filter(id=channel.id, due_at=channel.due_at)


def _retry_later(channel: Channel, error: str) -> None:
    logger.warning("Notifying %s failed: %s", channel.id, error)
    pause = min(limits.NOTIFY_GATHER_SECONDS << channel.failures, limits.NOTIFY_RETRY_SECONDS)
    _leased(channel).update(due_at=_after(pause), failures=channel.failures + 1, error=error)


def _send_news(channel: Channel) -> None:
    row = Channel.objects.filter(id=channel.id)
    new = {
        topic: ids
        for topic in _topics(channel)
        if (ids := sorted(_new(channel, topic).values_list("id", flat=True)))
    }
    if not new:  # all was decided in the meantime
        row.update(due_at=None)
        return
    news = [messages.News(each, new[each], each.waiting(channel).count()) for each in new]
    # A repeat has the same key, so a receiver can drop it.
    key = "msg_" + digest(f"{channel.id}{channel.sent_at}{list(new.values())}")[:24]
    outcome = messages.send(channel, news, key=key)
    if not outcome.succeeded:
        _retry_later(channel, outcome.summary)
        return
    refused = outcome.receipt.get("refused", {})
    if any(code < 500 for code in refused.values()) and not channel.error:
        # Sent once more, for those whom the server deferred. The others get a second copy.
        row.update(due_at=_after(_GREYLISTING_SECONDS), error=outcome.summary)
        return
    error = outcome.summary if refused else ""  # an admin must learn who was left out
    with transaction.atomic():
        if row.update(due_at=None, sent_at=timezone.now(), failures=0, error=error):
            told = (Notice(channel=channel, topic=t.name, ref=id) for t in new for id in new[t])
            Notice.objects.bulk_create(told, batch_size=1000, ignore_conflicts=True)


def _topics(channel: Channel) -> Iterator[Topic]:
    return (TOPICS[name] for name in channel.topics)


def _new(channel: Channel, topic: Topic) -> QuerySet[Any]:
    told = channel.notices.filter(topic=topic.name, ref=OuterRef("id"))
    return topic.waiting(channel).filter(~Exists(told)).order_by()


def _forget_decided(channel: Channel, topic: Topic) -> None:
    """Delete the notices of decided items, so that a call that returns to review is news again."""
    still = topic.waiting(channel).filter(id=OuterRef("ref"))
    over = channel.notices.filter(~Exists(still), topic=topic.name)
    if over.exists():  # on SQLite, even an idle DELETE takes the one write lock
        over.delete()


def _after(seconds: int) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
