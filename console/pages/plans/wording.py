"""A plan's rules in words."""

import json
from collections.abc import Mapping
from typing import Any

from agents.gate.label import Label
from agents.gate.plan import Rules
from agents.plans.using import shown


def in_words(rules: Rules, label: Label) -> list[tuple[str, str]]:
    return [(name, _words(rule)) for name, rule in shown(rules, label).items()]


def _words(rule: Mapping[str, Any]) -> str:
    spelt = {key: json.dumps(value, ensure_ascii=False) for key, value in rule.items()}
    forms = {
        "equals": "is {equals}",
        "one_of": "is one of {one_of}",
        "subset_of": "lists only {subset_of}",
        "min": "is from {min} to {max}",
        "empty": "is empty",
        "any": "is open",
    }
    return next(form for key, form in forms.items() if key in rule).format(**spelt)
