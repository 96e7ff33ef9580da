"""The form for a standing plan. `agents.plans.standing` does the validation."""

from functools import partial

from django import forms

from agents import limits
from agents.gate.plan import check_rules
from console.pages.common.instants import Instant
from console.pages.tools.condition_rows import ConditionsField

# Choosing a tool fetches the names of its arguments, for the conditions to offer.
_SUGGESTING = {"hx-get": "./", "hx-select": "#known-arguments", "hx-target": "#known-arguments"}


class PlanForm(forms.Form):
    name = forms.CharField(max_length=limits.NAME_CHARS, help_text="Shown on each call it allows.")
    tool = forms.ChoiceField(widget=forms.Select({**_SUGGESTING, "hx-swap": "outerHTML"}))
    arguments = ConditionsField(
        partial(check_rules, blanks=True), help_text="Each argument of the call needs a condition."
    )
    uses = forms.IntegerField(
        label="Uses in each conversation", min_value=1, max_value=limits.PLAN_USES, initial=1
    )
    agent = forms.ChoiceField(required=False)
    expires_at = Instant(label="Expires, in UTC", help_text="Optional.", required=False)
