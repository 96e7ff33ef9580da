from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText
from agents.models.calls import Call


class BudgetTotal(models.Model):
    """What one holder has spent of one budget. See agents/calls/budgets.py."""

    id = IdField(primary_key=True)  # `total_id`: a digest, keyed if it covers a value of `by`
    tenant = models.ForeignKey("agents.Tenant", models.PROTECT, related_name="+", db_index=False)
    tool = models.CharField(max_length=NAME_CHARS)
    budget = models.CharField(max_length=16)  # `Budget.id`
    holder = IdField()  # the conversation, user, agent or tenant
    window = models.BigIntegerField()  # in seconds; 0 for a budget that never refills

    # The number of a slice of time -> [when its last call was leased, the sum as decimal text].
    slices = JsonText(default=dict)
    spent = models.FloatField(default=0)  # their sum when last saved; it only orders a list
    last_call = IdField(default="")
    due_at = models.DateTimeField(null=True)  # when the oldest slice leaves the window

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "tool", "budget"], name="total_by_budget"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="total_by_due"),
        ]


class Success(models.Model):
    """A succeeded call that a prerequisite may ask for. See agents/calls/prerequisites.py."""

    key = IdField()  # a keyed digest of its conversation and the arguments that must be the same
    call = models.ForeignKey(Call, models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "call"], name="success_once")]
