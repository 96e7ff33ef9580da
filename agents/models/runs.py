from dataclasses import fields
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from agents.gate.context import Context
from agents.limits import NAME_CHARS
from agents.models.base import AudienceField, IdField, JsonText, TenantRow, primary_id
from agents.models.identity import Agent, EndUser
from agents.text import digest


class LogPosition(models.Model):
    """A row that holds, or was made from, the first `position` exposures of a log."""

    log = IdField(default="")
    position = models.PositiveIntegerField(default=0)

    class Meta:
        abstract = True


class WithContext(LogPosition):
    """A row with a context: one column for each field of `Context`."""

    tainted = models.BooleanField(default=False)
    private = models.BooleanField(default=False)
    audience = AudienceField()

    class Meta:
        abstract = True

    @property
    def context(self) -> Context:
        return Context(*(getattr(self, name) for name in CONTEXT_FIELDS))

    @context.setter
    def context(self, context: Context) -> None:
        for name in CONTEXT_FIELDS:
            setattr(self, name, getattr(context, name))

    def context_columns(self) -> dict[str, Any]:
        """Return the arguments that give a new row this row's context and exposures."""
        return {name: getattr(self, name) for name in CONTEXT_COLUMNS}


CONTEXT_FIELDS = tuple(field.name for field in fields(Context))
CONTEXT_COLUMNS = (*CONTEXT_FIELDS, "log", "position")


class Run(TenantRow, WithContext):
    """What one model has been shown. Its context and its exposures only ever grow."""

    class State(models.TextChoices):
        ACTIVE = "active"
        PAUSED = "paused"
        ENDED = "ended"

    id = primary_id("run")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs")
    user = models.ForeignKey(EndUser, models.PROTECT, related_name="runs")
    task = models.TextField(default="")
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    continues = models.ForeignKey("self", models.PROTECT, null=True, related_name="continuations")
    rebuilds = models.ForeignKey("self", models.PROTECT, null=True, related_name="rebuilt_by")
    planner = models.ForeignKey("self", models.PROTECT, null=True, related_name="readers")
    branch_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="branches")
    # The first run, back through every link but `rebuilds`. It has the `plan_values`.
    conversation = IdField(default="")
    # For a reader, a rebuild and their successors: the conversation whose budgets they draw on.
    draws_on = IdField(default="")
    family = IdField(db_index=True)  # the topmost parent, or itself. A branch starts one
    # The name of its lock. That is its conversation, unless some run has linked two conversations
    # by having a parent in one and continuing the other. Then both take the older one's lock.
    lock = IdField(default="")
    plan_values = JsonText(default=dict)  # for standing plans; written once, as the run starts
    metadata = JsonText(default=dict)  # the harness's own, which its calls' events carry
    depth = models.PositiveSmallIntegerField(default=0)
    linked = models.BooleanField(default=False)  # it has children, branches or continuations
    # It took over work from an agent that outsiders write to, so its messages are theirs too.
    from_outsiders = models.BooleanField(default=False)
    # Its agent, and every agent that handed it this work, was unattended when it started,
    # and no attended run has been linked to it since.
    unattended = models.BooleanField(default=False)
    addresses = JsonText(default=list)  # its user's, as the harness gave them

    paused_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    expired_at = models.DateTimeField(null=True)  # retention paused it, to delete what it had seen

    # Not a column. `context.lock` sets it, for its transaction, if no quarantine binds the tenant.
    no_quarantine = False

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "id"], name="run_by_tenant"),
            models.Index(fields=["lock", "agent"], name="run_by_lock"),
            models.Index(fields=["log"], name="run_by_log"),
        ]

    @property
    def delegated(self) -> bool:
        """Whether it works for another run, whose model may have written its task and messages."""
        return bool(self.parent_id or self.branch_of_id or self.planner_id)

    @property
    def budgeted_as(self) -> str:
        """The conversation that its calls count towards, in a budget per conversation."""
        return self.draws_on or self.conversation

    @property
    def state(self) -> State:
        if self.ended_at:
            return self.State.ENDED
        return self.State.PAUSED if self.paused_at else self.State.ACTIVE


class Source(TenantRow):
    """Text that entered a run, exactly as it arrived."""

    class Kind(models.TextChoices):
        USER_MESSAGE = "user_message"
        OUTSIDER_MESSAGE = "outsider_message"
        ATTACHMENT = "attachment"
        PASTE = "paste"
        HOSTED_SEARCH = "hosted_search"
        RETRIEVAL = "retrieval"
        HISTORY = "history"
        TOOL_OUTPUT = "tool_output"
        TOOL_ERROR = "tool_error"
        READER_ANSWER = "reader_answer"

    class Scan(models.IntegerChoices):
        """How far the detectors have got with an untrusted source."""

        NEW = 0
        SCANNED = 1
        CLASSIFIED = 2
        UNCLASSIFIABLE = 3

    id = primary_id("src")
    run = models.ForeignKey(Run, models.PROTECT, related_name="sources")
    call = models.ForeignKey("agents.Call", models.PROTECT, null=True, related_name="sources")
    kind = models.CharField(max_length=24, choices=Kind)
    uri = models.TextField()
    uri_key = models.CharField(max_length=64)  # digest of the normalised URI
    page_key = models.CharField(max_length=64, default="")  # digest of `urls.page_of` it
    origin = models.CharField(max_length=300)
    digest = models.CharField(max_length=64)  # SHA-256 of the text
    text = models.TextField()
    # Whether `digest` is of the text before its credentials were masked. Null in a source from
    # before masking, until the worker reaches it. See agents/masking/credentials.py.
    masked = models.BooleanField(null=True)
    sealed = models.TextField(default="")  # for a day, credentials that the agent has yet to get
    said_at = models.DateTimeField(null=True)  # if its report said so
    pasted = JsonText(default=list)  # [start, end] of each part that the user did not write
    truncated = models.BooleanField(default=False)  # the model saw more than the harness reported
    trusted = models.BooleanField()
    private = models.BooleanField()
    audience = AudienceField()  # who may learn it: for an output, also all that its call could echo
    own_audience = JsonText(null=True)  # the entries that its report stated, as recorded
    withheld = models.BooleanField(default=False)  # the run's user may not learn it
    erased_at = models.DateTimeField(null=True)  # by erasure or retention: its text is gone
    scan = models.PositiveSmallIntegerField(choices=Scan, default=Scan.NEW)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "page_key", "created_at"], name="source_by_page"),
            models.Index(fields=["tenant", "origin"], name="source_by_origin"),
            models.Index(fields=["tenant", "digest"], name="source_by_digest"),
            models.Index(
                fields=["scan", "id"],
                condition=models.Q(trusted=False, scan__lt=2),
                name="source_to_scan",
            ),
            models.Index(
                fields=["tenant"], condition=models.Q(erased_at__isnull=False), name="erased_source"
            ),
            models.Index(fields=["id"], condition=Q(masked__isnull=True), name="source_to_mask"),
            models.Index(fields=["created_at"], condition=~Q(sealed=""), name="sealed_source"),
        ]

    @property
    def has_plain_digest(self) -> bool:
        """Whether no erasure has touched the text. An erasure leaves a keyed digest."""
        return bool(self.masked) or self.digest == digest(self.text)


class Exposure(models.Model):
    """Entry number `position` of a log of what has been seen. See agents/runs/exposures.py."""

    log = IdField(default="")
    position = models.PositiveIntegerField()
    run = models.ForeignKey(Run, models.PROTECT, related_name="+")  # the run that added the entry
    # A source or a record. In a hand-off: the snapshot, reader, outcome, store's writer or call
    # that read a store; or nothing, where one run begins from another or a branch has read more.
    ref = IdField()
    # A hand-off also brings the first `from_position` entries of another log.
    from_log = IdField(default="")
    from_position = models.PositiveIntegerField(default=0)
    # Inherited through a reader, branch or store, perhaps from another user. It is never evidence.
    indirect = models.BooleanField(default=False)
    # The log up to here was found free of quarantine, so later checks stop here. A quarantine
    # that reaches the entry clears this. See also `exposures.is_checkpoint`.
    checked = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["log", "position"], name="exposure_in_log"),
        ]
        indexes = [
            models.Index(fields=["ref", "log"], name="exposure_by_ref"),
            models.Index(
                fields=["log", "position"], condition=Q(from_position__gt=0), name="hand_off_to"
            ),
            models.Index(
                fields=["log", "position"],
                condition=Q(from_position__gt=0, indirect=False),
                name="direct_hand_off_to",
            ),
            models.Index(
                fields=["from_log", "from_position"],
                condition=Q(from_position__gt=0),
                name="hand_off_from",
            ),
        ]


class TaintEvent(models.Model):
    """When, why and from what untrusted text reached a run. The first one tainted it."""

    class Cause(models.TextChoices):
        SOURCE_CALL = "source_call", "A tool that outsiders can write to was called"
        OUTSIDER_MESSAGE = "outsider_message", "An outsider's message arrived"
        PASTE = "paste", "The user pasted text"
        REPORTED_CONTENT = "reported_content", "The harness reported outside content"
        RELATED_RUN = "related_run", "A parent or child run was tainted"
        CONTINUED_RUN = "continued_run", "It continues a tainted run"
        STORE = "store", "It read a store that a tainted run wrote to"
        RECALL = "recall", "It recalled an untrusted memory"
        SNAPSHOT = "snapshot", "It restored a tainted run's snapshot"
        READER = "reader", "It was started as a reader"
        HANDLE = "handle", "It was given the text behind a handle"
        RESTORE = "restore", "A backup was restored, which lacks what it has read since"
        REFUSED_REPORT = "refused_report", "The server refused a report of what it read"

    run = models.ForeignKey(Run, models.PROTECT, related_name="taint_events")
    cause = models.CharField(max_length=24, choices=Cause)
    ref = IdField()  # the call, source, run, record, snapshot or agent; or a refusal's code
    created_at = models.DateTimeField(default=timezone.now)


class KnownUrl(models.Model):
    """A URL that the model cannot have composed: the user typed it, or a search returned it."""

    source = models.ForeignKey(Source, models.PROTECT, related_name="known_urls")
    digest = models.CharField(max_length=64, db_index=True)


class StoreWrite(TenantRow, WithContext):
    """A run's context when it last wrote to a place in a store. Its readers inherit that."""

    # These three are a `Place`.
    store = models.CharField(max_length=NAME_CHARS)
    user = IdField(default="")
    item = models.CharField(max_length=160, default="")

    count = models.PositiveIntegerField(default=1)  # how many of the run's calls wrote there
    written_at = models.DateTimeField(default=timezone.now)
    run = models.ForeignKey(Run, models.PROTECT, related_name="store_writes")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "store", "user", "item", "run"], name="store_write_once"
            )
        ]


class StoreTotal(TenantRow, WithContext):
    """All the `StoreWrite` rows under one key, joined, so that a read need not go through them."""

    # These three are one of `Place.write_keys`.
    store = models.CharField(max_length=NAME_CHARS)
    user = IdField()
    item = models.CharField(max_length=160)

    count = models.PositiveIntegerField(default=0)
    last_write = models.PositiveBigIntegerField(default=0)  # the highest id among the rows
    written_at = models.DateTimeField(default=timezone.now)
    tainted_by = IdField(default="")  # the first run that wrote here while tainted

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "store", "user", "item"], name="store_total_once"
            )
        ]
