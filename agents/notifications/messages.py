"""Writing a notification, and sending it by mail or webhook.

A notification is made of fixed words, numbers and the tenant's slug. Even a tool's name is left
out: a tainted model can call a tool that nobody registered, under any name it likes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings
from django.urls import reverse

from agents.dispatch import smtp, webhook
from agents.dispatch.connectors import find_connector
from agents.dispatch.outcome import Outcome
from agents.errors import Conflict, Problem
from agents.mail.message import Mail
from agents.models import Call, Channel, Connector
from agents.notifications.topics import TOPICS, Topic

SEND_SECONDS = 60  # at most, whatever the connector allows a call


class News(NamedTuple):
    topic: Topic
    new: int
    waiting: int


def send(channel: Channel, news: Sequence[News], *, key: str) -> Outcome:
    """Send the news to a channel, or a test message if there is none."""
    slug = channel.tenant.slug
    items = [
        {"topic": topic.name, "new": new, "waiting": waiting, "url": _link(slug, topic)}
        for topic, new, waiting in news
    ]
    lines = [
        f"{t.title}: {new} new, {waiting} waiting. {_link(slug, t)}" for t, new, waiting in news
    ]
    subject = f"Pratique ({slug}): {sum(each.new for each in news)} new to look at"
    if not news:
        subject = f"Pratique ({slug}): a test"
        lines = [f"Notifications will arrive here. {_link(slug, TOPICS['calls'])}"]
    try:
        connector = find_connector(channel.tenant_id, channel.connector)
        if connector.kind == Connector.Kind.SMTP:
            if not channel.recipients:
                raise Conflict(f"{connector.name} is now a mail server. Name the recipients.")
            mail = Mail(tuple(channel.recipients), subject, "\n\n".join(lines))
            return smtp.send(connector, mail, key=key, within=SEND_SECONDS, best_effort=True)
        kind = "review.waiting" if news else "notification.test"
        slack = {"text": "\n".join([subject, *lines]), "unfurl_links": False, "unfurl_media": False}
        event = webhook.event(kind, {"tenant": slug, "group": channel.group_id, "topics": items})
        return webhook.post(connector, event | slack, key=key, within=SEND_SECONDS)
    except Problem as problem:
        return Outcome(Call.State.FAILED, problem.detail)


def _link(slug: str, topic: Topic) -> str:
    return f"{settings.PUBLIC_URL}{reverse(topic.page, args=[slug])}{topic.query}"
