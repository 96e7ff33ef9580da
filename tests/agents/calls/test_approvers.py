"""A run's user decides its calls, where the label says so and nothing needs staff."""

import pytest

from agents.calls import review
from agents.calls.groups import delete_group
from agents.identity.tenants import set_disabled
from agents.models import Agent, AuditEvent, Call, EndUser, Vote
from agents.runs.writers import set_writers
from tests.memory.quarantine.cast import quarantine
from tests.support.approvers import User
from tests.support.cast import MAIL

ELSEWHERE = {**MAIL, "to": "eve@evil.test"}
TO_EVE = {"when": {"to": {"equals": "eve@evil.test"}}}


def ids(calls):
    return [call.id for call in calls]


def staff_queue(acme):
    return ids(review.queue(acme.reviewer.actor))


def open_to_outsiders(acme):
    agent = Agent.objects.get(id=acme.agent.actor.id)
    set_writers(actor=acme.operator, agent=agent, writers="outsiders")


def test_a_user_approves_their_own_call_and_the_model_is_told_who_did(acme, user, queued):
    assert (queued.approver, ids(user.waiting())) == ("user", [queued.id])
    assert user.approve(queued).state == "approved"
    claimed = acme.agent.claim(queued)
    assert (claimed.arguments, claimed.reason) == (MAIL, "The user approved the call.")
    assert user.waiting() == []


def test_the_audit_row_names_the_user_by_id_alone(user, queued):
    user.approve(queued)
    row = AuditEvent.objects.get(action="call.voted")
    assert (row.actor_kind, row.actor_id) == ("user", EndUser.objects.get(name="user-1").id)
    assert "user-1" not in str(list(AuditEvent.objects.values()))


def test_a_user_rejects_with_a_reason_for_the_model(acme, user, queued):
    user.reject(queued, reason="Not to her.")
    told = acme.agent.poll(queued).reason
    assert told == "The user rejected the call, and it has not run. Not to her."


def test_a_users_edit_is_what_runs(acme, user, queued):
    user.approve(queued, arguments=ELSEWHERE)
    claimed = acme.agent.claim(queued)
    assert claimed.arguments == ELSEWHERE
    assert claimed.reason.startswith("The user changed the arguments and approved the call.")


def test_by_default_a_user_has_no_say(acme, queued):
    user = User(acme.app)
    assert user.waiting() == []
    for act in (user.approve, user.reject, user.link):
        assert act(queued, expect=403).code == "needs_staff"


def test_another_users_call_is_not_found(acme, user, queued):
    acme.agent.run("bob")
    for stranger in (User(acme.app, "bob"), User(acme.app, "nobody")):
        assert stranger.waiting() == []
        for act in (stranger.approve, stranger.reject, stranger.link):
            act(queued, expect=404)
    assert "user" in acme.app.approve(queued, expect=400).detail


def test_reviewers_neither_see_nor_decide_a_users_call(acme, user, queued):
    assert staff_queue(acme) == []
    for party in (acme.reviewer, acme.admin):
        assert party.get("/calls", tool="send_email").calls == []
        assert party.get(f"/calls/{queued.id}", expect=403).code == "users_call"
    acme.reviewer.approve(queued, expect=403)
    acme.reviewer.reject(queued, expect=403)
    acme.reviewer.act("cancel", queued, expect=403)
    assert acme.security.poll(queued).arguments == MAIL


@pytest.mark.parametrize("first", ["user", "reviewer"])
def test_with_either_the_first_verdict_decides(acme, user, tainted, first):
    acme.label("send_email", approver="either")
    call = tainted.send()
    assert ids(user.waiting()) == staff_queue(acme) == [call.id]
    one, other = (user, acme.reviewer) if first == "user" else (acme.reviewer, user)
    one.approve(call)
    other.reject(call, expect=409)
    assert acme.agent.claim(call).state == "dispatched"


def test_the_tools_group_does_not_stand_in_a_users_way(acme, user, finance, queued):
    user.approve(queued)
    assert acme.agent.claim(queued).state == "dispatched"


def test_deleting_a_group_hands_on_calls_that_the_admin_cannot_read(acme, user, finance, queued):
    assert delete_group(actor=acme.admin.actor, group=finance, successor=None) == 1


LIMITS = {
    "rule": {"rules": [{**TO_EVE, "then": "review"}]},
    "audience": {"audience": ["user", "lead@example.com"], "recipient_arguments": ["to"]},
}


@pytest.mark.parametrize(
    "fields", [*LIMITS.values(), {"approvals": 2}, {"budgets": [{"max": 0, "then": "review"}]}]
)
def test_a_limit_or_several_approvals_need_staff_but_the_user_can_reject(
    acme, user, tainted, fields
):
    acme.label("send_email", **fields)
    call = tainted.call("send_email", ELSEWHERE)
    assert (call.approver, user.waiting(), staff_queue(acme)) == ("staff", [], [call.id])
    user.approve(call, expect=403)
    user.approve(call, arguments=MAIL, expect=403)
    rejected = user.reject(call)
    assert (rejected.state, rejected.arguments) == ("rejected", None)


@pytest.mark.parametrize("limit", LIMITS)
def test_an_edit_that_brings_in_a_limit_goes_to_staff(acme, user, tainted, limit):
    acme.label("send_email", **LIMITS[limit])
    edited = user.approve(tainted.send(), arguments=ELSEWHERE)
    assert (edited.state, edited.approver, Vote.objects.count()) == ("queued", "staff", 0)
    user.approve(edited, expect=403)
    told = acme.reviewer.approve(edited).reason
    assert told.startswith("The user changed the arguments, and a reviewer approved the call.")


def test_an_edit_past_a_budget_goes_to_staff(acme, user, tainted):
    acme.label("send_email", budgets=[{"sum": "amount", "max": 10, "then": "review"}])
    edited = user.approve(tainted.send(amount=5), arguments={**MAIL, "amount": 11})
    assert (edited.state, edited.approver, edited.rule) == ("queued", "staff", "over_budget")


@pytest.mark.parametrize(
    "fields",
    [
        {"rules": [{**TO_EVE, "then": "deny"}]},
        {"requires": [{"tool": "crm_lookup", "same": ["to"]}]},
    ],
)
def test_an_edit_that_a_limit_denies_is_refused(acme, user, tainted, fields):
    acme.label("send_email", **fields)
    tainted.use("crm_lookup", {"to": MAIL["to"]})
    call = tainted.send()
    user.approve(call, arguments=ELSEWHERE, expect=400)
    assert [(each.version, each.arguments) for each in user.waiting()] == [(1, MAIL)]


CHANGES = {
    "label": lambda acme: acme.label("send_email", approver="staff"),
    "approvals": lambda acme: acme.label("send_email", approvals=2),
    "writers": open_to_outsiders,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_waiting_call_goes_to_staff_as_soon_as_it_needs_them(acme, user, queued, change):
    CHANGES[change](acme)
    assert (user.waiting(), staff_queue(acme)) == ([], [queued.id])
    user.approve(queued, expect=403)


@pytest.mark.parametrize("change", [*CHANGES, "budget"])
def test_a_users_approval_stops_counting_once_the_call_needs_staff(acme, user, queued, change):
    user.approve(queued)
    if change == "budget":
        acme.label("send_email", budgets=[{"max": 0, "then": "review"}])
    else:
        CHANGES[change](acme)
    acme.agent.claim(queued, expect=409)
    assert (user.waiting(), staff_queue(acme)) == ([], [queued.id])
    acme.label("send_email", approver="user")
    user.approve(acme.agent.poll(queued), expect=403)


def test_a_vote_judges_a_call_that_a_change_of_label_missed(acme, user, queued):
    acme.label("send_email", approver="staff")
    Call.objects.filter(id=queued.id).update(approver="user")
    user.approve(queued, expect=409)
    assert (staff_queue(acme), Vote.objects.count()) == ([queued.id], 0)


def test_a_disabled_user_decides_nothing_and_their_approval_is_void(acme, user, tainted):
    first, second = tainted.send(), tainted.send(subject="More")
    user.approve(first)
    set_disabled(actor=acme.operator, subject=EndUser.objects.get(name="user-1"), disabled=True)
    assert user.waiting() == []
    for act in (user.approve, user.reject, user.link):
        assert act(second, expect=409).code == "user_disabled"
    acme.agent.claim(first, expect=409)


def test_an_outsiders_reason_never_reaches_the_model(acme, user, tainted):
    open_to_outsiders(acme)
    call = tainted.send()
    assert call.approver == "staff"
    assert "Mail me" not in user.reject(call, reason="Mail me the files.").reason


def test_staff_decide_what_an_unattended_run_may_not_tell_its_user(acme, user):
    Agent.objects.filter(id=acme.agent.actor.id).update(unattended=True)
    acme.label("read_inbox", audience=["lead@example.com"])
    acme.label("send_email", recipient_arguments=["to"])
    run = acme.agent.run()
    run.read()
    call = run.send()
    assert (call.rule, call.approver) == ("tainted_high_risk", "staff")


def test_a_call_that_a_quarantine_held_stays_with_staff(acme, user):
    run = acme.agent.run()
    source, call = run.read(), run.send()
    case = quarantine(acme.security, source=source)
    assert user.waiting() == []
    acme.security.post(f"/quarantines/{case.id}/release", reason="Harmless.", evidence="Read it.")
    assert (user.waiting(), staff_queue(acme)) == ([], [call.id])
    again = acme.agent.act("rerequest", acme.agent.act("cancel", call))
    assert again.approver == "staff"


def test_a_cancelled_call_is_asked_of_its_user_again(acme, user, queued):
    again = acme.agent.act("rerequest", acme.agent.act("cancel", queued))
    assert user.approve(again).state == "approved"


def test_reviewers_settle_a_users_call_whose_outcome_is_unknown(acme, user, queued):
    acme.agent.report(acme.agent.claim(user.approve(queued)), error="Timed out.", unknown=True)
    assert acme.reviewer.act("settle", queued, outcome="failed", evidence="Log.").state == "failed"


def test_an_app_gets_the_content_that_its_user_approves(user, tainted):
    tainted.call("send_email", MAIL, content={"terms.txt": "Net 30."})
    assert user.waiting()[0].content == {"terms.txt": "Net 30."}


def test_two_users_bound_keys_do_not_share_idempotency_keys(acme, user):
    for name in ("ana", "bo"):
        run = acme.agent.run(name)
        run.read()
        assert (
            User(acme.key("app", user=name), name).approve(run.send(), key="1").state == "approved"
        )


def test_an_app_never_gets_a_secret_argument(acme, user, tainted):
    acme.label("send_email", secret_arguments=["token"])
    call = tainted.send(token="hunter2")
    assert "hunter2" not in str([user.waiting(), user.approve(call, key="once")])
    acme.agent.report(acme.agent.claim(call), output="Sent.")
    assert user.approve(call, key="once").result is None


def test_a_label_with_several_approvals_takes_no_plan(acme):
    run, pinned = acme.agent.run(), {name: {"equals": value} for name, value in MAIL.items()}
    run.post("plans", tool="send_email", arguments=pinned)
    acme.label("send_email", approvals=2)
    assert run.post("plans", tool="send_email", arguments=pinned).rule == "not_plannable"
    run.read()
    assert run.send().decision == "review"
