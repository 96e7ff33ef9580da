from django.db import models

from agents.models.base import JsonText


class DecisionTally(models.Model):
    """Counts of the gate's decisions up to audit entry `sequence`, so metrics need no full scan."""

    tenant = models.OneToOneField("agents.Tenant", models.PROTECT, primary_key=True)
    sequence = models.BigIntegerField(default=0)
    counts = JsonText(default=dict)  # decision -> rule -> count
