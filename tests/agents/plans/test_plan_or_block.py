import pytest

from tests.support.cast import set_mode
from tests.support.plans import plan, ticket

REFUND = {"amount": {"above": 0, "max": 500}}
REPLY = {
    "to": {"within_audience": True},
    "subject": {"any": True},
    "body": {"any": True, "links_to": ["acme.test"]},
}


@pytest.fixture
def standing(acme):
    large = {"when": {"amount": {"above": 200}}, "then": "review"}
    acme.label("refund", source=False, when_tainted="plan_or_block", rules=[large])
    return acme.admin.post("/standing-plans", name="refund", tool="refund", arguments=REFUND)


def refund(run, amount):
    return run.call("refund", {"amount": amount})


def test_what_fits_a_plan_runs_and_the_rest_is_denied(acme, standing):
    run = ticket(acme.agent)
    assert run.tools()["refund"] == "direct"
    too_much, fitting, again = (refund(run, amount) for amount in (501, 20, 20))
    assert [too_much.rule, fitting.rule, again.rule] == [
        *("tainted_blocked", "planned", "tainted_blocked")
    ]
    assert "`amount` is at most 500 and is above 0" in too_much.reason
    assert "refund" not in run.tools()


def test_a_declared_plan_lifts_the_block_on_an_unknown_url(acme, run):
    acme.label("web_fetch", when_tainted="plan_or_block")
    plan(run, {"url": {"equals": "https://a.test/"}}, tool="web_fetch")
    run.read()
    rules = [run.call("web_fetch", {"url": f"https://{host}.test/"}).rule for host in "ba"]
    assert rules == ["unknown_url_blocked", "planned"]


def test_a_call_that_a_limit_sends_to_review_spends_its_plan_and_can_run(acme, standing):
    call = refund(run := ticket(acme.agent), 300)
    assert (call.decision, call.rule) == ("review", "argument_rule")
    assert refund(run, 20).rule == "tainted_blocked"
    acme.reviewer.approve(call)
    assert acme.agent.claim(call).arguments == {"amount": 300}


def test_an_approved_call_is_denied_once_its_plan_is_retired(acme, standing):
    call = refund(ticket(acme.agent), 300)
    acme.reviewer.approve(call)
    acme.admin.post(f"/standing-plans/{standing.id}/retire")
    acme.agent.claim(call, expect=409)
    assert acme.agent.poll(call).rule == "tainted_blocked"


def test_a_call_that_is_requested_again_keeps_its_plan(acme, standing):
    call = refund(ticket(acme.agent), 300)
    acme.agent.act("cancel", call)
    again = acme.agent.act("rerequest", call)
    acme.reviewer.approve(again)
    assert acme.agent.claim(again).arguments == {"amount": 300}


def test_a_full_queue_costs_no_use(acme, standing, monkeypatch):
    monkeypatch.setattr("agents.limits.QUEUED_CALLS_PER_RUN", 0)
    run = ticket(acme.agent)
    assert [refund(run, amount).rule for amount in (300, 20)] == ["queue_full", "planned"]


def test_observe_mode_notes_what_the_plans_would_have_decided(acme, standing):
    set_mode(acme.admin, acme.agent, True)
    run = ticket(acme.agent)
    assert [refund(run, n).observed.rule for n in (501, 20)] == ["tainted_blocked", "planned"]


@pytest.mark.parametrize("declared", [True, False])
def test_a_plan_can_allow_mail_to_the_audience_of_what_was_read(acme, declared):
    opened = ["subject", "body"]
    acme.label("send_email", recipient_arguments=["to"], open_arguments=opened)
    acme.label("send_email", when_tainted="plan_or_block")
    acme.label("read_inbox", audience=["user", "bo@acme.test", "*@acme.test"])
    run = acme.agent.run()
    if declared:
        plan(run, REPLY)
    else:
        acme.admin.post("/standing-plans", name="reply", tool="send_email", arguments=REPLY)
    run.read()
    assert "`to`" in run.send(to="cy@acme.test").reason
    assert "`body`" in run.send(to="bo@acme.test", body="Log in at evil.test").reason
    assert run.send(to="Bo <bo@acme.test>", body="See acme.test/help.").rule == "planned"
