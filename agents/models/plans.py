from typing import Any

from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from agents.gate.plan import fill
from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText, TenantRow, primary_id
from agents.models.identity import Agent
from agents.models.runs import Run


class StandingPlan(TenantRow):
    """An admin's plan for every conversation. It is never edited, since past calls refer to it."""

    id = primary_id("stp")
    name = models.CharField(max_length=NAME_CHARS)
    tool = models.CharField(max_length=NAME_CHARS)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+")  # None: all
    arguments = JsonText()  # name -> rule, with blanks for the harness's values
    uses = models.PositiveIntegerField()  # in each conversation
    author = models.CharField(max_length=NAME_CHARS)
    expires_at = models.DateTimeField(null=True)
    retired_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "name"], condition=Q(retired_at=None), name="standing_plan_name"
            )
        ]

    @property
    def live(self) -> bool:
        return not self.retired_at and not (self.expires_at and self.expires_at <= timezone.now())

    def fill_in(self, run_id: str, values: dict[str, Any], *, used: int = 0) -> "Plan | None":
        """Return an unsaved plan for a conversation's first run, if `values` fill every blank."""
        if (rules := fill(self.arguments, values)) is None:
            return None
        terms = {name: getattr(self, name) for name in ("tenant_id", "tool", "uses", "expires_at")}
        return Plan(run_id=run_id, standing=self, arguments=rules, used=used, **terms)


class Plan(TenantRow):
    """What a clean run declared, a standing plan as filled in for one conversation, or a grant."""

    id = primary_id("pln")
    run = models.ForeignKey(Run, models.PROTECT, related_name="plans")
    # Unless standing, its run's lock, to find it without going through the run's ancestors.
    lock = IdField(default="")
    standing = models.ForeignKey(StandingPlan, models.PROTECT, null=True, related_name="filled")
    tool = models.CharField(max_length=NAME_CHARS)
    definition_digest = models.CharField(max_length=64, default="")
    arguments = JsonText()  # name -> rule
    uses = models.PositiveIntegerField()
    used = models.PositiveIntegerField(default=0)
    expires_at = models.DateTimeField(null=True)

    # Of a grant. Its `run` made the call that was approved with it.
    grantor = IdField(default="")  # a member, or the run's user
    label_version = models.PositiveIntegerField(default=0)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(used__lte=F("uses")), name="plan_within_uses"),
            models.UniqueConstraint(fields=["run", "standing"], name="plan_filled_once"),
        ]
        indexes = [
            models.Index(fields=["lock", "expires_at"], name="plan_by_lock"),
            models.Index(
                fields=["tenant", "grantor", "id"],
                condition=Q(grantor__gt=""),
                name="grant_by_grantor",
            ),
        ]


class Reader(models.Model):
    """What a reader run was asked for, and what its planner got. Free text is kept as sources."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="reader")
    schema = JsonText()
    fields = JsonText(null=True)
