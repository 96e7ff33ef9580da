"""A plan's conditions in words."""

from agents.gate.conditions import Conditions
from agents.gate.label import Label
from agents.gate.sentences import describe
from agents.plans.using import shown


def in_words(rules: Conditions, label: Label) -> list[tuple[str, str]]:
    """Return each of a plan's arguments with its condition as a phrase. Secrets are masked."""
    return [(name, describe(rule)) for name, rule in shown(rules, label).items()]
