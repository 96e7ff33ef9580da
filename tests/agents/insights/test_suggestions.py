import pytest
from django.utils import timezone

from agents import limits
from agents.insights.suggestions import suggest
from agents.models import Call, Run
from agents.plans import standing
from tests.agents.insights.history import backdate, replies, ticket
from tests.support.cast import MAIL

RULES = {
    "to": {"equals": "{{requester}}"},
    "subject": {"equals": "Summary"},
    "body": {"any": True},
}


@pytest.fixture(autouse=True)
def open_text(acme):
    acme.label("send_email", open_arguments=["subject", "body"])


def test_replies_that_are_always_approved_earn_the_tightest_plan_that_fits(acme, rival):
    replies(acme)
    [found] = suggest(acme.operator)
    assert (found.agent, found.rules, found.uses, found.reviewers) == ("agent", RULES, 1, 1)
    assert (found.pinned, found.open) == (["subject"], ["body"])
    assert ticket(acme, MAIL["to"]).send().decision == "review"
    assert suggest(rival.operator) == []


@pytest.mark.parametrize("few", [{"count": 9}, {"runs": 4}, {"days": 2}])
def test_a_burst_or_a_few_conversations_earn_nothing(acme, few):
    replies(acme, **few)
    assert suggest(acme.operator) == []


@pytest.mark.parametrize("refusal", ["rejected", "edited", "quarantined", "erased"])
def test_one_refusal_of_the_shape_outweighs_all_approvals(acme, refusal):
    replies(acme)
    call = ticket(acme, MAIL["to"]).send(subject="Another", body="The price list")
    if refusal == "edited":
        acme.reviewer.approve(call, arguments={**MAIL, "to": "boss@a.test"})
    elif refusal == "quarantined":
        Run.objects.filter(id=call.run).update(paused_at=timezone.now())
    else:
        acme.reviewer.reject(call)
    if refusal == "erased":
        Call.objects.filter(id=call.id).update(arguments={}, erased_at=timezone.now())
    backdate(call, days=60)
    assert suggest(acme.operator) == []


def test_a_rejection_of_another_shape_does_not_count_unless_too_many_to_read(acme, monkeypatch):
    replies(acme)
    run = ticket(acme)
    for _ in range(11):
        acme.reviewer.reject(run.send(to="eve@evil.test"))
    assert len(suggest(acme.operator)) == 1
    monkeypatch.setattr(limits, "SUGGESTION_CALLS", 10)
    assert suggest(acme.operator) == []


@pytest.mark.parametrize(
    "label",
    [
        {"open_arguments": []},
        {"secret_arguments": ["subject"]},
        {"approvals": 2},
        {"always_review": True},
    ],
)
def test_the_label_has_the_last_word(acme, label):
    replies(acme)
    acme.label("send_email", **label)
    assert suggest(acme.operator) == []


def test_erased_calls_and_those_to_an_earlier_definition_support_nothing(acme):
    replies(acme)
    Call.objects.update(erased_at=timezone.now())
    assert suggest(acme.operator) == []
    Call.objects.update(erased_at=None, definition_digest="earlier")
    assert suggest(acme.operator) == []


@pytest.mark.parametrize("to", ["ops@ex\u0430mple.com", "{{requester}}", "a" * 300, {"a": None}])
def test_a_value_that_an_admin_could_misread_is_never_pinned(acme, to):
    replies(acme, to=to)
    assert suggest(acme.operator) == []


def test_one_busy_conversation_does_not_raise_the_uses(acme):
    replies(acme)
    replies(acme, 6, runs=1)
    assert suggest(acme.operator)[0].uses == 1


def test_a_plan_that_is_in_force_or_was_retired_is_not_suggested(acme):
    replies(acme)
    plan = standing.create(actor=acme.operator, name="r", tool="send_email", arguments=RULES)
    assert suggest(acme.operator) == []
    standing.retire(actor=acme.operator, plan=plan)
    assert suggest(acme.operator) == []


def test_calls_that_a_limit_stopped_earn_no_plan(acme):
    acme.label("send_email", rules=[{"then": "review"}])
    replies(acme)
    assert suggest(acme.operator) == []
    Call.objects.update(rule="tainted_high_risk")  # as when a later reason sends a call back
    assert suggest(acme.operator) == []
