"""A plan's rules in words."""

from agents.gate.label import Label
from agents.gate.plan import Rules
from agents.plans.using import shown
from console.pages.tools.conditions import describe


def in_words(rules: Rules, label: Label) -> list[tuple[str, str]]:
    """Return each argument's name with its condition as a phrase. Secrets are masked."""
    return [(name, describe(rule)) for name, rule in shown(rules, label).items()]
