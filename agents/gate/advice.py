"""What a refusal tells the model: why, and what would work instead.

Every word comes from the policy. None repeats an argument, an output or a member of an audience.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from agents.gate.conditions import Scope
from agents.gate.label import Label
from agents.gate.limits import Budget, Prerequisite, Rule
from agents.gate.plan import Plan


def sibling(label: Label) -> str:
    return f" Use {label.sibling} instead." if label.sibling else ""


def on_plans(plans: Sequence[Plan], label: Label, scope: Scope) -> str:
    """Complete "This run has read untrusted text, so …" for a call that fits no plan."""
    return "this tool runs only calls that fit a plan"


def on_audience(label: Label, argument: str) -> str:
    who = f"Someone in `{argument}`" if argument else "Someone whom this tool tells"
    return f"{who} may not learn all that this run has read.{sibling(label)}"


def on_rule(rule: Rule) -> str:
    return f"A rule on {', '.join(f'`{name}`' for name in rule.when) or 'this tool'} applies."


def on_budget(budget: Budget, arguments: Mapping[str, Any]) -> str:
    return "The call would exceed a budget."


def on_prerequisite(needed: Prerequisite, *, called: bool) -> str:
    return f"Call {needed.tool} first."
