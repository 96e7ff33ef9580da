from django.db import models

from agents.limits import MARK_CHARS
from agents.models.base import IdField
from agents.models.runs import Run


class Mark(models.Model):
    """A harness's note on a run, such as "this message is accounted for". It decides nothing."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="marks")
    lock = IdField(default="")  # its run's, to find it without going through the run's ancestors
    key_digest = models.CharField(max_length=64)
    value = models.CharField(max_length=MARK_CHARS)
    set_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key_digest"], name="mark_once")]
        indexes = [models.Index(fields=["key_digest", "lock"], name="mark_by_key")]
