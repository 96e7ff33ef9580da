"""A label: what an admin says about a tool, and all that the gate knows of the tool."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from agents.errors import FieldError
from agents.gate.conditions import Condition
from agents.gate.fields import (
    A_NAME,
    KEEP,
    NAME,
    NAMES,
    AudienceList,
    Choice,
    ConditionTable,
    Entry,
    Flag,
    Number,
    Rows,
    Section,
    TextList,
    as_written,
    entry,
    parts_of,
    read_table,
)
from agents.gate.limits import Budget, Prerequisite, Rule
from agents.gate.urls import HOST

DAY = 24 * 3600

_HOSTS = TextList(
    HOST, 'a list of ASCII hosts, such as ["example.com", "*.example.org:8443"]', lowercase=True
)
_DIGESTS = TextList(
    re.compile("[0-9A-Fa-f]{64}"), "a list of digests, each of 64 hex digits", lowercase=True
)


class LabelError(FieldError):
    code = "invalid_label"


@dataclass(frozen=True)
class Label:
    """The table of label fields. Parsing, export and the console's form all derive from it.

    The defaults are the label of an unlabelled tool: a private, high-risk source.
    """

    # fmt: off
    source: bool = entry(
        True, Flag(), distrusted=True, section=Section.OUTPUT,
        title="Outsiders can write its output", help="Calling it taints the run.",
    )
    sink_risk: Literal["low", "high"] = entry(
        "high",
        Choice(
            low="Low risk: nothing I would want to review first",
            high="High risk: leak data, or do what is hard to undo",
        ),
        distrusted="high", section=Section.RISK,
        title="What is the worst an attacker could do with these arguments?",
    )
    low_risk_when: Mapping[str, Condition] = entry(
        {}, ConditionTable(NAME, braces=True), distrusted={}, section=Section.RISK,
        title="Low-risk when", help="Every condition must hold.", argument="Low-risk argument",
    )
    when_tainted: Literal["review", "block", "plan_or_block"] = entry(
        "review",
        Choice(
            review="Waits for review", block="Is blocked",
            plan_or_block="Runs if it fits a plan, and is blocked otherwise",
        ),
        distrusted=KEEP, section=Section.RISK,
        title="A tainted run's risky call",
    )
    always_review: bool = entry(
        False, Flag(), distrusted=KEEP, section=Section.REVIEW,
        title="Review every call", help="Even from a clean run.",
    )
    open_arguments: tuple[str, ...] = entry(
        (), NAMES, distrusted=(), section=Section.RISK,
        title="Arguments a plan may leave open", argument="Open argument",
        help="An attacker can choose these, so never list a destination.",
    )
    sibling: str = entry(
        "", A_NAME, distrusted=KEEP, section=Section.RISK,
        title="Sibling", help="If high-risk: its low-risk stand-in, such as draft for send.",
    )
    private: bool = entry(
        True, Flag(), distrusted=True, section=Section.OUTPUT,
        title="Its output must not leak",
        help="After a call, a tainted run may fetch only known URLs.",
    )
    audience: tuple[str, ...] | None = entry(
        None, AudienceList(), distrusted=KEEP, section=Section.AUDIENCE,
        title="Who may learn its output",
        help="A run that has read it may tell only these people.",
    )
    recipient_arguments: tuple[str, ...] = entry(
        (), NAMES, distrusted=(), section=Section.AUDIENCE, argument="recipient argument",
        title="Arguments that name recipients", help="They learn what the run knows.",
    )
    publishes_to: tuple[str, ...] | None = entry(
        None, AudienceList(), distrusted=None, section=Section.AUDIENCE,
        title="Who else learns what it is given",
        help="A high-risk tool with neither this nor recipients publishes to everyone.",
    )
    when_outside: Literal["review", "block"] = entry(
        "review", Choice(review="Waits for review", block="Is blocked"),
        distrusted=KEEP, section=Section.AUDIENCE,
        title="A call that tells someone outside the audience",
    )
    rules: tuple[Rule, ...] = entry(
        (), Rows(Rule), distrusted=KEEP, section=Section.LIMITS, title="Argument rules",
    )
    budgets: tuple[Budget, ...] = entry(
        (), Rows(Budget), distrusted=KEEP, section=Section.LIMITS, title="Budgets",
    )
    requires: tuple[Prerequisite, ...] = entry(
        (), Rows(Prerequisite), distrusted=KEEP, section=Section.LIMITS, title="Prerequisites",
    )
    url_arguments: tuple[str, ...] = entry(
        (), NAMES, distrusted=KEEP, section=Section.URLS, argument="URL argument",
        title="URL arguments", help="If it fetches: the arguments that name the URL.",
    )
    fetch_allowlist: tuple[str, ...] = entry(
        (), _HOSTS, distrusted=(), section=Section.URLS,
        title="Hosts it may always fetch", help="Such as example.com, *.example.org.",
    )
    search: bool = entry(
        False, Flag(), distrusted=False, section=Section.OUTPUT,
        title="It is a search", help="The URLs of its results may be fetched.",
    )
    reads: tuple[str, ...] = entry(
        (), NAMES, distrusted=KEEP, section=Section.STORES,
        title="Stores it reads", help="The run inherits the context of all who wrote there.",
    )
    writes: tuple[str, ...] = entry(
        (), NAMES, distrusted=KEEP, section=Section.STORES,
        title="Stores it writes", help="Such as drafts, scratch.",
    )
    per: Literal["tenant", "user"] = entry(
        "tenant", Choice(tenant="Shared by all users", user="Each user has their own"),
        distrusted=KEEP, section=Section.STORES,
        title="Whose stores they are",
    )
    store_key: str = entry(
        "", A_NAME, distrusted="", section=Section.STORES,
        title="Argument that picks one item", argument="Store key",
        help="Such as draft_id or path. Leave it empty if a call can touch any item.",
    )
    preview: str = entry(
        "", A_NAME, distrusted=KEEP, section=Section.REVIEW,
        title="Preview", help="A low-risk tool that shows the approver what a call would act on.",
    )
    approver: Literal["staff", "user", "either"] = entry(
        "staff",
        Choice(staff="Staff", user="The run's user", either="Either, whoever is first"),
        distrusted="staff", section=Section.REVIEW,
        title="Who decides a call", help="Limits and several approvals always need staff.",
    )
    approvals: int = entry(
        1, Number(10), distrusted=KEEP, section=Section.REVIEW,
        title="Approvals needed", help="From different reviewers.",
    )
    deadline_seconds: int = entry(
        DAY, Number(30 * DAY), distrusted=KEEP, section=Section.REVIEW,
        title="Time to review, in seconds", help="A day is 86400.",
    )
    approval_seconds: int = entry(
        DAY, Number(30 * DAY), distrusted=KEEP, section=Section.REVIEW,
        title="Time to use an approval, in seconds", help="After that it expires.",
    )
    timeout_seconds: int = entry(
        900, Number(DAY), distrusted=KEEP, section=Section.EXECUTION,
        title="Time for a result, in seconds", help="After that the outcome is unknown.",
    )
    secret_arguments: tuple[str, ...] = entry(
        (), NAMES, distrusted=KEEP, section=Section.REVIEW, argument="Secret argument",
        title="Secret arguments", help="Masked, so reviewers cannot check them.",
    )
    executor: Literal["harness", "smtp", "webhook"] = entry(
        "harness",
        Choice(
            harness="The agent's harness", smtp="Pratique, by SMTP", webhook="Pratique, by webhook"
        ),
        distrusted=KEEP, section=Section.EXECUTION,
        title="Who runs it",
    )
    connector: str = entry(
        "", A_NAME, distrusted=KEEP, section=Section.EXECUTION,
        title="Connector", help="Its name, if Pratique runs the tool.",
    )
    definitions: tuple[str, ...] = entry(
        (), _DIGESTS, distrusted=KEEP, section=Section.EXECUTION,
        title="Definitions that this label accepts",
        help="Their digests. Any other definition waits for an admin to look at it.",
    )
    # fmt: on

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Build a label from TOML, JSON or a form. A field that is left out gets its default."""
        try:
            label = cls(**read_table(FIELDS, given))
        except FieldError as error:
            raise LabelError(error.field, error.problem, error.item) from None
        if label.executor != "harness" and not label.connector:
            raise LabelError("connector", f"must be named when the executor is {label.executor}.")
        if label.executor == "harness" and label.connector:
            raise LabelError("connector", 'needs the executor "smtp" or "webhook".')
        if label.preview and label.executor != "harness":
            raise LabelError("preview", "needs the harness to run the tool, and its preview.")
        if label.low_risk_when and label.sink_risk == "low":
            raise LabelError("low_risk_when", 'has no effect unless sink_risk is "high".')
        if label.per == "user" and not (label.reads or label.writes):
            raise LabelError("per", "has no effect unless the tool reads or writes a store.")
        if label.store_key and not (label.reads or label.writes):
            raise LabelError("store_key", "has no effect unless the tool reads or writes a store.")
        return label

    @property
    def decided_by(self) -> str:
        """Who decides a call that only taint or `always_review` sends to review."""
        return self.approver if self.approvals == 1 else "staff"

    @property
    def takes_plans(self) -> bool:
        """Whether a plan may stand in for a review."""
        return self.when_tainted != "block" and not self.always_review and self.approvals == 1

    @property
    def may_preview(self) -> bool:
        """Whether the tool can serve as another tool's preview, for some arguments at least."""
        low_risk = self.sink_risk == "low" or bool(self.low_risk_when)
        return low_risk and not (self.writes or self.always_review) and self.executor == "harness"

    def as_fields(self) -> dict[str, Any]:
        """Return what `parse` takes: `source`, `sink_risk` and every field off its default."""
        return {
            name: as_written(value)
            for name, value in vars(self).items()
            if name in ("source", "sink_risk") or value != getattr(UNLABELLED, name)
        }

    def awaits_admin(self, digest: str, *, replacing: Self, awaited: bool) -> bool:
        """Return whether the definition with this digest awaits an admin once this label is set.

        Only a change to `definitions` has a say, so that no other edit undoes an admin's
        acceptance, or stands in for it. `awaited` is the answer under the label that is replaced.
        """
        if not digest or not self.definitions or self.definitions == replacing.definitions:
            return awaited
        return digest not in self.definitions or (awaited and digest in replacing.definitions)

    def distrusted(self) -> Self:
        """Return the label that applies until an admin accepts the tool's changed definition."""
        values = {name: each.distrusted for name, each in FIELDS.items()}
        return replace(self, **{name: value for name, value in values.items() if value is not KEEP})


FIELDS: dict[str, Entry] = parts_of(Label)
UNLABELLED = Label()
