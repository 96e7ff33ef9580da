"""The form for a standing plan. `agents.plans.standing` does the validation."""

import json
from typing import Any

from django import forms

from agents import limits
from agents.gate.conditions import PLAN_KINDS
from console.pages.common.instants import Instant
from console.pages.tools.conditions import ConditionsField

EXAMPLE = 'to = { equals = "{{requester}}" }\nbody = { any = true }'


class PlanForm(forms.Form):
    name = forms.CharField(max_length=limits.NAME_CHARS, help_text="Shown on each call it allows.")
    tool = forms.ChoiceField()
    arguments = ConditionsField(
        PLAN_KINDS,
        help_text='Each argument of the call needs a condition. "{{name}}" stands for a value '
        "that the harness gives as it starts a run.",
        rows=5,
        placeholder=EXAMPLE,
    )
    uses = forms.IntegerField(
        label="Uses in each conversation", min_value=1, max_value=limits.PLAN_USES, initial=1
    )
    agent = forms.ChoiceField(required=False)
    expires_at = Instant(label="Expires, in UTC", help_text="Optional.", required=False)

    def clean_arguments(self) -> Any:
        try:
            json.dumps(self.cleaned_data["arguments"], allow_nan=False)
        except (TypeError, ValueError):
            raise forms.ValidationError("Put a date in quotes, and use finite numbers.") from None
        return self.cleaned_data["arguments"]
