from django.db import models

from agents.models.base import JsonText, TenantRow, primary_id


class NamedAudience(TenantRow):
    """People whom labels and results can name together. Its `address` is a mailing list's."""

    id = primary_id("aud")
    name = models.CharField(max_length=64)
    members = JsonText(default=list)
    address = models.CharField(max_length=254, default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="audience_name")]
