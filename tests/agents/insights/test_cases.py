"""Cases that test each part of a policy."""

import pytest

from agents.errors import Invalid
from agents.insights.replay.cases import Case, Step, failure, parse_cases, verdict
from agents.policy.file import parse_policy
from tests.agents.insights.office import POLICY

HANA = 'user = "hana"\naddresses = ["Hana@acme.test"]\n'
TICKET = 'agent = "desk"\ntainted = true\nplan_values = { order = "a1" }\n'
REFUND = 'tool = "refund"\narguments = { order = "a1", amount = 15 }\n'
EARLIER_REFUND = '{ tool = "refund", arguments = { order = "a1", amount = 20 } }'


def looked_up(output="{ total = 100 }", more="", then=""):
    step = f'tool = "look_up", arguments = {{ order = "a1" }}, output = {output}{more}'
    return f"after = [{{ {step} }}, {then}]\n"


def send(to):
    return f'tool = "send"\narguments = {{ to = "{to}" }}\n'


def outcome(text, expect="deny", rule=""):
    (case,) = parse_cases(f'[[cases]]\nexpect = "{expect}"\nrule = "{rule}"\n{text}'.encode())
    return failure(case, parse_policy(POLICY.encode()))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HANA + 'after = ["hr_file"]\n' + send("people@acme.test"), "allow clean_run"),
        (HANA + 'after = ["hr_file"]\n' + send("fay@acme.test"), "review outside_audience"),
        ('user = "fay@acme.test"\ntool = "hr_file"', "deny outside_audience"),
        ('agent = "nightly"\ntool = "hr_file"', "allow clean_run"),
        (HANA + 'audience = ["user"]\n' + send("omar@acme.test"), "review outside_audience"),
        (HANA + TICKET + "private = true\n" + send("hana@acme.test"), "allow planned"),
        (HANA + TICKET + "private = true\n" + send("omar@acme.test"), "review tainted_high_risk"),
        (
            TICKET + looked_up(more=', audience = ["user", "kim@a.test"]') + send("kim@a.test"),
            "allow planned",
        ),
        (REFUND, "deny missing_prerequisite"),
        (looked_up() + REFUND, "allow clean_run"),
        (looked_up("'{\"total\": 15}'") + REFUND, "allow clean_run"),
        (looked_up("{ total = 14 }") + REFUND, "deny missing_prerequisite"),
        (looked_up("'A total of 100'") + REFUND, "deny missing_prerequisite"),
        (looked_up(more=', audience = ["kim@a.test"]') + REFUND, "deny missing_prerequisite"),
        (looked_up() + REFUND.replace("15", "21"), "review argument_rule"),
        (looked_up(then=f"{EARLIER_REFUND}, " * 2) + REFUND, "review over_budget"),
        (TICKET + looked_up() + REFUND, "allow planned"),
        (TICKET + looked_up(then=f"{EARLIER_REFUND}, " * 2) + REFUND, "deny tainted_blocked"),
        (TICKET.replace("a1", "b2") + looked_up() + REFUND, "deny tainted_blocked"),
        (TICKET.replace("desk", "nightly") + looked_up() + REFUND, "deny tainted_blocked"),
    ],
)
def test_a_case_reaches_each_part_of_the_policy(text, expected):
    assert outcome(text, *expected.split()) == ""


def test_a_misspelt_audience_fails_though_the_gate_would_stop_the_call():
    assert outcome('audience = ["staf"]\n' + send("fay@acme.test"), "review") == (
        "there is no audience named staf. Did you mean staff?"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'after = [{ tool = "a", outptu = 1 }]',
            "step 1 has no field 'outptu'. Did you mean output?",
        ),
        ('after = ["a", { output = 1 }]', "Case 1, step 2 names no tool"),
        ('after = [{ tool = "a", output = 2026-01-31 }]', "output must be JSON"),
        ('audience = ["a b"]', "'a b' is none of those"),
        ('addresses = ["hana"]', "addresses must be mail addresses"),
        ("plan_values = 1", "plan_values must be a table"),
        (f"after = {['a'] * 201}", "at most 200 steps"),
    ],
)
def test_a_mistake_names_its_cause_and_line(text, cause):
    with pytest.raises(Invalid) as refusal:
        outcome(f'{text}\ntool = "a"')
    assert cause in refusal.value.detail
    assert "line 4" in refusal.value.detail


def test_one_call_can_be_tried_without_a_file():
    case = Case("forum", user="hana@acme.test", after=[Step("hr_file")])
    got = verdict(case, parse_policy(POLICY.encode()))
    assert (got.decision, got.rule) == ("deny", "outside_audience")
