from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models import Call
from agents.models.base import IdField, TenantRow, primary_id


class Case(TenantRow):
    """A quarantine. What it covers stays out of use until the case is released."""

    class State(models.TextChoices):
        OPEN = "open"
        RELEASED = "released"
        CONFIRMED = "confirmed"

    class Target(models.TextChoices):
        RECORD = "record"
        SOURCE = "source"
        RUN = "run"
        URI = "uri", "URI"
        ORIGIN = "origin"

    id = primary_id("qua")
    state = models.CharField(max_length=12, choices=State, default=State.OPEN)
    target_kind = models.CharField(max_length=8, choices=Target)
    target = models.TextField()
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)
    reason = models.TextField()
    opened_by = models.CharField(max_length=NAME_CHARS)
    reported_call = IdField(default="")  # the call that a reviewer reported, if one opened the case
    second_person = models.BooleanField(default=False)  # a release takes two people
    ended_at = models.DateTimeField(null=True)

    # Cursors from which a worker resumes. Null means that there is no such work.
    rebuild_after = models.BigIntegerField(null=True)  # the last cover checked for a summary
    # The last held call that was checked for requeueing.
    requeue_after = models.CharField(max_length=32, null=True)  # noqa: DJ001 - "" is the start

    class Meta:
        verbose_name = "quarantine"
        indexes = [models.Index(fields=["tenant", "state"], name="case_by_state")]


BINDING = (Case.State.OPEN, Case.State.CONFIRMED)


class Cover(models.Model):
    """A row saying that a case keeps `ref` (a source, record, run or snapshot) out of use.

    The covers that are not yet `expanded` are the case's frontier. Once a worker has expanded a
    cover, every record that cites its `ref`, or was written after seeing it, has a cover too, and
    every run that saw it is paused. So a record with no cover is affected only if it descends from
    the frontier.
    """

    # No foreign key constraint: checking it would cost a propagation more than the insert does.
    case = models.ForeignKey(
        Case, models.PROTECT, related_name="covers", db_index=False, db_constraint=False
    )
    ref = IdField()
    depth = models.PositiveIntegerField(default=0)  # 0: what the case names. More: a descendant
    expanded = models.BooleanField(default=False)
    revalidated = models.BooleanField(default=False)  # a person returned this descendant to use

    class Meta:
        constraints = [models.UniqueConstraint(fields=["ref", "case"], name="cover_once")]
        indexes = [
            models.Index(fields=["case", "depth"], name="cover_by_case"),
            models.Index(fields=["case", "id"], condition=Q(expanded=False), name="cover_frontier"),
            models.Index(
                fields=["case", "ref"], condition=Q(revalidated=True), name="cover_revalidated"
            ),
        ]


class Watch(models.Model):
    """A standing order to cover each new source that matches `key` and arrives in the window."""

    # No constraint, as a large case's watches are written before it: see quarantine.staging.
    case = models.ForeignKey(Case, models.PROTECT, related_name="watches", db_constraint=False)
    key = models.CharField(max_length=64, db_index=True)  # see eligibility.addresses.watch_key
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)


class Ruling(TenantRow):
    """A person's decision in a case. The audit log holds only digests of reason and evidence."""

    class Action(models.TextChoices):
        RELEASE_REQUESTED = "release_requested"
        RELEASED = "released"
        CONFIRMED = "confirmed"
        REVALIDATED = "revalidated"
        LIFT_REQUESTED = "lift_requested"
        LIFTED = "lifted"  # the case's URI or origin may be fetched again

    case = models.ForeignKey(Case, models.PROTECT, related_name="rulings")
    action = models.CharField(max_length=20, choices=Action)
    by = models.CharField(max_length=NAME_CHARS)
    by_id = IdField()
    reason = models.TextField()
    evidence = models.TextField()
    records = models.PositiveIntegerField(default=0)  # how many it revalidated or restored


class Reconciliation(TenantRow):
    """A finding on what became of a call's effect. The latest holds, whichever case made it."""

    class Outcome(models.TextChoices):
        HAPPENED = "happened"  # still open: nobody has yet said whether the effect may stand
        STANDS = "stands"
        COMPENSATED = "compensated"
        NEVER_HAPPENED = "never_happened"

    case = models.ForeignKey(Case, models.PROTECT, related_name="+", db_index=False)
    call = models.ForeignKey(Call, models.PROTECT, related_name="+")
    outcome = models.CharField(max_length=16, choices=Outcome)
    asked = models.BooleanField()  # true if the owning system answered, false if a person did
    by = models.CharField(max_length=NAME_CHARS)
    evidence = models.TextField()


class ReleasePolicy(TenantRow):
    """While a tenant has this row, releasing any of its cases takes two people."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="release_policy_once")]
