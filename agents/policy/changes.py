"""The differences between two policies, in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agents.gate import fields, sentences
from agents.gate.label import UNLABELLED
from agents.policy.exporting import as_written
from agents.policy.file import NOUNS
from agents.policy.value import AgentSettings, Policy, StandingTerms
from agents.text import exact
from agents.tomlfile.writing import inline

_LISTED = 20
_LABEL_DEFAULTS = {name: fields.as_written(value) for name, value in vars(UNLABELLED).items()}


@dataclass(frozen=True)
class Change:
    section: str
    name: str
    action: Literal["added", "changed", "retired"]
    effects: list[str]  # what no longer holds, and what holds now, in plain sentences
    details: dict[str, str]  # for a changed entry, a line for each field that differs

    @property
    def summary(self) -> str:
        verb = {"added": "Adds", "changed": "Changes", "retired": "Retires"}[self.action]
        noun = "label of" if self.section == "tools" else NOUNS[self.section]
        anew = (self.section, self.action) == ("plans", "changed")
        return f"{verb} the {noun} {self.name}{', whose uses start again' if anew else ''}."


def between(before: Policy, after: Policy) -> list[Change]:
    """Return a change for each entry that differs, in the order of an export."""
    changes, earlier = [], as_written(before)
    for section, now in as_written(after).items():
        was, defaults = earlier[section], _LABEL_DEFAULTS if section == "tools" else {}
        for name in sorted({*was, *now}):
            old, new = was.get(name), now.get(name)
            if exact(old) == exact(new):
                continue
            effects = _effects(_said(before, section, name), _said(after, section, name))
            if old is None:
                changes.append(Change(section, name, "added", effects, {}))
            elif new is None:
                changes.append(Change(section, name, "retired", effects, {}))
            else:
                details = _differences(defaults | old, defaults | new)
                changes.append(Change(section, name, "changed", effects, details))
    return changes


def _effects(before: list[str], after: list[str]) -> list[str]:
    if not before:
        return after
    return [
        *(f"No longer: {each}" for each in before if each not in after),
        *(f"Now: {each}" for each in after if each not in before),
    ]


def _said(policy: Policy, section: str, name: str) -> list[str]:
    """Return what the policy says of one entry. Of an unlabelled tool, that is the default."""
    if section == "tools":
        return sentences.of_label(policy.tools.get(name, UNLABELLED))
    if not (entry := (getattr(policy, section) or {}).get(name)):
        return []
    if section == "plans":
        return [_of_plan(entry)]
    if section == "agents":
        return _of_agent(entry)
    members, address = entry
    mailing = [f"To send to {address} is to send to them."] if address else []
    return [f"It consists of {sentences.of_audience(members)}.", *mailing]


def _of_plan(plan: StandingTerms) -> str:
    who = f"The agent {plan.agent}" if plan.agent else "Any agent"
    times = "once" if plan.uses == 1 else f"{plan.uses} times"
    until = f" until {plan.expires_at:%Y-%m-%d %H:%M} UTC" if plan.expires_at else ""
    when = sentences.of_conditions(plan.arguments) or "it gives no argument"
    often = f"{times} in each conversation{until}"
    return f"{who} may call {plan.tool} without review, {often}, if {when}."


def _of_agent(agent: AgentSettings) -> list[str]:
    return [
        "The gate only observes it, and stops none of its calls."
        if agent.observe_mode
        else "The gate's decisions are enforced.",
        "Outsiders write to it, so every message taints its run."
        if agent.writers == "outsiders"
        else "Only its own user writes to it.",
        "It is unattended, so it may read what its user may not learn."
        if agent.unattended
        else "It may read only what its user may learn.",
    ]


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    return {
        field: f"{field}: {_difference(old.get(field), new.get(field))}"
        for field in {**old, **new}
        if exact(old.get(field)) != exact(new.get(field))
    }


def _difference(old: Any, new: Any) -> str:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        old, new = ([{key: each[key]} for key in each] for each in (old, new))
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return "; ".join(_items_changed(old, new)) or "the same items, in another order"
    return " → ".join("not set" if each is None else inline(each) for each in (old, new))


def _items_changed(old: Sequence[Any], new: Sequence[Any]) -> Iterator[str]:
    for verb, items, others in (("adds", new, old), ("removes", old, new)):
        known = set(map(exact, others))
        if found := [item for item in items if exact(item) not in known]:
            more = f" and {len(found) - _LISTED:,} more" if len(found) > _LISTED else ""
            yield f"{verb} {', '.join(map(inline, found[:_LISTED]))}{more}"
