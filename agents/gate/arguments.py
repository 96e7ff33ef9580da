"""Finding the arguments that a label names, and what they say about a call's risk."""

from collections.abc import Mapping
from typing import Any

from agents.gate.conditions import NO_SCOPE, Scope, all_hold, blanks_in
from agents.gate.label import Label
from agents.gate.paths import values_at


def urls_in(label: Label, arguments: Mapping[str, Any]) -> list[Any]:
    return [url for name in label.url_arguments for url in values_at(arguments, name)]


def secret_names(label: Label) -> set[str]:
    """Return each top-level name that is a secret argument or may contain one."""
    return {part for name in label.secret_arguments for part in (name, name.split(".")[0])}


def is_high_risk(label: Label, arguments: Mapping[str, Any], scope: Scope = NO_SCOPE) -> bool:
    if label.sink_risk == "low":
        return False
    return not (label.low_risk_when and all_hold(label.low_risk_when, arguments, scope))


def needs_values(label: Label) -> bool:
    """Return whether the label has a blank for one of the conversation's `plan_values`."""
    tables = (
        label.low_risk_when,
        *(rule.when for rule in label.rules),
        *(needed.result for needed in label.requires),
    )
    return any(blanks_in(each) for each in tables if each)
