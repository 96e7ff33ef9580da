"""What the console shows of calls that their users decide."""

from agents.models import Key
from tests.support.cast import MAIL


def test_a_reviewer_is_told_that_a_call_waits_for_its_user(sign_in, user, tainted, queued):
    reviewer = sign_in("reviewer", "admin")
    card, run = reviewer.get(f"queue/{queued.id}/", 403), reviewer.get(f"runs/{tainted.id}/")
    assert "This call waits for its user" in card.words
    assert "Waits for its user" in run.words
    assert MAIL["body"] not in card.html + run.html
    assert queued.id not in reviewer.get("queue/").html


def test_a_users_call_and_its_result_stay_theirs_once_it_has_run(
    acme, sign_in, user, tainted, queued
):
    source = acme.agent.report(acme.agent.claim(user.approve(queued)), output=MAIL["body"]).source
    reviewer = sign_in("reviewer")
    assert queued.id not in reviewer.get("queue/", state="finished").html
    assert MAIL["body"] not in reviewer.get(f"runs/{tainted.id}/").html
    reviewer.get(f"runs/sources/{source}/", 403)
    security = sign_in("security")
    assert "The user approved it" in security.get(f"queue/{queued.id}/").words
    assert "user-1" in security.get("audit/", action="call.voted").words


def test_a_conversation_is_its_users_until_it_has_a_call_for_staff(acme, sign_in, user):
    run = acme.agent.run()
    source, draft = run.read("My diagnosis."), run.call("draft_email", MAIL)
    later = acme.agent.run(continues=run.id)
    later.send()
    reviewer = sign_in("reviewer", "admin")
    timeline = reviewer.get(f"runs/{run.id}/").html
    assert "My diagnosis." not in timeline
    assert MAIL["body"] not in timeline
    reviewer.get(f"runs/sources/{source}/", 403)
    assert acme.reviewer.get(f"/calls/{draft.id}", 403).code == "users_call"
    assert acme.reviewer.get("/calls").calls == []
    assert "My diagnosis." in sign_in("security").get(f"runs/sources/{source}/").words
    later.call("unlabelled")
    assert "My diagnosis." in reviewer.get(f"runs/sources/{source}/").words


def test_reviewers_settle_any_unknown_call_of_a_users_conversation(acme, user, tainted, queued):
    draft = tainted.call("draft_email")
    acme.agent.report(draft, error="Timed out.", unknown=True)
    assert acme.reviewer.act("settle", draft, outcome="failed", evidence="Log.").state == "failed"


def test_a_budget_names_no_value_of_a_users_call(acme, sign_in, user, tainted):
    acme.label("send_email", budgets=[{"max": 5, "by": "to"}])
    acme.agent.claim(user.approve(tainted.send()))
    assert MAIL["to"] not in sign_in("reviewer", "admin").get("budgets/").html
    assert MAIL["to"] in sign_in("security").get("budgets/").html


def test_security_staff_read_a_users_call_but_cannot_approve_it(staff, user, queued):
    assert MAIL["body"] in staff.get(f"queue/{queued.id}/").words
    assert queued.id not in staff.get("queue/").html
    staff.post(f"queue/{queued.id}/", action="approve", version=1, expect=403)


def test_an_admin_makes_an_app_key_for_one_user(staff):
    staff.post("keys/", {"for": "app", "name": "Chat", "days": 30, "user": "kim"})
    assert "Only kim" in staff.get(f"keys/{Key.objects.get(role='app').id}/").words


def test_insights_counts_who_decided_and_what_users_could_have(acme, staff, user, tainted):
    user.approve(tainted.send())
    acme.label(
        "send_email", approver="staff", rules=[{"when": {"n": {"above": 5}}, "then": "review"}]
    )
    for n in range(7):
        acme.reviewer.approve(tainted.send(n=n))
    words = staff.get("insights/").words
    assert "Decided by staff: 7. Decided by users: 1." in words
    assert 'On send_email, approver = "user" would have removed 6 of' in words


def test_insights_suggests_denying_what_staff_always_reject(acme, staff, tainted):
    acme.label("send_email", rules=[{"when": {"n": {"above": 50}}, "then": "review"}])
    acme.reviewer.approve(tainted.send(n=20))
    for n in (30, 60, 70, 80, 90, 100):
        acme.reviewer.reject(tainted.send(n=n))
    words = staff.get("insights/").words
    assert '{ n = { above = 20 } }, then = "deny" }] would have removed 6 of' in words
    assert 'On send_email, then = "deny" would have removed 5 of' in words
    acme.reviewer.approve(tainted.send(n=200))
    assert 'then = "deny"' not in staff.get("insights/").words


def test_the_policy_a_trial_and_a_label_test_say_who_would_decide(acme, staff, user):
    assert "The run's user decides it" in staff.get("tools/tool/send_email/").words
    tried = staff.post("tools/tool/send_email/try/", {"try-tainted": "on"})
    assert "The run's user would decide it" in tried.words
    case = '{{ tool = "send_email", tainted = true, expect = "review", approver = "{}" }}'
    cases = f"cases = [{case.format('user')}, {case.format('staff')}]"
    [failure] = acme.admin.post("/policy/test", cases=cases).failures
    assert failure.reason.startswith("expected the approver to be staff, got user")
