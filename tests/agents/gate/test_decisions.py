"""Each row of the decision table, and each field of a label that it reads."""

import pytest

from agents.gate import decision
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
