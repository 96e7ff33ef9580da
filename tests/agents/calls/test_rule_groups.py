"""Argument rules and budgets that say which group reviews a call."""

import pytest
from django.utils import timezone

from agents.calls import groups
from agents.errors import Conflict, Invalid
from agents.models import Call, Channel, ReviewGroup, Seat
from agents.notifications.topics import TOPICS
from agents.tools import registry

EUROS = {"when": {"currency": {"one_of": ["EUR"]}}, "then": "review", "group": "finance"}
ABROAD = {"when": {"country": {"one_of": ["CH"]}}, "then": "review", "group": "legal"}


def group(name):
    return ReviewGroup.objects.get(name=name, deleted_at=None)


def staff(acme, name, tools=()):
    """Return a new reviewer, who is the only one in the named group."""
    reviewer, found = acme.key("reviewer", name), ReviewGroup.objects.filter(name=name).first()
    members = [reviewer.actor.id]
    groups.save_group(actor=acme.operator, group=found, name=name, members=members, tools=tools)
    return reviewer


def refund(run, currency="EUR", country="DE"):
    return run.call("refund", {"currency": currency, "country": country})


def notified(acme, call):
    """Return the names of the groups whose channels are told of the call."""
    channels = [Channel(tenant=acme.tenant, group=each) for each in ReviewGroup.objects.all()]
    return [
        each.group.name for each in channels if TOPICS["calls"].waiting(each).filter(id=call.id)
    ]


@pytest.fixture
def run(acme):
    acme.label("refund", source=False, rules=[EUROS, ABROAD])
    return acme.agent.run()


def test_a_rules_group_decides_in_place_of_the_tools(acme, run):
    finance, support = staff(acme, "finance"), staff(acme, "support", ["refund"])
    call = refund(run)
    assert (call.rule, notified(acme, call)) == ("argument_rule", ["finance"])
    for other in (acme.reviewer, support):
        assert other.approve(call, expect=403).code == "other_group"
    assert acme.agent.claim(finance.approve(call)).state == "dispatched"


def test_each_named_group_and_the_tools_own_approve_in_any_order(acme, run, tainted):
    finance, legal = staff(acme, "finance"), staff(acme, "legal")
    support = staff(acme, "support", ["refund"])
    call = refund(tainted, country="CH")
    assert (legal.approve(call).state, notified(acme, call)) == ("queued", ["finance"])
    assert legal.approve(call, expect=409).code == "voted"
    assert (finance.approve(call).state, notified(acme, call)) == ("queued", ["support"])
    assert support.approve(call).state == "approved"
    Seat.objects.filter(group=group("legal")).delete()
    assert acme.agent.claim(call, expect=409).state == "queued"
    assert notified(acme, call) == ["legal"]


def test_an_edit_that_brings_in_another_rule_asks_again(acme, run):
    finance, legal = staff(acme, "finance"), staff(acme, "legal")
    edited = finance.approve(refund(run), arguments={"currency": "USD", "country": "CH"})
    assert (edited.state, notified(acme, edited)) == ("queued", ["legal"])
    finance.approve(edited, expect=403)
    assert legal.approve(edited).state == "approved"


def test_an_approval_for_one_tier_of_a_budget_does_not_meet_the_next(acme):
    tiers = [{"max": 0, "group": "leads"}, {"max": 1, "group": "finance"}]
    acme.label("refund", source=False, budgets=[each | {"then": "review"} for each in tiers])
    lead, run = staff(acme, "leads"), acme.agent.run()
    first, second = lead.approve(refund(run)), lead.approve(refund(run))
    acme.agent.claim(first)
    assert acme.agent.claim(second, expect=409).state == "queued"
    assert notified(acme, second) == ["finance"]


def test_a_rerequest_needs_the_rules_group_too(acme, run):
    finance = staff(acme, "finance")
    again = acme.agent.act("rerequest", acme.agent.act("cancel", refund(run)))
    acme.reviewer.approve(again, expect=403)
    assert finance.approve(again).state == "approved"


def test_saving_a_label_creates_its_groups_empty(acme, run):
    labels = registry.current_labels(acme.operator).values()
    staff(acme, "finance")
    assert not group("legal").seats.exists()
    assert registry.empty_groups(acme.tenant.id, labels) == ["legal"]
    with pytest.raises(Invalid, match="invisible"):
        acme.label("refund", rules=[EUROS | {"group": "fin\u200bance"}])


def test_a_group_that_has_gone_missing_is_replaced_by_nobody(acme, run):
    finance, before = staff(acme, "finance"), refund(run)
    ReviewGroup.objects.update(deleted_at=timezone.now())
    for call in (before, refund(run)):
        for reviewer in (finance, acme.reviewer):
            reviewer.approve(call, expect=403)


def test_a_group_that_a_label_names_is_not_renamed_deleted_or_bypassed(acme, run):
    admin, call = acme.operator, Call.objects.get(id=refund(run).id)
    with pytest.raises(Conflict, match="The label of refund names finance"):
        groups.save_group(actor=admin, group=group("finance"), name="money", members=[], tools=[])
    with pytest.raises(Conflict, match="before you delete"):
        groups.delete_group(actor=admin, group=group("finance"), successor=None)
    with pytest.raises(Conflict, match="label says which group"):
        groups.reroute(actor=admin, call=call, group=None)
    staff(acme, "support", ["refund"]).approve(call, expect=403)
    assert notified(acme, call) == ["finance"]


def test_a_call_follows_its_label_when_the_group_is_corrected(acme, run):
    call, money = refund(run), staff(acme, "money")
    acme.label("refund", rules=[EUROS | {"group": "money"}])
    groups.delete_group(actor=acme.operator, group=group("finance"), successor=None)
    assert acme.reviewer.approve(call, expect=409).code == "stale"
    assert notified(acme, call) == ["money"]
    assert money.approve(acme.agent.poll(call)).state == "approved"


@pytest.mark.parametrize("country", ["CH", "DE"])
def test_a_planned_call_that_a_rule_sends_to_review_must_still_fit_its_plan(acme, run, country):
    acme.label("refund", when_tainted="plan_or_block")
    pinned = {"currency": {"equals": "EUR"}, "country": {"one_of": ["CH", "DE"]}}
    run.post("plans", tool="refund", arguments=pinned)
    run.read()
    finance, legal, call = staff(acme, "finance"), staff(acme, "legal"), refund(run)
    refusal = finance.approve(call, arguments={"currency": "EUR", "country": "US"}, expect=400)
    assert refusal.code == "tainted_blocked"
    call = finance.approve(call, arguments={"currency": "EUR", "country": country})
    if country == "CH":
        legal.approve(finance.approve(call))
    assert acme.agent.claim(call).state == "dispatched"
