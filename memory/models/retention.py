from django.db import models

from agents.models.base import TenantRow


class Retention(TenantRow):
    """How long a tenant keeps text. Null, or no row: for ever."""

    run_days = models.PositiveIntegerField(null=True)  # for sources, calls, tasks and snapshots
    record_days = models.PositiveIntegerField(null=True)
    due_at = models.DateTimeField()  # when a worker next applies the policy

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="retention_once")]
