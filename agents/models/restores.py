from django.db import models

from agents.limits import NAME_CHARS
from agents.models.base import IdField, TenantRow, primary_id
from agents.models.calls import Call


class Restore(TenantRow):
    """A backup or a failover put a tenant back. Its dispatch is held until this is finished."""

    id = primary_id("rst")
    backup_at = models.DateTimeField()
    # Where the backup's audit chain ends. The log of the lost period goes on from there.
    sequence = models.BigIntegerField()
    seal = models.CharField(max_length=64)
    replayed_to = models.DateTimeField(null=True)  # the last entry of any log that was replayed
    earlier_loss_at = models.DateTimeField(null=True)  # `stores.lost_at`, before this restore
    finished_at = models.DateTimeField(null=True)
    finished_by = models.CharField(max_length=NAME_CHARS, default="")

    class Meta:
        indexes = [models.Index(fields=["tenant", "id"], name="restore_by_tenant")]


class Timeline(models.Model):
    """The one row that says where in PostgreSQL the data was last used."""

    identity = models.CharField(max_length=64)


class Doubt(models.Model):
    """A call that was waiting in the backup, and so may have been sent since."""

    restore = models.ForeignKey(Restore, models.PROTECT, related_name="doubts", db_index=False)
    call = models.ForeignKey(Call, models.PROTECT, related_name="+")
    was = models.CharField(max_length=12, choices=Call.State)
    sent = models.BooleanField(null=True)  # null until the log or an admin says

    class Meta:
        constraints = [models.UniqueConstraint(fields=["restore", "call"], name="doubt_once")]


class LostChange(models.Model):
    """An audit entry from the period that a restore lost, and the result of replaying it."""

    restore = models.ForeignKey(Restore, models.PROTECT, related_name="changes", db_index=False)
    sequence = models.BigIntegerField()
    at = models.DateTimeField()
    actor_name = models.CharField(max_length=NAME_CHARS)
    action = models.CharField(max_length=64)
    subject = IdField()
    applied = models.BooleanField()
    note = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["restore", "sequence"], name="lost_change_once")
        ]
