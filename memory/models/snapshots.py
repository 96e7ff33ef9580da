from django.db import models

from agents.limits import NAME_CHARS
from agents.models import Run
from agents.models.base import JsonText, TenantRow, primary_id
from agents.models.runs import WithContext


class Snapshot(TenantRow, WithContext):
    """A task's saved state and its run's context. Eligibility is checked at each restore."""

    id = primary_id("snp")
    run = models.ForeignKey(Run, models.PROTECT, related_name="snapshots")
    name = models.CharField(max_length=NAME_CHARS, default="")
    state = JsonText(null=True)  # opaque JSON from the harness. Null once it is erased
