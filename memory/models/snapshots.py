from django.db import models

from agents.limits import NAME_CHARS
from agents.models import Run
from agents.models.base import JsonText, TenantRow, primary_id


class Snapshot(TenantRow):
    """A task's saved state, with its run's context at that moment. It is judged at each use."""

    id = primary_id("snp")
    run = models.ForeignKey(Run, models.PROTECT, related_name="snapshots")
    position = models.PositiveIntegerField()  # how much the run had seen
    tainted = models.BooleanField()
    private = models.BooleanField()
    name = models.CharField(max_length=NAME_CHARS, default="")
    state = JsonText(null=True)  # the harness's own. Null once it is erased
