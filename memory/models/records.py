from django.db import models
from django.db.models import Q

from agents.limits import NAME_CHARS
from agents.models import Call, EndUser, Member, Run, Source
from agents.models.base import AudienceField, IdField, JsonText, TenantRow, primary_id
from agents.models.runs import LogPosition
from memory.models.namespaces import Namespace
from memory.rules.authority import USER
from memory.rules.passages import wording


class Dispute(TenantRow):
    """Records of equal authority that contradict each other."""

    id = primary_id("dsp")
    namespace = models.ForeignKey(Namespace, models.PROTECT, related_name="+", db_index=False)
    parties = JsonText()  # ids of the records
    winner = IdField(default="")
    settled_at = models.DateTimeField(null=True)
    settled_by = models.CharField(max_length=255, default="")
    evidence = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], condition=Q(settled_at=None), name="open_dispute")
        ]


class Record(TenantRow, LogPosition):
    """One version of one memory. Its text never changes, except by erasure.

    A quarantine does not change `state`: see `Cover`.
    """

    class Kind(models.TextChoices):
        PROCEDURE = "procedure"
        PREFERENCE = "preference"
        OUTCOME = "outcome"
        OBSERVATION = "observation"
        SUMMARY = "summary"

    class State(models.TextChoices):
        HELD = "held"
        ACTIVE = "active"
        REJECTED = "rejected"
        ERASED = "erased"

    class Awaits(models.TextChoices):
        USER = "user"
        REVIEWER = "reviewer"
        ADMIN = "admin"

    class Change(models.TextChoices):
        STORE = "store"
        FORGET = "forget"

    id = primary_id("mem")
    namespace = models.ForeignKey(Namespace, models.PROTECT, related_name="records", db_index=False)
    kind = models.CharField(max_length=12, choices=Kind)
    state = models.CharField(max_length=8, choices=State)
    # Who must decide it. Of an active record: who must decide whether it is forgotten.
    awaits = models.CharField(max_length=8, choices=Awaits, default="")
    rule = models.CharField(max_length=40)  # the rule that admitted or held it
    authority = models.CharField(max_length=8)  # of a summary: its weakest claim's
    taints = models.BooleanField()  # recalling `text` taints the run
    audience = AudienceField()  # who may learn it

    text = models.TextField()
    about = models.TextField(default="")  # a model's words to find it by, shown to no model
    claim_key = models.CharField(max_length=64)  # keyed digest; repeats of a claim share it
    caveats = JsonText(default=list)  # sentences that limit the claim; no summary may drop them
    claims = JsonText(default=list)  # of a summary: see memory.rules.claims.Claim
    detail = models.TextField(default="")  # of an outcome: the call's arguments and output

    # A preference's typed fields.
    subject = models.CharField(max_length=NAME_CHARS, default="")
    attribute = models.CharField(max_length=NAME_CHARS, default="")
    value = models.TextField(default="")
    scope = JsonText(default=list)
    conditions = JsonText(default=dict)

    # Provenance. An imported record has only a `batch`, and perhaps `imported_for`.
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="records", db_index=False)
    follows_seen = models.BooleanField(default=True)  # false: its lineage is only what it cites
    author = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", db_index=False)
    source = models.ForeignKey(Source, models.PROTECT, null=True, related_name="+", db_index=False)
    passage_start = models.PositiveIntegerField(default=0)  # in the source's text
    passage_end = models.PositiveIntegerField(default=0)
    call = models.ForeignKey(Call, models.PROTECT, null=True, related_name="+", db_index=False)
    observed_at = models.DateTimeField()  # when its evidence was said, or else arrived
    sitting = models.CharField(max_length=16, default="")  # see memory.search.dialogue.sitting
    roots = JsonText(default=list)  # see memory.rules.witnesses.Root
    batch = IdField(default="")
    imported_for = models.ForeignKey(  # in a shared namespace: the user that the file named
        EndUser, models.PROTECT, null=True, related_name="+", db_index=False
    )
    expired = models.BooleanField(default=False)  # retention erased it, so it may be imported again
    restated_at = models.DateTimeField(null=True)  # when it was last proposed or imported again
    rebuilt_from = IdField(default="")  # the quarantined or erased summary that this one replaces

    # Who confirmed, approved or rejected it, and on what evidence.
    decided_at = models.DateTimeField(null=True)
    decided_by = models.CharField(max_length=255, default="")
    evidence = models.TextField(default="")

    valid_from = models.DateTimeField(null=True)  # null: from when it was admitted or confirmed
    valid_until = models.DateTimeField(null=True)
    version = models.PositiveIntegerField(default=1)
    supersedes = IdField(default="")  # the record that it was written to correct
    superseded_by = IdField(default="")
    superseded_at = models.DateTimeField(null=True)  # in the future, if the correction starts later
    dispute = models.ForeignKey(  # set only while the dispute is open
        Dispute, models.PROTECT, null=True, related_name="records", db_index=False
    )

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], name="record_by_tenant"),
            models.Index(fields=["namespace", "kind", "id"], name="record_by_kind"),
            models.Index(fields=["claim_key", "namespace"], name="record_by_claim"),
            models.Index(fields=["run", "position"], name="record_by_run"),
            models.Index(fields=["log", "position"], name="record_by_log"),
            models.Index(fields=["tenant", "id"], condition=~Q(awaits=""), name="awaiting_record"),
            models.Index(
                fields=["namespace", "attribute"],
                condition=Q(kind="preference"),
                name="record_by_attribute",
            ),
            models.Index(
                fields=["namespace", "kind"],
                condition=~Q(supersedes="", superseded_by=""),
                name="record_corrected",
            ),
            models.Index(
                fields=["sitting", "id"], condition=~Q(sitting=""), name="record_by_sitting"
            ),
            # Without these, deleting a source or a call would read every record.
            models.Index(
                fields=["source"], condition=Q(source__isnull=False), name="record_by_source"
            ),
            models.Index(fields=["call"], condition=Q(call__isnull=False), name="record_by_call"),
            # Without these, a case's page would read every record of the tenant.
            models.Index(fields=["tenant"], condition=~Q(batch=""), name="imported_record"),
            models.Index(fields=["tenant"], condition=Q(state="erased"), name="erased_record"),
            models.Index(
                fields=["rebuilt_from"], condition=Q(rule="rebuilt"), name="rebuilt_record"
            ),
        ]

    @property
    def claim(self) -> tuple[str, ...]:
        """What only repeats share. `claim_key` finds them, but also "11/2" for "1 1/2"."""
        return (self.claim_key, *wording(self.text))

    @property
    def is_fact(self) -> bool:
        """Whether it is a personal fact: an observation of the user's own words."""
        return self.kind == self.Kind.OBSERVATION and self.authority == USER

    @property
    def change(self) -> str:
        """What the approval that it awaits would do, if it awaits one."""
        if not self.awaits:
            return ""
        return self.Change.STORE if self.state == self.State.HELD else self.Change.FORGET

    def outlasts(self, other: "Record") -> bool:
        """Whether it is valid for at least as long as `other`."""
        return not self.valid_until or bool(
            other.valid_until and other.valid_until <= self.valid_until
        )


class Citation(models.Model):
    """A record cites `ref`, a source or another record, as its evidence."""

    record = models.ForeignKey(Record, models.PROTECT, related_name="citations", db_index=False)
    ref = IdField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "ref"], name="citation_once")]
        indexes = [models.Index(fields=["ref", "record"], name="citation_by_ref")]
