"""Trying a call against the policy in force. Nothing runs, and nothing is saved."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse

from agents import limits
from agents.errors import NotFound
from agents.gate.decision import EXPLANATIONS, LIMITS, TAINTED_HIGH_RISK, decide, review_reasons
from agents.gate.fields import NAME
from agents.insights.replay import cases
from agents.policy import stored
from agents.policy.value import Policy
from agents.tools import registry
from console.pages.common import drafts
from console.pages.common.base import FORM, PageRequest, ProblemShown, page, show
from console.pages.common.rows import RowForm, RowsField
from console.pages.common.stale import Items
from console.pages.tools.advice import Adviser, arguments
from console.pages.tools.controls import ValueField
from console.pages.tools.entries import Entries
from console.pages.tools.faults import Reading, faults


class _NamedValue(RowForm):
    name = forms.CharField(widget=forms.TextInput({"list": "known-arguments"}))
    value = ValueField(required=False)


class _Values(RowsField):
    """A table of JSON values. A name with no value is left out."""

    def __init__(self, **options: Any) -> None:
        super().__init__(_NamedValue, "value", most=limits.EDIT_FIELDS, **options)

    def rows_of(self, stored: Iterable[str]) -> Iterator[Mapping[str, Any]]:
        return ({"name": name, "value": ""} for name in stored)

    def value_of(self, rows: list[forms.Form]) -> dict[str, Any]:
        given = (row.cleaned_data for row in rows if row["value"].data)
        return {each["name"]: each["value"] for each in given}


class _Step(RowForm):
    tool = forms.CharField(widget=forms.TextInput({"list": "known-tools"}))
    output = forms.CharField(required=False, help_text='Text, or JSON: {"total": 80}')
    audience = Entries(
        label="Output's audience", required=False, help_text="If the result has one."
    )
    arguments = _Values(label="Its arguments")

    def clean_audience(self) -> list[str] | None:
        return self.cleaned_data["audience"] or None


class TrialForm(forms.Form):
    prefix = "try"

    arguments = _Values()
    tainted = forms.BooleanField(label="The run has read untrusted text", required=False)
    private = forms.BooleanField(label="It has a private message", required=False)
    user = forms.CharField(required=False, help_text="As the harness names them.")
    addresses = Items(label="The user's addresses", required=False)
    agent = forms.CharField(
        required=False,
        help_text="Optional. For its own plans and settings.",
        widget=forms.TextInput({"list": "known-agents"}),
    )
    after = RowsField(_Step, "call", most=limits.CASE_STEPS, label="Calls that succeeded before")
    plan_values = _Values(label="Values from the harness", help_text="They fill the blanks.")

    def case(self, tool: str) -> cases.Case:
        given = self.cleaned_data
        steps = [{k: v for k, v in step.items() if v is not None} for step in given["after"]]
        return cases.read_case({**given, "tool": tool, "after": steps})


def blank_form(names: Iterable[str]) -> TrialForm:
    """Return the form with a row for each of these arguments."""
    return TrialForm(initial={"arguments": tuple(names)[: limits.EDIT_FIELDS]})


@page(methods=FORM)
def trial(request: PageRequest, name: str) -> HttpResponse:
    """Answer the box on a tool's page. Without scripts, the box comes back as a page of its own."""
    if not NAME.fullmatch(name):
        raise NotFound("No tool can have this name.")
    tool, sent = registry.tool_named(request.tenant.id, name), drafts.sent(request)
    form = TrialForm(sent) if sent else blank_form(each.name for each in arguments(tool))
    context: dict[str, Any] = {"tool": tool, "trial": form}
    if form.is_valid():
        with ProblemShown(request):
            context |= _outcome(form.case(name), stored.current(request.tenant.id))
    if not request.htmx:
        context["known"] = Adviser(request.actor).known(tool)
        return show(request, "tools/trial.html", context)
    response = show(request, "tools/_trial.html", context)
    response.status_code = 200  # or htmx would not show what is wrong
    return response


def _outcome(case: cases.Case, policy: Policy) -> dict[str, Any]:
    now, label = cases.situation(case, policy), policy.label(case.tool)
    verdict = decide(now, label, case.arguments)
    reasons = review_reasons(now, label, case.arguments) if verdict.decision == "review" else []
    broken = faults(now, case.tool, label, case.arguments, _read(case, policy))
    rules = dict.fromkeys(each.rule for each in reasons if each.rule not in LIMITS)
    if verdict.plan:  # which answers for the taint, so only a limit can hold the call
        rules.pop(TAINTED_HIGH_RISK.rule, None)
    agent = policy.agents.get(case.agent)
    return {
        "verdict": verdict,
        "plan": (verdict.plan or "").rpartition("/")[0],  # its id ends with the conversation
        "approver": reasons and cases.approver(case, policy, now),
        "faults": broken,
        "why": [EXPLANATIONS[rule] for rule in rules],
        "run": now.context,
        "observed": agent and agent.observe_mode,
        "unlabelled": sorted({step.tool for step in case.after} - policy.tools.keys()),
        "unknown_agent": not agent and case.agent,
    }


def _read(case: cases.Case, policy: Policy) -> Iterator[Reading]:
    """Yield the audience that the run has after each of its earlier calls."""
    for count, step in enumerate(case.after, 1):
        so_far = cases.situation(replace(case, after=case.after[:count]), policy)
        yield Reading(f"what {step.tool} returned", so_far.context.audience)
