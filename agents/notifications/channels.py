"""Creating, changing and testing notification channels."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import QuerySet

from agents import access, audit, events, limits
from agents.actors import Actor
from agents.calls.groups import groups
from agents.db import locks
from agents.dispatch.connectors import find_connector
from agents.dispatch.outcome import Outcome
from agents.errors import Invalid
from agents.gate.addresses import is_address
from agents.ids import new_id
from agents.models import Channel, Connector, ReviewGroup, Role
from agents.notifications import messages
from agents.notifications.topics import EVENTS, TOPICS


def channels(actor: Actor) -> QuerySet[Channel]:
    return access.in_tenant(Channel, actor).select_related("group", "tenant").order_by("id")


@transaction.atomic
def save_channel(
    *,
    actor: Actor,
    connector: str,
    topics: Collection[str],
    recipients: Sequence[str] = (),
    group: ReviewGroup | None = None,
    channel: Channel | None = None,
) -> Channel:
    """Create a channel or replace one. It is then notified of everything that is waiting.

    A channel of events starts from now, and keeps its place in the feed when it is changed.
    """
    actor.require(Role.ADMIN)
    locks.exclusive(f"groups:{actor.tenant_id}")
    through = find_connector(actor.tenant_id, connector)
    if EVENTS in topics:
        if set(topics) != {EVENTS} or group or through.kind != Connector.Kind.WEBHOOK:
            raise Invalid("Events go to a webhook, on a channel with no group and no other topic.")
    elif not topics or not set(topics) <= TOPICS.keys():
        raise Invalid(f"Choose at least one topic of {', '.join(TOPICS)}.")
    _check_recipients(through, recipients)
    if channel is None and channels(actor).count() >= limits.CHANNELS:
        raise Invalid(f"A tenant has at most {limits.CHANNELS} notification channels.")
    action = "channel.changed" if channel else "channel.created"
    row = access.one(channels(actor), channel.id) if channel else Channel(tenant_id=actor.tenant_id)
    row.group = access.one(groups(actor), group.id) if group else None
    row.connector, row.recipients = connector, list(dict.fromkeys(recipients))
    row.topics = [name for name in (*TOPICS, EVENTS) if name in topics]
    row.cursor = (row.cursor or events.latest(actor.tenant_id)) if EVENTS in topics else ""
    row.due_at, row.failures, row.error = None, 0, ""
    row.save()
    row.notices.all().delete()
    audit.record(actor, action, row.id, connector=connector, group=row.group_id, topics=row.topics)
    return row


@transaction.atomic
def delete_channel(*, actor: Actor, channel: Channel) -> None:
    actor.require(Role.ADMIN)
    access.one(channels(actor), channel.id).delete()
    audit.record(actor, "channel.deleted", channel.id)


def send_test(*, actor: Actor, channel: Channel) -> Outcome:
    """Send a test message from this process, so that the admin sees the outcome."""
    actor.require(Role.ADMIN)
    audit.record(actor, "channel.tested", channel.id)
    return messages.send(channel, [], key=new_id("msg"))


def _check_recipients(connector: Connector, recipients: Sequence[str]) -> None:
    if connector.kind != Connector.Kind.SMTP:
        if recipients:
            raise Invalid(f"{connector.name} is a webhook, which takes no recipients.")
    elif not 0 < len(recipients) <= limits.MAIL_RECIPIENTS:
        raise Invalid(f"Mail needs 1 to {limits.MAIL_RECIPIENTS} recipients.")
    for place, address in enumerate(recipients, 1):
        if not is_address(address):
            raise Invalid(f"Recipient {place} is not a plain address such as ann@example.com.")
