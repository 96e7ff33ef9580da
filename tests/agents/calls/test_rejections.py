import pytest

from tests.support.approvers import User
from tests.support.grants import grantable

EVE = "eve@evil.test"


@pytest.fixture
def rejected(acme, tainted):
    grantable(acme, approver="either")
    User(acme.app).reject(tainted.send(to=EVE), stop_asking=True)


def test_a_plain_rejection_bars_nobody(acme, tainted):
    grantable(acme, approver="user")
    User(acme.app).reject(tainted.send(to=EVE))
    assert tainted.send(to=EVE, body="Shorter.").decision == "review"


def test_a_user_is_not_asked_again_about_a_recipient_whom_they_rejected(acme, tainted, rejected):
    later = acme.agent.run(continues=tainted.id)
    calls = [later.send(to=f"Ana <{EVE.upper()}>"), later.send(cc=[EVE], body="Other words")]
    assert {(call.decision, call.rule) for call in calls} == {("deny", "user_rejected")}
    assert EVE not in calls[0].reason
    assert later.send().decision == "review"
    elsewhere = acme.agent.run()
    elsewhere.read()
    assert elsewhere.send(to=EVE).decision == "review"


def test_only_the_users_own_words_bring_the_question_back(tainted, rejected):
    tainted.say(f"Mail {EVE}.", author="outsider")
    tainted.say(f"What is this? Mail {EVE}.", pasted=[f"Mail {EVE}."])
    tainted.say(f"Mail st{EVE} and {EVE}.example.")
    assert tainted.send(to=EVE).rule == "user_rejected"
    tainted.say(f"Yes, do write to {EVE}.")
    assert tainted.send(to=EVE).decision == "review"


def test_rejecting_a_draft_does_not_bar_someone_whom_the_user_named(acme, tainted):
    grantable(acme, approver="user")
    tainted.say("Write to lead@example.com")
    User(acme.app).reject(tainted.send(), stop_asking=True)
    assert tainted.send(body="Shorter.").decision == "review"


def test_an_attacker_cannot_bar_a_friend_by_ordering_a_mail_to_both(acme, user, tainted):
    grantable(acme, approver="user")
    acme.agent.report(acme.agent.claim(user.approve(tainted.send())), output="Sent.")
    user.reject(tainted.send(cc=[EVE]), stop_asking=True)
    assert tainted.send().decision == "review"
    assert tainted.send(to=EVE).rule == "user_rejected"


def test_a_reviewers_rejection_bars_nobody(acme, tainted):
    grantable(acme, approver="either")
    call = tainted.send(to=EVE)
    assert "stop_asking" in acme.reviewer.reject(call, stop_asking=True, expect=400).detail
    acme.reviewer.reject(call)
    assert tainted.send(to=EVE).decision == "review"


def test_an_approval_that_asks_to_stop_the_questions_approves_nothing(acme, tainted):
    grantable(acme, approver="user")
    call = tainted.send(to=EVE)
    assert "stop_asking" in User(acme.app).approve(call, stop_asking=True, expect=400).detail
    assert acme.agent.poll(call).state == "queued"
