from collections.abc import Collection
from typing import Any

from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models.base import IdField, JsonText, TenantRow, primary_id
from agents.models.groups import ReviewGroup
from agents.models.identity import Member
from agents.models.plans import Plan
from agents.models.runs import Run, Source, WithContext

PREVIEW = "preview"  # the name of a preview's output in a call's content


class Call(TenantRow, WithContext):
    """One request to use a tool, from the gate's decision to its outcome.

    Its context is its run's when it was made, joined with that of the handles it carries.
    """

    class State(models.TextChoices):
        DENIED = "denied"
        QUEUED = "queued"
        APPROVED = "approved"
        REJECTED = "rejected"
        EXPIRED = "expired"
        CANCELLED = "cancelled"
        HELD = "held"
        DISPATCHED = "dispatched"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        UNKNOWN = "unknown"

    class Risk(models.IntegerChoices):
        ROUTINE = 1, "Clean run"
        HIGH = 2, "Tainted run"
        CRITICAL = 3, "Tainted run with private data"

    id = primary_id("call")
    run = models.ForeignKey(Run, models.PROTECT, related_name="calls", db_index=False)
    conversation = IdField(default="")  # its run's, to count the queued calls by
    previous = models.OneToOneField("self", models.PROTECT, null=True, related_name="rerequest")
    tool = models.CharField(max_length=NAME_CHARS)
    arguments = JsonText()
    content = JsonText(default=dict)  # name -> text of what the arguments only refer to
    preview = JsonText(default=dict)  # see agents/calls/previews.py
    # If it carried handles: {arguments, content} with them still in place, fit for a clean run.
    as_written = JsonText(null=True)
    # The paths in `arguments` that hold the schema's defaults. None, unless they were asked for.
    defaults = JsonText(null=True)
    support = JsonText(default=list)  # ids of the memory records that the call relies on
    digest = models.CharField(max_length=64)  # of the tool, arguments and content
    version = models.PositiveIntegerField(default=1)
    edited = models.BooleanField(default=False)

    # The decision, and all that it was made from.
    decision = models.CharField(max_length=8)
    rule = models.CharField(max_length=40)
    reason = models.TextField()  # shown to the model; changes with the state
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, related_name="calls")
    # In observe mode, what the gate would have answered.
    observed_decision = models.CharField(max_length=8, default="")
    observed_rule = models.CharField(max_length=40, default="")
    label_version = models.PositiveIntegerField()
    definition_digest = models.CharField(max_length=64)
    risk = models.PositiveSmallIntegerField(choices=Risk)
    executor = models.CharField(max_length=8)

    # What its review requires. See agents/calls/requirements.py.
    review_rules = JsonText(default=list)  # each `Requirement` that its reviewers are asked about
    store_version = models.CharField(max_length=48, default="")  # `stores.version`, when queued
    approver = models.CharField(max_length=8, default="")  # staff, user or either, once it waits
    approvals_needed = models.PositiveSmallIntegerField(default=0)
    group = models.ForeignKey(  # who decides it next; with none, any reviewer
        ReviewGroup, models.PROTECT, null=True, related_name="+", db_index=False
    )
    flagged = models.BooleanField(default=False)  # by a detector; it only orders the queue

    state = models.CharField(max_length=12, choices=State)
    due_at = models.DateTimeField(null=True)  # when a queued, approved or dispatched call lapses
    reviewed_at = models.DateTimeField(null=True)
    dispatched_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    charges = JsonText(default=dict)  # id of a `BudgetTotal` -> [slice, amount] that it spent
    output_trusted = models.BooleanField(default=False)  # fixed when the call is dispatched
    may_narrow = models.BooleanField(default=False)  # see `unreported.may_narrow`; also fixed then
    result = models.ForeignKey(Source, models.PROTECT, null=True, related_name="+")
    receipt = JsonText(default=dict)  # the executing system's own record: ids and status codes
    # Source id -> [offset, text] of each secret argument that is masked in that result.
    echoes = JsonText(default=dict)
    # Whether it has lost credentials, or null until it has finished and been searched for them.
    masked = models.BooleanField(null=True)
    sealed = models.TextField(default="")  # see agents/masking/finished_calls.py
    erased_at = models.DateTimeField(null=True)  # its arguments, content and receipt are gone

    turn: Collection[str] = ()  # not stored: the ids of the calls that are being proposed with it

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "state", "id"], name="call_by_state"),
            models.Index(fields=["run", "state"], name="call_by_run"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="call_by_due"),
            models.Index(
                fields=["conversation"],
                condition=Q(may_narrow=True, result__isnull=True),
                name="call_without_result",
            ),
            models.Index(
                fields=["id"],
                condition=Q(masked__isnull=True, finished_at__isnull=False),
                name="call_to_mask",
            ),
            models.Index(fields=["finished_at"], condition=~Q(sealed=""), name="sealed_call"),
            # For the queue. An allowed call is in none of these.
            models.Index(
                # `approver` is here so that counting the queue reads only the index.
                fields=["tenant", "state", "-flagged", "-risk", "due_at", "id", "approver"],
                # With only one state here, PostgreSQL would not seek on `state` and later columns.
                condition=Q(state="queued") | Q(state="held"),
                name="call_in_queue",
            ),
            models.Index(
                fields=["tenant", "state", "group", "approvals_needed"],
                condition=Q(group__isnull=False),
                name="call_by_group",
            ),
            models.Index(
                fields=["conversation"], condition=Q(state="queued"), name="call_by_conversation"
            ),
            models.Index(
                fields=["conversation", "tool", "state", "id"],
                condition=Q(reviewed_at__isnull=False),
                name="reviewed_call",
            ),
            models.Index(
                fields=["tenant", "digest", "state"],
                condition=Q(approvals_needed__gt=0),
                name="call_by_digest",
            ),
        ]

    @property
    def own_content(self) -> dict[str, str]:
        """The content that the call was made with, which leaves out its preview."""
        return {k: text for k, text in self.content.items() if not (self.preview and k == PREVIEW)}

    @property
    def written(self) -> dict[str, Any]:
        """The `arguments` and `content` as the harness knows them, with any handles in place."""
        return dict(self.as_written or {"arguments": self.arguments, "content": self.own_content})

    def deciding_group(self) -> ReviewGroup | None:
        """Return the call's own group of reviewers, or else its tool's.

        A call that already waits for a person and has no group belongs to every reviewer: an admin
        may have rerouted it that way.
        """
        if self.group and not self.group.deleted_at:
            return self.group
        waiting = self.state in (self.State.QUEUED, self.State.APPROVED, self.State.HELD)
        if not self.group and ((waiting and self.review_rules) or self.state == self.State.UNKNOWN):
            return None
        return ReviewGroup.objects.filter(tenant_id=self.tenant_id, routes__tool=self.tool).first()


class ByApprover(TenantRow):
    """Something that a reviewer did to a call, or with no `member`, that the run's user did."""

    member = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+")

    class Meta:
        abstract = True

    @property
    def by(self) -> str:
        return self.member.name if self.member else "The user"


class Vote(ByApprover):
    """A verdict on one version of a call. It counts for that version alone."""

    call = models.ForeignKey(Call, models.PROTECT, related_name="votes", db_index=False)
    version = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    approves = models.BooleanField()
    # On a user's rejection: they want no more questions about the call's recipients.
    stop_asking = models.BooleanField(default=False)
    reason = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["call", "version", "member", "approves"], name="vote_once"
            )
        ]


class Edit(ByApprover):
    """The change of arguments that made `version` of a call."""

    call = models.ForeignKey(Call, models.PROTECT, related_name="edits")
    version = models.PositiveIntegerField()
    before = JsonText()
    after = JsonText()
