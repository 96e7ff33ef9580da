from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.models.base import IdField, JsonText, TenantRow, primary_id


class Erasure(TenantRow):
    """One request to erase a record, a source or a user, and how far it has come."""

    id = primary_id("ers")
    target = IdField()
    reason = models.CharField(max_length=64)  # keyed digest
    forgetting = models.BooleanField(default=False)  # tells the worker that the user asked for it
    report = JsonText(null=True)  # see memory.erasure.erasure_report. Null until the search ends
    total = models.PositiveIntegerField(default=0)  # items, in all its parts
    done = models.PositiveIntegerField(default=0)
    holds = models.BooleanField(default=False)  # see agents.erasure_hold
    worker = IdField(default="")  # whoever took it up last
    due_at = models.DateTimeField(default=timezone.now)  # from when another may take it up
    failed_at = models.DateTimeField(null=True)  # of the last error, if nothing was done since
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=Q(ended_at=None), name="unfinished_erasure")
        ]


class ErasurePart(models.Model):
    """Items that wait for one action. The transaction that deals with an item removes it here."""

    erasure = models.ForeignKey(Erasure, models.PROTECT, related_name="parts")
    action = models.CharField(max_length=16)  # see memory.erasure.actions, and large.SEARCH
    items = JsonText()
