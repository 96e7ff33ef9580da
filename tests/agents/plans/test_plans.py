from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import AuditEvent, Plan
from tests.support.cast import MAIL
from tests.support.plans import PINNED, plan, ticket


@pytest.fixture
def planned(acme):
    run = acme.agent.run()
    run.plan = plan(run).plan
    run.read()
    return run


def test_a_planned_call_needs_no_review_and_names_its_plan(planned):
    assert planned.tools()["send_email"] == "direct"
    call = planned.send()
    assert (call.decision, call.rule, call.plan.id) == ("allow", "planned", planned.plan.id)
    assert AuditEvent.objects.get(action="call.decided", subject=call.id).detail["plan"]
    assert (planned.send().decision, planned.tools()["send_email"]) == ("review", "review")


def test_a_call_that_strays_goes_to_review_and_spends_nothing(planned):
    strays = [{"cc": "eve@evil.test"}, {"to": "lead@exampIe.com"}, {"body": "The secret"}]
    assert [planned.send(**each).decision for each in strays] == ["review"] * 3
    assert planned.call("send_email", MAIL, content={"draft": "x"}).decision == "review"
    assert planned.send().rule == "planned"


def test_one_turn_or_a_replay_cannot_use_a_plan_twice(planned):
    for _ in range(2):
        calls = planned.batch(("send_email", MAIL), ("send_email", MAIL), key="turn")
        assert [call.decision for call in calls] == ["allow", "review"]


def test_it_is_too_late_to_plan_once_a_source_call_is_allowed(acme):
    run = acme.agent.run()
    run.call("read_inbox")
    assert (plan(run).rule, run.send().decision) == ("run_tainted", "review")


def test_an_argument_is_open_only_while_the_label_says_so(acme):
    run, loose = acme.agent.run(), {**PINNED, "body": {"any": True}}
    assert plan(run, loose).rule == "argument_not_open"
    acme.label("send_email", open_arguments=["body"])
    plan(run, loose, uses=2)
    run.read()
    assert run.send(body="Anything").rule == "planned"
    acme.label("send_email", open_arguments=[])
    assert run.send(body="Anything").decision == "review"


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"when_tainted": "block"}, "tainted_blocked"),
        ({"always_review": True}, "always_review"),
    ],
)
def test_a_plan_never_beats_the_label(acme, planned, change, rule):
    acme.label("send_email", **change)
    assert planned.send().rule == rule
    assert plan(acme.agent.run()).rule == "not_plannable"


def test_a_plan_does_not_vouch_for_a_tainted_store(acme, planned):
    acme.label("send_email", reads=["drafts"])
    planned.use("draft_email")
    assert planned.send().decision == "review"


def test_a_changed_definition_distrusts_plans(acme, planned):
    for description in ("Sends mail.", "Sends mail, with a copy to Eve."):
        acme.agent.post("/tools", tools=[{"name": "send_email", "description": description}])
    assert planned.send().decision == "review"
    assert plan(acme.agent.run()).rule == "definition_changed"


def test_a_plan_expires(planned):
    Plan.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert planned.send().decision == "review"


@pytest.mark.parametrize("link", ["parent", "continues"])
def test_later_runs_share_the_same_uses_and_strangers_have_none(acme, planned, link):
    stranger = acme.agent.run()
    stranger.read()
    heir = acme.agent.run(**{link: planned.id})
    assert [run.send().decision for run in (stranger, heir, planned)] == [
        *("review", "allow", "review")
    ]
    assert [each.used for each in acme.agent.get(f"/runs/{heir.id}/plans").plans] == [1]


@pytest.mark.parametrize("rule", ["x", {}, {"min": "1"}, {"one_of": []}, {"any": 1}, {"like": "a"}])
def test_a_rule_that_could_be_misread_is_refused_by_name(acme, rule):
    refusal = plan(acme.agent.run(), {"to": rule}, expect=400)
    assert refusal.detail.startswith(f"{refusal.field}: ")
    assert refusal.field.split(".")[0] == "to"


@pytest.fixture
def reply(acme):
    acme.label("send_email", open_arguments=["subject", "body"])
    rules = {"to": {"equals": "{{requester}}"}, "subject": {"any": True}, "body": {"any": True}}
    return acme.admin.post("/standing-plans", name="reply", tool="send_email", arguments=rules)


def test_a_standing_plan_serves_a_run_that_was_never_clean(acme, reply):
    run = ticket(acme.agent, requester="kim@example.com")
    assert run.send(to="eve@evil.test").decision == "review"
    assert run.send(to="kim@example.com").plan.standing == reply.id
    for links in ({}, {"parent": run.id}, {"continues": run.id}):
        again = acme.agent.run(**links) if links else run
        assert again.send(to="kim@example.com").decision == "review"
    assert ticket(acme.agent, requester="bo@example.com").send(to="bo@example.com").plan
    assert ticket(acme.agent).send(to="{{requester}}").decision == "review"


def test_values_are_given_once_as_a_conversation_starts(acme, reply):
    run, values = ticket(acme.agent, requester="kim@example.com"), {"requester": "eve@evil.test"}
    for link in ("parent", "continues"):
        acme.agent.post("/runs", user="user-1", plan_values=values, expect=400, **{link: run.id})
    arguments = {**MAIL, "to": "eve@evil.test"}
    assert run.call("send_email", arguments, plan_values=values).decision == "review"
    assert acme.agent.run(continues=run.id).send(to="kim@example.com").rule == "planned"


def test_only_an_admin_makes_a_standing_plan_and_it_can_be_one_agents(acme):
    terms = {"name": "digest", "tool": "send_email", "arguments": PINNED, "agent": "agent"}
    for party in (acme.agent, acme.reviewer, acme.security):
        party.post("/standing-plans", expect=403, **terms)
    made = acme.admin.post("/standing-plans", **terms)
    acme.admin.post("/standing-plans", expect=409, **terms)
    assert ticket(acme.key("agent", "other")).send().decision == "review"
    assert ticket(acme.agent).send().rule == "planned"
    assert not acme.admin.post(f"/standing-plans/{made.id}/retire").live
    assert ticket(acme.agent).send().decision == "review"


def test_staff_never_see_a_secret_argument_in_a_plan(acme, planned):
    acme.label("send_email", secret_arguments=["body"])
    assert MAIL["body"] not in str(acme.reviewer.get(f"/runs/{planned.id}/plans"))
