"""Writing a notification, and sending it by mail or webhook.

A notification is made of fixed words, numbers, ids and the tenant's slug. Even a tool's name is
left out: a tainted model can call a tool that nobody registered, under any name it likes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings
from django.urls import reverse

from agents import limits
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
    new: Sequence[str]  # ids
    waiting: int


def send(channel: Channel, news: Sequence[News], *, key: str) -> Outcome:
    """Send the news to a channel, or a test message if there is none."""
    slug = channel.tenant.slug
    items = [
        {"topic": topic.name, "new": len(new), "waiting": waiting, "url": _link(slug, topic, new)}
        for topic, new, waiting in news
    ]
    lines = [
        f"{topic.title}: {len(new)} new, {waiting} waiting. {_link(slug, topic, new)}"
        for topic, new, waiting in news
    ]
    subject = f"Pratique ({slug}): {sum(len(each.new) for each in news)} new to look at"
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


def _link(slug: str, topic: Topic, ids: Sequence[str] = ()) -> str:
    """Return the URL of one item, of a list of just these calls, or else of the topic's list."""
    if topic.item_page and len(ids) == 1:
        return f"{settings.PUBLIC_URL}{reverse(topic.item_page, args=[slug, ids[0]])}"
    listed = topic.item_page == "call" and 0 < len(ids) <= limits.PAGE_SIZE
    query = f"?ids={','.join(ids)}" if listed else topic.query
    return f"{settings.PUBLIC_URL}{reverse(topic.page, args=[slug])}{query}"
