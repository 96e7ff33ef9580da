"""Conditions in the console: how they are worded, and the form field that takes them."""

import json
import tomllib
from collections.abc import Iterable
from typing import Any, NamedTuple

from django import forms

from agents.gate.conditions import Condition
from agents.gate.label import Label
from agents.gate.plan import Rules
from agents.plans.using import shown
from console.pages.common.stale import Items
from console.pages.tools.wording import toml_lines


class Wording(NamedTuple):
    phrase: str  # follows the argument's name
    example: str


WORDING = {
    "equals": Wording("is {equals}", 'equals = "EUR"'),
    "one_of": Wording("is one of {one_of}", 'one_of = ["GET", "HEAD"]'),
    "subset_of": Wording("lists only {subset_of}", 'subset_of = ["kim", "lee"]'),
    "range": Wording("is from {min} to {max}", "min = 1, max = 50"),
    "inside": Wording("is inside {inside}", 'inside = "/scratch"'),
    "empty": Wording("is empty", "empty = true"),
    "any": Wording("is open", "any = true"),
}


def in_words(rules: Rules, label: Label) -> list[tuple[str, str]]:
    """Return each of a plan's arguments with its condition as a phrase. Secrets are masked."""
    return [(name, describe(rule)) for name, rule in shown(rules, label).items()]


def describe(condition: Condition) -> str:
    """Return a phrase such as "is from 1 to 50"."""
    operands = {key: json.dumps(value, ensure_ascii=False) for key, value in condition.items()}
    kind = "range" if "min" in condition else next(iter(condition))
    return WORDING[kind].phrase.format(**operands)


class ConditionsField(Items):
    """Conditions typed as TOML, one a line. TOML tells the number 1 from the text "1"."""

    separator = "\n"

    def __init__(
        self, kinds: Iterable[str], *, help_text: str, label: str | None = None, **attrs: Any
    ) -> None:
        examples = "; ".join(WORDING[kind].example for kind in kinds)
        super().__init__(
            label=label,
            help_text=f"{help_text} Write one a line, as argument = {{ … }}. Examples: {examples}.",
            required=False,
            widget=forms.Textarea({"rows": 2, "class": "mono", "spellcheck": "false", **attrs}),
        )

    def split(self, text: str) -> list[str]:
        return [line.strip() for line in text.splitlines()]

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(toml_lines(value)) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> dict[str, Any]:
        try:
            return tomllib.loads(value or "")
        except ValueError as error:
            raise forms.ValidationError(f"This is not valid TOML: {error}.") from None
        except RecursionError:
            raise forms.ValidationError("This is nested too deeply.") from None
