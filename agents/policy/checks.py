"""Checking a policy file against itself and its tenant: mistakes, and what is only suspicious."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agents import audiences, tomlfile
from agents.errors import FieldError
from agents.gate.conditions import Conditions, uses
from agents.gate.fields import require_known
from agents.gate.label import UNLABELLED, Label
from agents.gate.plan import wrongly_open
from agents.models import Tool
from agents.plans.declaring import plan_denial
from agents.policy.file import PolicyFile, mistake
from agents.policy.value import Policy, StandingTerms
from agents.spelling import hint, nearest
from agents.tomlfile import Mistake


@dataclass(frozen=True)
class Surroundings:
    """What a tenant has that a file can refer to. The default is an empty tenant."""

    policy: Policy = Policy()  # noqa: RUF009 - it is frozen
    tools: Collection[str] = ()  # labelled or not
    groups: Collection[str] = ()


class Unusable(NamedTuple):
    field: str  # of the plan
    reason: str


def check(file: PolicyFile, tenant: Surroundings) -> list[str]:
    """Raise an error for the file's first mistake, or else return warnings. Each names its line."""
    checker, lines = _Checker(file.policy, tenant), file.lines
    with tomlfile.locating(lines):
        return [lines.cite(each.detail, each.path) for each in checker.doubts()]


def why_unusable(plan: StandingTerms, policy: Policy) -> Unusable | None:
    """Return why a plan could allow no call under its tool's label as written, or None."""
    if (label := policy.tools.get(plan.tool)) is None:
        advice = hint(plan.tool, policy.tools) or " Label it before you give it a plan."
        return Unusable("tool", f"no tool named {plan.tool} has a label.{advice}")
    if not (
        denial := plan_denial(Tool(label_fields=label.as_fields()), plan.arguments, blanks=True)
    ):
        return None
    if denial.rule != "argument_not_open":
        return Unusable("tool", denial.reason)
    argument = wrongly_open(plan.arguments, label, blanks=True)[0]
    return Unusable(f"arguments.{argument}", denial.reason + hint(argument, label.open_arguments))


def taken_for(tool: str, others: Collection[str]) -> str:
    """Return the tool of which an unknown prerequisite counts as a misspelling, or ""."""
    return nearest(tool, others, cutoff=0.8)


def _groups_in(label: Label) -> dict[str, str]:
    """Return the groups of reviewers that a label names, each with a field that names it."""
    return {
        row.group: f"{field}.{number}.group"
        for field in ("rules", "budgets")
        for number, row in enumerate(getattr(label, field), 1)
        if row.group
    }


class _Checker:
    """Each method raises a mistake that stops the import, and yields those that do not."""

    def __init__(self, file: Policy, tenant: Surroundings) -> None:
        self.file, self.tenant, self.now = file, tenant, tenant.policy
        self.after = self.now.updated_by(file)
        self.tools = {*tenant.tools, *self.after.tools}

    def doubts(self) -> Iterator[Mistake]:
        yield from self._audiences()
        for name, label in self.file.tools.items():
            yield from self._label(name, label)
        yield from self._groups()
        for name, plan in (self.file.plans or {}).items():
            yield from self._plan(name, plan)
        if self.file.plans is None:
            yield from self._plans_left_unusable()
        for name in self.file.agents:
            if name not in self.now.agents and (close := hint(name, self.now.agents)):
                yield mistake("agents", name, "", f"there is no such agent yet.{close}")

    def _audiences(self) -> Iterator[Mistake]:
        for name, each in self.file.audiences.items():
            self._require_known("audiences", name, "members", each.members)
            if not each.members:
                yield mistake("audiences", name, "", "it has no members.")
        try:
            audiences.check(self.file.audiences, self.now.audiences)
        except audiences.AudienceError as error:
            raise mistake("audiences", error.audience, error.part, error.problem) from None

    def _require_known(self, section: str, name: str, field: str, entries: Sequence[str]) -> None:
        try:
            require_known(field, entries, self.after.audiences)
        except FieldError as error:
            entry = entries[error.item or 0]  # found by its text, as the file may repeat entries
            raise mistake(section, name, field, error.problem, entry) from None

    def _label(self, name: str, label: Label) -> Iterator[Mistake]:
        for field in ("audience", "publishes_to"):
            self._require_known("tools", name, field, getattr(label, field) or ())
        for number, required in enumerate(label.requires, 1):
            if required.tool in self.tools:
                continue
            field, absent = f"requires.{number}.tool", f"there is no tool named {required.tool}."
            edited = label != self.now.tools.get(name)
            if edited and (close := taken_for(required.tool, self.tools - {name})):
                advice = f"Did you mean {close}? If not, label {required.tool} too."
                raise mistake("tools", name, field, f"{absent} {advice}")
            # A harness may have yet to register it, and until then the limit fails closed.
            effect = f"Every call to {name} is denied until a tool of that name has succeeded."
            yield mistake("tools", name, field, f"{absent} {effect}")
        if label.preview and not self.after.tools.get(label.preview, UNLABELLED).may_preview:
            unfit = f"{label.preview} is not labelled as a low-risk read that the harness runs."
            effect = f"Until it is, every call to {name} that would wait is denied."
            close = "" if label.preview in self.tools else hint(label.preview, self.tools - {name})
            yield mistake("tools", name, "preview", f"{unfit} {effect}{close}")
        if name in self.after.distrusted:
            pending = "it is a high-risk source until an admin accepts its changed definition."
            yield mistake("tools", name, "", pending)
        yield from self._within_audience("tools", name, "low_risk_when", label.low_risk_when, label)

    def _groups(self) -> Iterator[Mistake]:
        known = list(self.tenant.groups)
        for name, label in self.file.tools.items():
            for group, field in _groups_in(label).items():
                if group not in known:
                    new = f"the group {group} is new. Its calls wait until you give it reviewers."
                    yield mistake("tools", name, field, new + hint(group, known))
                    known.append(group)

    def _plan(self, name: str, plan: StandingTerms) -> Iterator[Mistake]:
        if not plan.live:
            yield mistake("plans", name, "expires_at", "the plan has expired, so it is left out.")
            return
        unusable = why_unusable(plan, self.after)
        if unusable and plan.dormant and plan.tool in self.after.tools:
            yield mistake("plans", name, "", f"it allows no call. {unusable.reason}")
        elif unusable:
            raise mistake("plans", name, *unusable)
        elif plan.dormant:
            awake = (
                f"the label of {plan.tool} now allows this plan. Remove this field, or the plan."
            )
            raise mistake("plans", name, "dormant", awake)
        elif plan.tool in self.after.distrusted and plan != (self.now.plans or {}).get(name):
            pending = f"{plan.tool} has changed. Accept its definition on the tool's page first."
            raise mistake("plans", name, "tool", pending)
        agents = {*self.now.agents, *self.file.agents}
        if plan.agent and plan.agent not in agents:
            new = f"there is no agent named {plan.agent} yet."
            yield mistake("plans", name, "agent", new + hint(plan.agent, agents))
        label = self.after.tools[plan.tool]
        yield from self._within_audience("plans", name, "arguments", plan.arguments, label)

    def _plans_left_unusable(self) -> Iterator[Mistake]:
        for name, plan in (self.now.plans or {}).items():
            if why_unusable(plan, self.after) and not why_unusable(plan, self.now):
                lost = f"under this label, the standing plan {name} allows no call."
                yield mistake("tools", plan.tool, "", lost)

    def _within_audience(
        self, section: str, name: str, field: str, conditions: Conditions, label: Label
    ) -> Iterator[Mistake]:
        for argument, condition in conditions.items():
            if uses({argument: condition}, "within_audience") and (why := self._nobody(label)):
                problem = f"within_audience can never hold{why}."
                yield mistake(section, name, f"{field}.{argument}", problem)

    def _nobody(self, label: Label) -> str:
        """Return why nobody is named in the audience of this tool's tainted calls, or ""."""
        if label.audience == ():
            return ", as the tool's own audience is empty"
        tools = self.after.tools
        unstated = {name for name, each in tools.items() if each.private and each.audience is None}
        sources = [name for name, each in tools.items() if each.source]
        required = [each.tool for each in label.requires if each.tool in unstated]
        if blamed := required or (sources if unstated.issuperset(sources) else []):
            return (
                f" after {blamed[0]}, whose output is private and has no audience, "
                "unless the harness reports one with each result"
            )
        return ""
