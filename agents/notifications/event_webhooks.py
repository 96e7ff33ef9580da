"""Posting the event feed to a webhook. The channel is a reader like any other, with a cursor."""

from collections.abc import Iterator

from agents import events, limits
from agents.dispatch import webhook
from agents.dispatch.connectors import find_connector
from agents.errors import Conflict
from agents.models import Call, Channel, Connector
from agents.notifications.messages import SEND_SECONDS


def post_each(channel: Channel) -> Iterator[tuple[str, bool]]:
    """Post the new events in order. Yield each cursor to keep, and whether an event was sent.

    Raises a `Problem` at the first event that the receiver does not take.
    """
    calls = Call.objects.filter(tenant_id=channel.tenant_id)
    cursor, more = channel.cursor, True
    while more:
        found, cursor, more = events.read(channel.tenant_id, calls, cursor, limits.PAGE_SIZE)
        connector = find_connector(
            channel.tenant_id, channel.connector, kind=Connector.Kind.WEBHOOK
        )
        for event in found:
            message = webhook.event(event["type"], event) | {"timestamp": event["at"]}
            outcome = webhook.post(connector, message, key=event["id"], within=SEND_SECONDS)
            if not outcome.succeeded:
                raise Conflict(f"{outcome.summary} This event and all later ones are waiting.")
            yield event["id"], True
        yield cursor, False
