"""Tests for a policy: a TOML file with one `[[cases]]` table for each expected decision."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils import timezone

from agents import limits, tomlfile
from agents.errors import FieldError, Invalid
from agents.gate import approvers
from agents.gate.audience import Directory, People, User, is_mailbox
from agents.gate.context import TAINTED, Context, from_message
from agents.gate.decision import Situation, Verdict, decide, review_reasons
from agents.gate.fields import require_known
from agents.gate.limits import read_output
from agents.gate.recipients import entries_of
from agents.insights.replay.flow import Family
from agents.insights.replay.sandbox import Caller, Sandbox, Use
from agents.models import Agent
from agents.policy.value import AgentSettings, Policy
from agents.runs.places import Place
from agents.spelling import hint
from agents.text import canonical
from agents.tomlfile import Mistake
from agents.tomlfile.lines import Path


@dataclass(frozen=True)
class Step:
    """A call that has succeeded earlier in the run."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    output: Any = ""  # its text, or the JSON value that the text holds
    audience: Sequence[str] | None = None  # of its result


@dataclass(frozen=True)
class Case:
    """A call, and the run that makes it."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    user: str = ""
    addresses: Sequence[str] = ()
    agent: str = ""
    plan_values: Mapping[str, Any] = field(default_factory=dict)
    after: Sequence[Step] = ()
    # What the run holds before its first step.
    tainted: bool = False
    private: bool = False
    audience: Sequence[str] | None = None
    reader: bool = False
    known_urls: Sequence[str] = ()
    tainted_stores: Sequence[str] = ()
    # For a case in a file.
    number: int = 1
    name: str = ""
    expect: str = ""
    rule: str = ""
    approver: str = ""
    unlabelled: bool = False

    @property
    def title(self) -> str:
        return f"case {self.number}, {self.name or self.tool!r}"


def situation(case: Case, policy: Policy) -> Situation:
    """Play a case's earlier steps, and return all that the gate then knows of its call."""
    sandbox, now = Sandbox(policy, Directory(policy.audiences)), timezone.now()
    caller, urls = _start(case, sandbox), frozenset(case.known_urls)

    def use_of(id: str, call: Step | Case) -> Use:
        label, context = policy.label(call.tool), caller.family.context
        return Use(id, now, caller, call.tool, label, call.arguments, context, urls)

    for number, step in enumerate(case.after):
        use = use_of(str(number), step)
        sandbox.judge(use, sandbox.standing_plans(use))  # it may use a plan up
        sandbox.spend(use, now)
        sandbox.lease(use, now)
        shown = sandbox.report(use, [_recorded(step.audience, caller.people)])
        text = step.output if isinstance(step.output, str) else json.dumps(step.output)
        sandbox.succeed(use, read_output(text), shown=shown)
    use = use_of("", case)
    return replace(sandbox.situation(use), plans=tuple(sandbox.standing_plans(use)))


def verdict(case: Case, policy: Policy) -> Verdict:
    """Return what the gate would decide for a case's call, even if its agent is only observed."""
    return decide(situation(case, policy), policy.label(case.tool), case.arguments)


def approver(case: Case, policy: Policy, now: Situation) -> str:
    """Return who would decide a case's call, if it waits for review."""
    label, agent = policy.label(case.tool), policy.agents.get(case.agent, AgentSettings())
    asked = [each.requirement for each in review_reasons(now, label, case.arguments)]
    outsiders = agent.writers == Agent.Writers.OUTSIDERS
    return approvers.approver_of(now, label, asked, outsiders=outsiders)


def failure(case: Case, policy: Policy) -> str:
    """Run one case. Return how the decision differs from the expected one, or "" if it passes."""
    if misspelt := _misspelling(case, policy):
        return misspelt
    now = situation(case, policy)
    got = decide(now, policy.label(case.tool), case.arguments)
    if got.decision == case.expect and case.rule in ("", got.rule):
        if case.approver and case.approver != (who := approver(case, policy, now)):
            return f"expected the approver to be {case.approver}, got {who} ({got.rule})."
        return ""
    expected = f"{case.expect} ({case.rule})" if case.rule else case.expect
    run = now.context
    state = f"{'tainted' if run.tainted else 'clean'} and {'' if run.private else 'not '}private"
    return f"expected {expected}, got {got.decision} ({got.rule}). The run was {state}."


def _start(case: Case, sandbox: Sandbox) -> Caller:
    agent = sandbox.policy.agents.get(case.agent, AgentSettings())
    user = User(case.user, tuple(case.addresses))
    people = People(user, sandbox.directory, attended=not agent.unattended)
    told = from_message(user, private=case.private, readers=_recorded(case.audience, people))
    tainted = case.tainted or case.reader or agent.writers == Agent.Writers.OUTSIDERS
    for name in case.tainted_stores:
        sandbox.stores.write(Place(name), TAINTED)
    family = Family(told.join(Context(tainted)))
    return Caller(family, people, agent=case.agent, values=case.plan_values, reader=case.reader)


def _recorded(written: Sequence[str] | None, people: People) -> frozenset[str] | None:
    return None if written is None else people.directory.record(written, people.user)


def _misspelling(case: Case, policy: Policy) -> str:
    """Name a tool or audience that the policy lacks. The gate is strict with those, so a case that
    expects a refusal would pass for the wrong reason.
    """
    calls: list[Step | Case] = [*case.after, case]
    for call in calls:
        if call.tool not in policy.tools and not case.unlabelled:
            advice = (
                hint(call.tool, policy.tools) or " If that is the point, add unlabelled = true."
            )
            return f"{call.tool!r} has no label.{advice}"
        try:
            require_known("audience", call.audience, policy.audiences)
        except FieldError as error:
            return error.problem
    return ""


_SHAPE = "Each case is a table headed [[cases]]."
_Kind = tuple[type, str]
_TEXT, _FLAG, _TEXTS = (str, "text in quotes"), (bool, "true or false"), (list, "a list of texts")
_TABLE = (dict, "a table")
_CALL: dict[str, _Kind] = {"tool": _TEXT, "arguments": _TABLE, "audience": _TEXTS}
_STEP: dict[str, _Kind] = {**_CALL, "output": (object, "")}
_CASE: dict[str, _Kind] = {
    **_CALL,
    **dict.fromkeys(("name", "expect", "rule", "approver", "user", "agent"), _TEXT),
    **dict.fromkeys(("tainted", "private", "reader", "unlabelled"), _FLAG),
    **dict.fromkeys(("addresses", "known_urls", "tainted_stores"), _TEXTS),
    "plan_values": _TABLE,
    "after": (list, "a list of tools' names, or of tables with tool, arguments, output, audience"),
}


def parse_cases(data: bytes) -> list[Case]:
    with tomlfile.reading(data, "case file") as document:
        tables = tomlfile.lower_keys(document, (), "The case file")
        cases = tables.pop("cases", [])
        for stray in tables:
            raise Mistake((stray,), f"{stray!r:.80} has no place in a case file. {_SHAPE}")
        if not isinstance(cases, list) or not all(isinstance(each, dict) for each in cases):
            raise Mistake(("cases",), f"cases is not a list of tables. {_SHAPE}")
        if not cases:  # otherwise a file that lost its cases would always pass
            raise Invalid(f"The case file has no cases. {_SHAPE}")
        return [_expected(index, given) for index, given in enumerate(cases)]


def read_case(given: dict[str, Any], path: Path = (), where: str = "The call") -> Case:
    """Check a case's fields as a file gives them. `where` begins the text of a `Mistake`."""
    fields = _read_table(given, _CASE, path, where)
    if not all(map(is_mailbox, fields.get("addresses", ()))):
        raise Mistake((*path, "addresses"), f"{where}: addresses must be mail addresses.")
    steps = fields.pop("after", [])
    if len(steps) > limits.CASE_STEPS:
        raise Mistake((*path, "after"), f"{where}: after has at most {limits.CASE_STEPS} steps.")
    after = []
    for index, step in enumerate(steps):
        table = {"tool": step} if isinstance(step, str) else step
        place = (*path, "after", index), f"{where}, step {index + 1}"
        after.append(Step(**_read_table(table, _STEP, *place)))
    return Case(**fields, after=after)


def _expected(index: int, given: dict[str, Any]) -> Case:
    path, where = ("cases", index), f"Case {index + 1}"
    case = read_case(given, path, where)
    if (expect := case.expect.strip().lower()) not in ("allow", "review", "deny"):
        raise Mistake((*path, "expect"), f'{where}: expect must be "allow", "review" or "deny".')
    who = case.approver.strip().lower()
    if who and (expect != "review" or who not in approvers.ALL):
        problem = 'approver must be "staff", "user" or "either", and needs expect = "review".'
        raise Mistake((*path, "approver"), f"{where}: {problem}")
    return replace(case, number=index + 1, expect=expect, rule=case.rule.lower(), approver=who)


def _read_table(
    given: dict[str, Any], kinds: Mapping[str, _Kind], path: Path, where: str
) -> dict[str, Any]:
    fields = tomlfile.lower_keys(given, path, where)
    for name, value in fields.items():
        if name not in kinds:
            raise Mistake((*path, name), f"{where} has no field {name!r:.80}.{hint(name, kinds)}")
        try:
            fields[name] = _read_value(name, value, kinds[name])
        except ValueError as expected:
            raise Mistake((*path, name), f"{where}: {name} must be {expected}.") from None
    if "tool" not in fields:
        raise Mistake(path, f"{where} names no tool.")
    return fields


def _read_value(name: str, value: Any, kind: _Kind) -> Any:
    """Return the value to keep, or raise a ValueError whose text completes "must be …"."""
    items = value if kind[0] is list and isinstance(value, list) else []
    item_kind = str | dict if name == "after" else str
    if not isinstance(value, kind[0]) or not all(isinstance(item, item_kind) for item in items):
        raise ValueError(f"{kind[1]}, not {value!r:.80}")
    if name in ("arguments", "plan_values", "output"):
        try:
            canonical(value, what=name)
        except (Invalid, RecursionError):
            raise ValueError("JSON. Put a date or a huge number in quotes") from None
    return entries_of(value) if name == "audience" else value
