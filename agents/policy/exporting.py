"""Writing a policy as a file. Importing the file anywhere and exporting gives the same bytes."""

from dataclasses import asdict, replace
from typing import Any

import tomli_w

from agents.gate.fields import Section
from agents.gate.label import FIELDS, UNLABELLED
from agents.policy.checks import taken_for, why_unusable
from agents.policy.value import AgentSettings, Policy
from agents.text import digest, exact
from agents.tomlfile.writing import table

Entries = dict[str, dict[str, Any]]  # the fields of each entry in a section, by its name


def dump_policy(policy: Policy) -> str:
    """Return the policy as TOML, with each section's entries in order of name."""
    sections = as_written(_exported(policy))
    for name, plan in (policy.plans or {}).items():
        if why_unusable(plan, policy):
            sections["plans"][name]["dormant"] = True
    audiences, tools = sections.pop("audiences"), sections["tools"]
    used = {FIELDS[name].section for fields in tools.values() for name in fields}
    limited = used & {Section.AUDIENCE, Section.LIMITS}
    if not (limited or audiences or sections["plans"] or sections["agents"]):
        # Plain labels keep the layout that teams already have in version control.
        return tomli_w.dumps({"tools": tools})
    short = {
        name: each if "address" in each else each["members"] for name, each in audiences.items()
    }
    tables = [table(("audiences",), short)] if audiences else []
    for section, entries in sections.items():
        tables += [table((section, name), fields) for name, fields in entries.items()]
    return "\n".join(tables)


def version_of(policy: Policy) -> str:
    """Return a short text that changes with the policy. Like an import, it ignores keys' order."""
    return digest(exact(as_written(_exported(policy))))[:16]


def as_written(policy: Policy) -> dict[str, Entries]:
    """Return the fields that a file has for each entry, by section."""
    sections = {
        "audiences": {name: _given(each._asdict()) for name, each in policy.audiences.items()},
        "tools": {name: label.as_fields() for name, label in policy.tools.items()},
        "plans": {
            name: _given(vars(plan) | {"dormant": None})
            for name, plan in (policy.plans or {}).items()
        },
        "agents": {name: asdict(settings) for name, settings in policy.agents.items()},
    }
    return {section: dict(sorted(entries.items())) for section, entries in sections.items()}


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in ("", None)}


def _exported(policy: Policy) -> Policy:
    """Leave out agents of which nothing is said, and add tools that an import needs.

    Those are unlabelled prerequisites whose names it would otherwise take for misspellings.
    """
    required = {each.tool for label in policy.tools.values() for each in label.requires}
    names = required | policy.tools.keys()
    alike = [name for name in required - policy.tools.keys() if taken_for(name, names - {name})]
    planned = {plan.agent for plan in (policy.plans or {}).values()}
    agents = {
        n: each for n, each in policy.agents.items() if n in planned or each != AgentSettings()
    }
    return replace(
        policy, tools={**dict.fromkeys(alike, UNLABELLED), **policy.tools}, agents=agents
    )
