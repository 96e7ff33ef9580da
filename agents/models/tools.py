import json
from functools import lru_cache
from typing import Any

from django.db import models

from agents.gate.label import UNLABELLED, Label
from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText, TenantRow, primary_id


@lru_cache(2048)
def _parsed(fields: str) -> Label:
    """Parse a label once in each process: every decision asks for it several times."""
    return Label.parse(json.loads(fields))


class Tool(TenantRow):
    """A tool's definition and its current label. A definition is {description, parameters}."""

    id = primary_id("tol")
    name = models.CharField(max_length=NAME_CHARS)
    definition = JsonText(null=True)
    definition_digest = models.CharField(max_length=64, default="")
    # The definition that the label was written for, kept while an admin has yet to see the diff.
    previous_definition = JsonText(null=True)
    suggested_label = JsonText(null=True)
    label_fields = JsonText(null=True)
    label_version = models.PositiveIntegerField(default=0)  # 0: unlabelled
    # Set when an argument becomes secret: stored results of calls after this id await masking.
    unmasked_after = IdField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="tool_name")]

    @property
    def definition_changed(self) -> bool:
        return self.previous_definition is not None

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments; empty if none was registered."""
        return dict((self.definition or {}).get("parameters") or {})

    @property
    def label(self) -> Label:
        """The label as an admin wrote it."""
        return UNLABELLED if self.label_fields is None else _parsed(json.dumps(self.label_fields))

    @property
    def effective_label(self) -> Label:
        """The label that the gate uses."""
        return self.label.distrusted() if self.definition_changed else self.label


class LabelVersion(TenantRow):
    tool = models.ForeignKey(Tool, models.PROTECT, related_name="versions", db_index=False)
    version = models.PositiveIntegerField()
    fields = JsonText()
    definition = JsonText(null=True)
    author = models.CharField(max_length=NAME_CHARS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tool", "version"], name="label_version")]


class Connector(TenantRow):
    """Where the worker sends a tool's calls: a mail server or a webhook."""

    class Kind(models.TextChoices):
        SMTP = "smtp", "SMTP"
        WEBHOOK = "webhook"

    id = primary_id("con")
    name = models.CharField(max_length=NAME_CHARS)
    kind = models.CharField(max_length=16, choices=Kind)
    options = JsonText(default=dict)
    sealed_secret = models.TextField(default="")  # encrypted under the install's secret

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="connector_name")]
