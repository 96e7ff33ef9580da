"""Reading a policy file: `[audiences]`, `[tools]`, `[plans]` and `[agents]`, in TOML.

This checks each entry by itself. What entries say of each other is checked in `checks.py`.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from agents import instants, limits, tomlfile
from agents.errors import FieldError, Invalid, Problem, TooLarge
from agents.gate import audience
from agents.gate.audience import Named
from agents.gate.fields import (
    A_NAME,
    NAME,
    NAME_RULE,
    AudienceList,
    Choice,
    Flag,
    Number,
    Part,
    read_table,
)
from agents.gate.label import Label
from agents.gate.plan import check_rules
from agents.identity.tenants import checked_name
from agents.models import Agent
from agents.policy.value import AgentSettings, Policy, StandingTerms
from agents.spelling import hint
from agents.tomlfile import Mistake, lower_keys
from agents.tomlfile.lines import Lines

NOUNS = {"audiences": "audience", "tools": "tool", "plans": "plan", "agents": "agent"}
_MOST = {
    "audiences": limits.AUDIENCES,
    "tools": limits.TOOLS_PER_TENANT,
    "plans": limits.STANDING_PLANS,
    "agents": limits.AGENTS_PER_FILE,
}
_SECTIONS = "Its sections are [audiences], [tools.NAME], [plans.NAME] and [agents.NAME]."


@dataclass(frozen=True)
class PolicyFile:
    policy: Policy
    text: str

    @property
    def lines(self) -> Lines:
        return Lines(self.text)


def read_policy(data: bytes) -> PolicyFile:
    """Read a policy file, and keep its text so that later checks can name lines too."""
    return PolicyFile(parse_policy(data), tomlfile.text_of(data, "policy file"))


def parse_policy(data: bytes) -> Policy:
    """Return a file's policy. An error names the entry, the field and the line."""
    with tomlfile.reading(data, "policy file") as document:
        sections = lower_keys(document, (), "The policy file")
        if not sections:
            raise Invalid(f"The policy file is empty. {_SECTIONS}")
        for name in sections:
            if name not in NOUNS:
                advice = hint(name, NOUNS, cutoff=0.6) or f" {_SECTIONS}"
                raise Mistake((name,), f"{name!r:.80} has no place in a policy file.{advice}")
        return Policy(
            _entries(sections, "audiences", _audience),
            _entries(sections, "tools", _label),
            _entries(sections, "plans", _plan) if "plans" in sections else None,
            _entries(sections, "agents", _agent),
        )


def mistake(
    section: str,
    name: str,
    field: str,
    problem: str,
    item: str | int | None = None,
    *,
    code: str = "",
) -> Mistake:
    """Return the error for one entry, or for its `field`, which may be a dotted path."""
    noun = NOUNS[section]
    where = f"{noun.capitalize()} {_quoted(name)}" + (f", field {_quoted(field)}" if field else "")
    place = {noun: name, "field": field}
    path = (section, name, *filter(None, field.split(".")), *([] if item is None else [item]))
    return Mistake(path, f"{where}: {problem}", code=code, **place)


def _quoted(name: str) -> str:
    return name if NAME.fullmatch(name) else f"{name!r:.80}"


def _entries(
    sections: Mapping[str, Any], section: str, read: Callable[[str, dict[str, Any]], Any]
) -> dict[str, Any]:
    noun, given = NOUNS[section], sections.get(section, {})
    shape = f"Each {noun} is a table headed [{section}.NAME]."
    if not isinstance(given, dict):
        raise Mistake((section,), f"{section} is not a table. {shape}")
    if len(given) > _MOST[section]:
        raise TooLarge(f"A policy file holds at most {_MOST[section]} {section}.")
    if section == "audiences":  # their names have no case, and a bare list is the members
        given = lower_keys(given, (section,), "[audiences]")
        given = {
            n: each if isinstance(each, dict) else {"members": each} for n, each in given.items()
        }
    entries = {}
    for name, fields in given.items():
        if not isinstance(fields, dict):
            raise Mistake((section, name), f"{section}.{_quoted(name)} is not a table. {shape}")
        lowered = lower_keys(fields, (section, name), f"{noun.capitalize()} {_quoted(name)}")
        try:
            entries[name] = read(name, lowered)
        except FieldError as error:
            problem = error.problem
            if problem == "no such field." and isinstance(lowered.get(error.field), dict):
                problem += f' A name with a dot needs quotes: [{section}."{name}.{error.field}"].'
            raise mistake(
                section, name, error.field.rstrip("."), problem, error.item, code=error.code
            ) from None
    return entries


def _audience(name: str, given: dict[str, Any]) -> Named:
    values = read_table(_AUDIENCE, given)
    _require(values, "members")
    return Named(**values)


def _label(name: str, given: dict[str, Any]) -> Label:
    if not NAME.fullmatch(name):
        raise FieldError("", f"a tool's name is {NAME_RULE}")
    return Label.parse(given)


def _plan(name: str, given: dict[str, Any]) -> StandingTerms:
    _check_name(name)
    values = read_table(_PLAN, given)
    _require(values, "tool", "arguments")
    return StandingTerms(**values)


def _agent(name: str, given: dict[str, Any]) -> AgentSettings:
    _check_name(name)
    return AgentSettings(**read_table(_AGENT, given))


def _require(values: Mapping[str, Any], *names: str) -> None:
    for name in names:
        if values.get(name, "") == "":
            raise FieldError(name, "is missing.")


def _check_name(name: str) -> None:
    try:
        _Name().read(name)
    except ValueError as error:
        raise FieldError("", f"must have {error}.") from None


class _Name:
    def read(self, value: Any) -> str:
        with suppress(Invalid):
            if isinstance(value, str) and checked_name(value) == value:
                return value
        raise ValueError(f"a name of 1 to {limits.NAME_CHARS} printable characters")


class _Address:
    def read(self, value: Any) -> str:
        if not isinstance(value, str) or (value and not audience.is_mailbox(value.strip())):
            raise ValueError("one address, such as people@example.com")
        return value.strip().lower()


class _Instant:
    def read(self, value: Any) -> datetime:
        try:
            return instants.start(value.isoformat() if isinstance(value, date) else str(value))
        except ValueError:
            raise ValueError("a date or a time, such as 2027-03-02T09:15:00Z") from None


class _PlanArguments:
    def read(self, value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValueError('a table like { to = { equals = "{{requester}}" } }')
        rules = {name: _as_json(name, rule) for name, rule in value.items()}
        try:
            check_rules(rules, blanks=True)
        except Problem as problem:
            field = str(problem.extra.get("field", ""))
            raise FieldError(field, problem.detail.removeprefix(f"{field}: ")) from None
        return rules


def _as_json(argument: str, value: Any) -> Any:
    """Return a TOML value as JSON. TOML has no null, so `nan` stands for it."""
    if isinstance(value, dict):
        return {key: _as_json(argument, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(argument, item) for item in value]
    if not isinstance(value, str | int | float):
        raise FieldError(argument, "put a date or a time in quotes.")
    return None if isinstance(value, float) and math.isnan(value) else value


def _table(**readers: Any) -> dict[str, Part]:
    return {name: Part(reader, "", "", "") for name, reader in readers.items()}


_AUDIENCE = _table(members=AudienceList(), address=_Address())
_PLAN = _table(
    tool=A_NAME,
    arguments=_PlanArguments(),
    uses=Number(limits.PLAN_USES),
    agent=_Name(),
    expires_at=_Instant(),
    dormant=Flag(),
)
_AGENT = _table(
    observe_mode=Flag(), writers=Choice(**dict(Agent.Writers.choices)), unattended=Flag()
)
