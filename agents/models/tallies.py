from django.db import models

from agents.models.base import JsonText


class DecisionTally(models.Model):
    """The gate's decisions in a tenant's audit log up to `sequence`, so no scrape counts them."""

    tenant = models.OneToOneField("agents.Tenant", models.PROTECT, primary_key=True)
    sequence = models.BigIntegerField(default=0)
    counts = JsonText(default=dict)  # decision -> rule -> count
