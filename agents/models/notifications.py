from django.db import models

from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText, TenantRow, primary_id
from agents.models.groups import ReviewGroup


class Channel(TenantRow):
    """Where people are told that something waits for them, or an application of each event."""

    id = primary_id("chn")
    group = models.ForeignKey(ReviewGroup, models.PROTECT, null=True, related_name="channels")
    connector = models.CharField(max_length=NAME_CHARS)  # by name, as in a label
    recipients = JsonText(default=list)  # for a mail server
    topics = JsonText()
    cursor = models.CharField(max_length=32, default="")  # in the feed, if its topic is events

    due_at = models.DateTimeField(null=True)  # of the next attempt, if there is news
    sent_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)  # in a row
    error = models.TextField(default="")


class Notice(models.Model):
    """The channel has been told of `ref`. The row goes when `ref` stops waiting."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="notices", db_index=False)
    topic = models.CharField(max_length=24)
    ref = IdField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["channel", "topic", "ref"], name="notice_once")
        ]
