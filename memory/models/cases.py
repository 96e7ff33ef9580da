from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models import Call, Run
from agents.models.base import IdField, TenantRow, primary_id


class Case(TenantRow):
    """A quarantine. Its covers bind until it is released."""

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
    reported_call = IdField(default="")  # that a reviewer rejected and reported
    second_person = models.BooleanField(default=False)  # a release takes two people
    ended_at = models.DateTimeField(null=True)

    # Where a worker goes on from. Null: it has nothing to do.
    rebuild_after = models.BigIntegerField(null=True)  # a cover, for rebuilding summaries
    # A held call, for asking for fresh decisions.
    requeue_after = models.CharField(max_length=32, null=True)  # noqa: DJ001 - "" is the start

    class Meta:
        verbose_name = "quarantine"
        indexes = [models.Index(fields=["tenant", "state"], name="case_by_state")]


BINDING = (Case.State.OPEN, Case.State.CONFIRMED)


class Cover(models.Model):
    """A case keeps `ref` (a source, a record, or a run and its snapshots) out of use.

    The covers that are not `expanded` are the frontier of a propagation. Once one is expanded,
    every record that cites or follows its `ref` has a cover too, and every run that saw it is
    paused. So an uncovered record is affected only if it descends from the frontier.
    """

    # No constraint, as its check would cost a propagation more than the insert does.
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
    """A case stands: it covers each source that arrives with this `key` inside the window."""

    case = models.ForeignKey(Case, models.PROTECT, related_name="watches")
    key = models.CharField(max_length=64, db_index=True)  # see eligibility.addresses.watch_key
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)


class Clearance(models.Model):
    """A run's first `position` exposures were eligible. If that changes, a worker pauses it."""

    run = models.OneToOneField(Run, models.PROTECT, primary_key=True, related_name="+")
    position = models.PositiveIntegerField()


class Ruling(TenantRow):
    """What a person decided in a case. The audit log holds only digests of these words."""

    class Action(models.TextChoices):
        RELEASE_REQUESTED = "release_requested"
        RELEASED = "released"
        CONFIRMED = "confirmed"
        REVALIDATED = "revalidated"
        LIFT_REQUESTED = "lift_requested"
        LIFTED = "lifted"  # its address may be fetched again

    case = models.ForeignKey(Case, models.PROTECT, related_name="rulings")
    action = models.CharField(max_length=20, choices=Action)
    by = models.CharField(max_length=NAME_CHARS)
    by_id = IdField()
    reason = models.TextField()
    evidence = models.TextField()
    records = models.PositiveIntegerField(default=0)  # revalidated, or restored by confirming


class Reconciliation(TenantRow):
    """What became of one call's effect. The latest holds, in every case that reaches the call."""

    class Outcome(models.TextChoices):
        HAPPENED = "happened"  # nobody has yet said whether it may stand, so it is still to do
        STANDS = "stands"
        COMPENSATED = "compensated"
        NEVER_HAPPENED = "never_happened"

    case = models.ForeignKey(Case, models.PROTECT, related_name="+", db_index=False)
    call = models.ForeignKey(Call, models.PROTECT, related_name="+")
    outcome = models.CharField(max_length=16, choices=Outcome)
    asked = models.BooleanField()  # the owning system's answer, and not a person's finding
    by = models.CharField(max_length=NAME_CHARS)
    evidence = models.TextField()


class ReleasePolicy(TenantRow):
    """While a tenant has this row, each release there takes two people."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="release_policy_once")]
