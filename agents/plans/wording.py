"""A grant in everyday words. They repeat a call's arguments, so escape them as untrusted text."""

from agents.gate.arguments import recipient_arguments, recipients_in
from agents.gate.audience import USER
from agents.gate.conditions import Condition
from agents.gate.label import Label
from agents.gate.sentences import describe, joined
from agents.models import Plan
from agents.plans.using import shown

_LONGEST = 120  # characters of a pinned value that a sentence repeats


def of_grant(grant: Plan, label: Label) -> str:
    return ", ".join(filter(None, (of_calls(grant, label), of_arguments(grant, label))))


def of_calls(grant: Plan, label: Label) -> str:
    """Return what the grant allows, such as "mails to ana@acme.test"."""
    pinned = {name: _value(rule) for name, rule in grant.arguments.items()}
    recipients = dict.fromkeys(recipients_in(label, pinned) or ())
    names = joined(each.removeprefix(f"{USER}:") for each in recipients)
    if names and (label.executor == "smtp" or "mail" in grant.tool.lower()):
        return f"mails to {names}"
    return f"“{_spaced(grant.tool)}” actions{f' for {names}' * bool(names)}"


def of_arguments(grant: Plan, label: Label) -> str:
    """Return how those calls may vary, such as "with any subject and body"."""
    free, fixed = [], []
    recipients = recipient_arguments(label)  # `of_calls` names these
    for name, rule in shown(grant.arguments, label).items():
        if rule == {"any": True}:
            free.append(_spaced(name))
        elif name not in recipients and rule.get("equals", True) not in (None, "", []):
            phrase = describe(rule)
            long = "equals" in rule and len(phrase) > _LONGEST
            fixed.append(f"{_spaced(name)} {'stays exactly the same' if long else phrase}")
    parts = [f"with any {joined(free)}"] * bool(free) + [f"where {joined(fixed)}"] * bool(fixed)
    return ", ".join(parts)


def _value(rule: Condition) -> object:
    """Return the values that a condition lists, if it does."""
    return next((rule[test] for test in ("equals", "one_of", "subset_of") if test in rule), None)


def _spaced(name: str) -> str:
    return name.replace("_", " ")
