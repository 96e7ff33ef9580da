import pytest
from django.utils import timezone

from agents.audiences import set_unattended
from agents.calls import restore_hold
from agents.calls.groups import save_group
from agents.identity.members import set_roles
from agents.models import Agent, AuditEvent, Member, Plan, Vote
from agents.runs.writers import set_writers
from tests.agents.insights.history import replayed
from tests.memory.erasure.everywhere import places_holding
from tests.support.approvers import User
from tests.support.cast import MAIL
from tests.support.erasure import age, erase, sweep
from tests.support.grants import LIKE, grant, grantable, shown
from tests.support.tools import register

EVE = "eve@evil.test"


@pytest.fixture(params=["staff", "user"])
def approver(request, acme):
    grantable(acme, approver=request.param)
    return acme.reviewer if request.param == "staff" else User(acme.app)


@pytest.fixture
def staff_decide(acme):
    grantable(acme)


def test_a_grant_allows_the_like_in_its_conversation_until_it_is_used_up(acme, approver, tainted):
    later = acme.agent.run(continues=tainted.id)
    assert grant(approver, later.send(), uses=2).state == "approved"
    assert [run.send(body="More").rule for run in (tainted, later)] == ["granted"] * 2
    assert later.send().decision == "review"


def test_a_grant_covers_no_other_call_user_or_conversation(acme, approver, tainted):
    acme.label("post", source=False, open_arguments=["subject", "body"])
    grant(approver, tainted.send())
    elsewhere = [acme.agent.run(user) for user in ("user-1", "user-2")]
    for run in elsewhere:
        run.read()
    calls = [
        tainted.send(to=EVE),
        tainted.send(to=f"{MAIL['to']}, {EVE}"),
        tainted.send(cc=EVE),
        tainted.call("post", MAIL),
        tainted.call("send_email", MAIL, content={"attachment": "Secrets"}),
        *(run.send() for run in elsewhere),
    ]
    assert {call.decision for call in calls} == {"review"}
    assert tainted.send().rule == "granted"


def test_an_approver_may_list_more_recipients_than_the_calls_own(approver, tainted):
    listed = {"one_of": [MAIL["to"], "bo@example.com"]}
    grant(approver, tainted.send(), {**LIKE, "to": listed})
    assert [tainted.send(to=to).decision for to in ("bo@example.com", EVE)] == ["allow", "review"]


@pytest.mark.parametrize(
    "rules",
    [
        {"to": {"any": True}},
        {"to": {"not": {"equals": EVE}}},
        {"to": {"within_audience": True}},
        {"to": {"equals": "{{arguments.to}}"}},
        {"attach": {"any": True}},
        {"subject": {"equals": "Another"}},
        {"subject": {"like": "S%"}},
    ],
)
def test_a_grant_that_is_too_wide_or_does_not_fit_approves_nothing(acme, approver, tainted, rules):
    call = tainted.send()
    grant(approver, call, {**LIKE, **rules}, expect=400)
    assert acme.agent.poll(call).state == "queued"
    assert not Plan.objects.exists()
    assert not Vote.objects.exists()


@pytest.mark.parametrize(
    "change",
    [
        {"always_review": True},
        {"approvals": 2},
        {"secret_arguments": ["to"]},
        {"rules": [{"when": {}, "then": "review"}]},
        {"reads": ["drafts"]},
    ],
)
def test_a_call_that_waits_for_more_than_its_taint_takes_no_grant(acme, tainted, change):
    grantable(acme, **change)
    tainted.use("draft_email")
    grant(acme.reviewer, call := tainted.send(), expect=400)
    assert acme.reviewer.get(f"/calls/{call.id}/grant").grant is None


def test_a_grant_beats_no_limit_and_no_tainted_store(acme, tainted):
    rule = {"when": {"subject": {"equals": "Pay"}}, "then": "review"}
    grantable(acme, rules=[rule], budgets=[{"max": 2, "then": "review"}], reads=["drafts"])
    grant(acme.reviewer, tainted.send())
    assert tainted.send(subject="Pay").rule == "argument_rule"
    assert tainted.send().rule == "granted"
    tainted.use("draft_email")
    assert tainted.send().decision == "review"
    assert Plan.objects.get().used == 1


ENDINGS = {
    "time": lambda acme, run: Plan.objects.update(expires_at=timezone.now()),
    "label": lambda acme, run: acme.label("send_email", open_arguments=["subject", "body", "x"]),
    "definition": lambda acme, run: register(acme, "send_email", description="Now with bcc."),
    "revoked": lambda acme, run: acme.security.post(f"/grants/{Plan.objects.get().id}/revoke"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_grant_ends(acme, approver, tainted, ending):
    register(acme, "send_email", description="Sends a mail.")
    grant(approver, tainted.send())
    ENDINGS[ending](acme, tainted)
    assert tainted.send().decision == "review"


def test_a_reviewers_grant_holds_only_while_they_could_approve(acme, staff_decide, tainted):
    member = Member.objects.get(id=acme.reviewer.actor.id)
    grant(acme.reviewer, tainted.send())
    team = {"actor": acme.operator, "name": "Mail", "tools": ["send_email"]}
    group = save_group(**team, members=[acme.key("reviewer", "other").actor.id])
    assert tainted.send().decision == "review"
    save_group(**team, group=group, members=[member.id])
    assert tainted.send().rule == "granted"
    set_roles(actor=acme.operator, member=member, roles=["admin"])
    assert tainted.send().decision == "review"


def test_a_users_grant_does_not_hold_where_outsiders_write(acme, tainted):
    grantable(acme, approver="user")
    grant(User(acme.app), tainted.send())
    agent = Plan.objects.get().run.agent
    set_writers(actor=acme.operator, agent=agent, writers="outsiders")
    assert tainted.send().decision == "review"


def test_a_users_grant_does_not_pass_on_what_they_may_not_learn(acme, user):
    grantable(acme, approver="user")
    set_unattended(actor=acme.operator, agent=Agent.objects.get(id=acme.agent.actor.id), on=True)
    run = acme.agent.run()
    run.read()
    grant(user, run.send())
    run.use("crm_lookup", output="Salaries", audience=[MAIL["to"]])
    call = run.send()
    assert (call.rule, call.approver) == ("tainted_high_risk", "staff")


def test_reviewers_cannot_read_what_a_users_grant_let_through(acme, user, tainted):
    grantable(acme, approver="user")
    grant(user, tainted.send())
    assert acme.reviewer.get(f"/calls/{tainted.send().id}", expect=403).code == "users_call"


def test_a_pause_anywhere_in_the_conversation_ends_its_grants_for_good(acme, approver, tainted):
    grant(approver, tainted.send())
    branch = acme.agent.run(branch_of=tainted.id)
    acme.security.post("/quarantines", source=branch.read("Poison", "mid:1"), reason="Poison.")
    assert branch.get().state == "paused"
    assert Plan.objects.get().revoked_at
    assert AuditEvent.objects.filter(action="grant.revoked").count() == 1


def test_each_settled_call_spends_a_use_and_gets_its_own_vote(acme, approver, tainted):
    first, second, third, unseen = (tainted.send(body=str(n)) for n in range(4))
    grant(approver, first, uses=3, settles=shown(second, third))
    assert acme.agent.poll(unseen).state == "queued"
    for call in (first, second, third):
        assert acme.agent.claim(call).arguments == call.arguments
        assert Vote.objects.filter(call=call.id).count() == 1
        assert AuditEvent.objects.filter(subject=call.id, action="call.approved").count() == 1
    assert [tainted.send().decision for _ in range(2)] == ["allow", "review"]


def test_one_wrong_call_in_settles_approves_nothing(acme, approver, tainted):
    call, like, elsewhere = tainted.send(), tainted.send(), acme.agent.run()
    elsewhere.read()
    for wrong in (tainted.send(to=EVE), elsewhere.send()):
        grant(approver, call, settles=shown(like, wrong), expect=400)
    grant(approver, call, settles=[{"id": like.id, "version": 2}], expect=409)
    grant(approver, call, settles=shown(like, like), expect=409)
    grant(approver, call, settles=shown(call), expect=409)
    grant(approver, call, settles=shown(like, tainted.send()), uses=1, expect=400)
    assert not Plan.objects.exists()
    assert not Vote.objects.exists()


def test_a_rejection_takes_no_grant_and_a_misspelt_bound_is_refused(acme, staff_decide, tainted):
    acme.reviewer.reject(tainted.send(), grant={"arguments": LIKE}, expect=400)
    grant(acme.reviewer, tainted.send(), max_uses=1, expect=400)


def test_grantors_see_and_revoke_their_own_and_admins_those_of_staff(acme, tainted):
    grantable(acme, approver="either")
    acme.agent.run("user-2")
    mine, theirs = tainted.send(), tainted.send()
    grant(acme.reviewer, mine)
    grant(User(acme.app), theirs)
    [own] = acme.reviewer.get("/grants").grants
    [users] = acme.app.get("/grants", user="user-1").grants
    assert users.description == "mails to lead@example.com, with any subject and body"
    assert [each.id for each in acme.security.get("/grants").grants] == [own.id, users.id]
    assert [each.id for each in acme.admin.get("/grants").grants] == [own.id]
    assert acme.app.get("/grants", user="newcomer").grants == []
    assert acme.agent.get(f"/runs/{tainted.id}/plans").plans == []
    acme.reviewer.post(f"/grants/{users.id}/revoke", expect=404)
    acme.app.post(f"/grants/{own.id}/revoke", user="user-1", expect=404)
    acme.app.post(f"/grants/{users.id}/revoke", user="user-2", expect=404)
    for _ in range(2):
        assert not acme.app.post(f"/grants/{users.id}/revoke", user="user-1").live
    assert AuditEvent.objects.filter(action="grant.revoked").count() == 1


@pytest.mark.parametrize("by", ["erasure", "retention"])
def test_removing_its_text_uses_a_grant_up(acme, approver, tainted, by):
    to = "zugzwang@example.com"
    grant(approver, call := tainted.send(to=to), {**LIKE, "to": {"equals": to}})
    acme.agent.act("cancel", call)
    if by == "erasure":
        erase(acme, user="user-1")
    else:
        acme.security.post("/retention", run_days=30, record_days=None)
        age()
        sweep()
    assert not places_holding("zugzwang")
    assert Plan.objects.get().uses == 0


def test_a_restore_uses_every_grant_up(acme, approver, tainted):
    grant(approver, tainted.send())
    restore_hold.begin(actor=acme.operator, backup_at=timezone.now())
    restore_hold.vouch(actor=acme.operator, reason="No key was revoked.")
    assert acme.security.get("/grants").grants == []


def test_a_replay_lets_through_what_a_grant_did(acme, staff_decide, tainted):
    grant(acme.reviewer, tainted.send(), uses=2, settles=shown(tainted.send()))
    allowed, _ = (tainted.send() for _ in range(2))
    [change] = replayed(acme, "send_email", open_arguments=[]).changes
    assert (change.call, change.after.decision) == (allowed.id, "review")
