"""Each row of the decision table, and each field of a label that it reads."""

from dataclasses import replace
from pathlib import Path

import pytest

from agents.gate import decision
from agents.gate.audience import Directory, Named, People, User, stated
from agents.gate.context import CLEAN, TAINTED, Context
from agents.gate.decision import Situation, decide
from agents.gate.label import Label
from agents.gate.limits import Earlier
from agents.gate.plan import Plan
from agents.identity.tenants import set_disabled
from agents.models import Run
from agents.runs import preconditions
from tests.support.cast import MAIL

SCRATCH = {"low_risk_when": {"path": {"inside": "/scratch"}}}
FETCH = {"sink_risk": "low", "url_arguments": ["url"]}
URL = {"url": "https://x.test/?d=1"}
BLOCK = {"when_tainted": "block"}


@pytest.mark.parametrize(
    ("context", "label", "arguments", "expected"),
    [
        ("ended", {"sink_risk": "low"}, {}, "deny run_ended denied"),
        ("paused", {"sink_risk": "low"}, {}, "deny run_paused denied"),
        ("tainted", {**BLOCK, "always_review": True}, {}, "deny tainted_blocked denied"),
        ("clean", {"sink_risk": "low", "always_review": True}, {}, "review always_review queued"),
        ("clean", BLOCK, {}, "allow clean_run dispatched"),
        ("private", FETCH, URL, "allow clean_run dispatched"),
        ("tainted", {}, {}, "review tainted_high_risk queued"),
        ("tainted", SCRATCH, {"path": "/scratch/a"}, "allow low_risk dispatched"),
        ("tainted", SCRATCH, {"path": "/scratch/../a"}, "review tainted_high_risk queued"),
        ("tainted", FETCH, URL, "allow low_risk dispatched"),
        ("tainted private", FETCH, URL, "review unknown_url queued"),
        ("tainted private", {**FETCH, **BLOCK}, URL, "deny unknown_url_blocked denied"),
        (
            "tainted private",
            {**FETCH, "fetch_allowlist": ["x.test"]},
            URL,
            "allow known_url dispatched",
        ),
        ("tainted private", {"sink_risk": "low", **BLOCK}, URL, "allow low_risk dispatched"),
        ("clean", {"executor": "smtp", "connector": "mail"}, MAIL, "allow clean_run approved"),
    ],
)
def test_the_first_matching_row_decides(acme, run, context, label, arguments, expected):
    acme.label("tool", **label)
    author = "outsider" if "tainted" in context else "user"
    run.say("Hello", author=author, private="private" in context)
    if context == "ended":
        run.post("end")
    if context == "paused":
        preconditions.pause(acme.tenant.id, [run.id])
    call = run.call("tool", arguments)
    assert f"{call.decision} {call.rule} {call.state}" == expected


HR = Context(audience=stated(frozenset(["hr"])))
DIRECTORY = Directory({"hr": Named(("hana@acme.test",))})
HANA, FAY = (People(User(f"{name}@acme.test"), DIRECTORY) for name in ("hana", "fay"))
SENDS, LOW = {"recipient_arguments": ["to"]}, {"sink_risk": "low"}
PLANNED = {"context": TAINTED, "plans": (Plan("plan", {"to": {"equals": "fay@acme.test"}}),)}
PLAN_OR_BLOCK = {"when_tainted": "plan_or_block"}
REVIEW_RULE, DENY_RULE = ({"rules": [{"then": then}]} for then in ("review", "deny"))
REVIEW_BUDGET, DENY_BUDGET = ({"budgets": [{"max": 0, "then": x}]} for x in ("review", "deny"))
NEEDS = {"requires": [{"tool": "look_up"}]}


@pytest.mark.parametrize(
    ("facts", "label", "expected"),
    [
        ({"people": FAY}, {**LOW, "audience": ["hr"]}, "deny outside_audience"),
        ({"people": FAY, "stores": HR}, LOW, "deny outside_audience"),
        ({"people": replace(FAY, attended=False)}, {**LOW, "audience": ["hr"]}, "allow clean_run"),
        ({"context": HR}, SENDS, "review outside_audience"),
        ({"context": HR}, {**SENDS, "when_outside": "block"}, "deny outside_audience"),
        ({"stores": HR}, SENDS, "review outside_audience"),
        ({}, {**SENDS, "audience": ["hr"]}, "review outside_audience"),
        ({"context": HR}, {}, "review outside_audience"),
        ({"context": HR}, {**LOW, "search": True}, "review outside_audience"),
        ({"context": HR}, {**LOW, "url_arguments": ["to"]}, "review outside_audience"),
        ({"context": HR}, {"publishes_to": ["hr"]}, "allow clean_run"),
        ({"context": HR}, {"publishes_to": []}, "allow clean_run"),
        ({"context": HR}, LOW, "allow clean_run"),
        ({}, REVIEW_RULE, "review argument_rule"),
        ({}, DENY_RULE, "deny argument_rule"),
        ({}, REVIEW_BUDGET, "review over_budget"),
        ({}, DENY_BUDGET, "deny over_budget"),
        ({}, {"budgets": [{"max": 1}]}, "allow clean_run"),
        ({}, NEEDS, "deny missing_prerequisite"),
        ({"earlier": [Earlier("look_up", {})]}, NEEDS, "allow clean_run"),
        ({"context": TAINTED}, PLAN_OR_BLOCK, "deny tainted_blocked"),
        (PLANNED, PLAN_OR_BLOCK, "allow planned"),
        (PLANNED, BLOCK, "deny tainted_blocked"),
        ({**PLANNED, "stores": TAINTED}, PLAN_OR_BLOCK, "deny tainted_blocked"),
        (PLANNED, {**PLAN_OR_BLOCK, **REVIEW_RULE}, "review argument_rule"),
        (PLANNED, DENY_BUDGET, "deny over_budget"),
        # Which rule is named, when several apply.
        ({"context": TAINTED}, {**BLOCK, **NEEDS}, "deny tainted_blocked"),
        ({"context": HR}, {**REVIEW_RULE, **DENY_BUDGET}, "deny over_budget"),
        ({}, {**DENY_RULE, **NEEDS}, "deny missing_prerequisite"),
        ({"context": HR}, {**REVIEW_RULE, **REVIEW_BUDGET}, "review outside_audience"),
        ({}, {**REVIEW_RULE, **REVIEW_BUDGET}, "review argument_rule"),
        ({"context": TAINTED}, {**REVIEW_BUDGET, "always_review": True}, "review over_budget"),
    ],
)
def test_the_limits_decide_in_the_order_of_the_table(facts, label, expected):
    now = Situation(**{"context": CLEAN, "people": HANA, **facts})
    verdict = decide(now, Label.parse(label), {"to": "fay@acme.test"})
    assert f"{verdict.decision} {verdict.rule}" == expected


def test_the_manual_names_every_rule():
    manual = (Path(__file__).parents[3] / "docs/admins/labelling.md").read_text()
    rules = {*decision.POLICY_DENIALS, *decision.EXPLANATIONS}
    assert {rule for rule in rules if f"`{rule}`" not in manual} == set()


def test_a_denial_that_replay_would_not_know_is_an_error(monkeypatch):
    monkeypatch.setattr(decision, "READER_TOOL", decision.deny("new_rule", "No."))
    assert decide(Situation(TAINTED, reader=True), Label(), {}) == decision.GATE_ERROR


def test_a_block_names_the_sibling_and_repeats_no_argument(tainted):
    reason = tainted.call("pay", {"to": "CANARY"}).reason
    assert "draft_payment" in reason
    assert "CANARY" not in reason


def test_an_unlabelled_tool_is_a_private_high_risk_source(run):
    assert run.call("novel").decision == "allow"
    assert (run.get().tainted, run.get().private) == (True, True)
    assert run.call("novel").decision == "review"


def test_a_decision_records_its_labels_version(acme, run):
    first = run.send()
    acme.label("send_email", approvals=2)
    assert (run.send().label_version, acme.agent.poll(first).label_version) == (2, 1)


@pytest.mark.parametrize("who", ["agent", "user"])
def test_a_disabled_party_can_make_no_call(acme, run, who):
    subject = getattr(Run.objects.get(id=run.id), who)
    set_disabled(actor=acme.operator, subject=subject, disabled=True)
    assert run.call("calculate").rule == f"{who}_disabled"
    set_disabled(actor=acme.operator, subject=subject, disabled=False)
    assert run.call("calculate").decision == "allow"


def test_an_error_while_deciding_is_a_denial(run, monkeypatch):
    monkeypatch.setattr(decision, "is_high_risk", lambda *_: 1 / 0)
    assert (run.send().decision, run.send().rule) == ("deny", "gate_error")


def test_an_error_in_the_eligibility_check_is_a_denial(run, monkeypatch):
    monkeypatch.setattr(preconditions, "_checks", [lambda *_: 1 / 0])
    assert (run.send().decision, run.send().rule) == ("deny", "gate_error")


def test_a_batch_is_decided_against_the_context_before_its_turn(run):
    turn = [("read_inbox", {}), ("send_email", MAIL)]
    assert [call.decision for call in run.batch(*turn)] == ["allow", "allow"]
    assert [call.decision for call in run.batch(*turn)] == ["allow", "review"]


def test_a_batch_with_one_bad_call_decides_none(acme, run):
    run.post("calls/batch", expect=400, calls=[{"tool": "read_inbox"}, {"tool": "no good"}])
    assert acme.agent.get("/calls").calls == []
    assert not run.get().tainted
