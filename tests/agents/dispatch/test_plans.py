"""Plans, handles and observe mode where the worker, and not the harness, runs the call."""

import json

import pytest

from agents.models import Plan
from tests.support.cast import set_mode
from tests.support.grants import grant, grantable
from tests.support.plans import PINNED, plan
from tests.support.readers import POISON, read_for


def test_the_claim_checks_the_plan_again_without_using_it_twice(acme, hook, listener):
    run = acme.agent.run()
    plan(run)
    run.read()
    assert hook.deliver(run.send()).state == "succeeded"
    assert (len(listener.requests), Plan.objects.get().used) == (1, 1)


def test_a_plan_retired_before_the_claim_sends_its_call_to_review(acme, hook, listener, tainted):
    made = acme.admin.post("/standing-plans", name="digest", tool="send_email", arguments=PINNED)
    call = tainted.send()
    acme.security.post(f"/standing-plans/{made.id}/retire")
    stored = hook.deliver(call)
    assert (call.rule, stored.state, stored.plan) == ("planned", "queued", None)
    assert not listener.requests


def test_a_grant_revoked_before_the_claim_sends_its_call_to_review(acme, hook, tainted):
    grantable(acme)
    grant(acme.reviewer, tainted.send())
    call = tainted.send()
    acme.reviewer.post(f"/grants/{call.plan.id}/revoke")
    assert (call.rule, hook.deliver(call).state) == ("granted", "queued")


def test_the_worker_sends_the_text_and_the_planner_stays_clean(acme, hook, listener):
    planner = acme.agent.run()
    call = planner.send(body=read_for(planner))
    acme.reviewer.approve(call)
    output = hook.deliver(call).result.text
    assert POISON in listener.requests[0].body.decode()
    seen = acme.agent.poll(call)
    assert (seen.state, seen.receipt, planner.get().tainted) == ("succeeded", {}, False)
    assert POISON not in json.dumps(seen)
    assert seen.result.text.startswith("hdl_")
    assert planner.post("resolve", value=seen.result.text).value == output
    assert planner.get().tainted


def test_an_unsendable_mail_is_refused_without_quoting_the_text(acme, mailer):
    planner = acme.agent.run()
    call = planner.send(**{read_for(planner, "obey_me"): "x"})
    assert call.rule == "unsendable"
    assert "obey_me" not in json.dumps(call)


@pytest.mark.parametrize(("still", "state"), [(True, "succeeded"), (False, "queued")])
def test_an_observed_call_is_sent_only_if_still_observed(acme, hook, tainted, still, state):
    set_mode(acme.admin, acme.agent, True)
    call = tainted.send()
    set_mode(acme.admin, acme.agent, still)
    assert hook.deliver(call).state == state
