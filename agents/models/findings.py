from django.db import models

from agents.models.base import JsonText, TenantRow
from agents.models.runs import Source


class Finding(TenantRow):
    """Where a detector suspects a source. It holds no text, so erasure has nothing to remove."""

    class Code(models.TextChoices):
        HIDDEN_HTML = "hidden_html", "Hidden text"
        INVISIBLE = "invisible_characters", "Invisible characters"
        CLASSIFIER = "classifier", "Flagged by the classifier"

    source = models.ForeignKey(Source, models.PROTECT, related_name="findings", db_index=False)
    code = models.CharField(max_length=32, choices=Code)
    spans = JsonText()  # [start, end] in characters, in order

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "code"], name="finding_once")]
