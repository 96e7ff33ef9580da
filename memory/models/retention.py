from django.db import models

from agents.models.base import TenantRow


class Retention(TenantRow):
    """How long a tenant keeps text and history. Null, or no row: for ever."""

    run_days = models.PositiveIntegerField(null=True)  # for sources, calls, tasks and snapshots
    record_days = models.PositiveIntegerField(null=True)
    history_days = models.PositiveIntegerField(null=True)  # for the rows that the text leaves
    due_at = models.DateTimeField()  # when a worker next erases text
    prune_at = models.DateTimeField(null=True)  # when a worker next deletes history

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="retention_once")]
