import pytest

from agents.calls import restore_hold
from agents.errors import Conflict, Forbidden, NotFound
from agents.identity import members
from agents.models import Call
from agents.plans import standing
from tests.support.cast import MAIL

PINNED = {name: {"equals": value} for name, value in MAIL.items()}


def test_no_call_is_allowed_until_the_hold_is_lifted(acme, rival, restore, lift):
    restore()
    for agent in (acme.agent, acme.key("agent", "made during the hold")):
        call = agent.run().send()
        assert (call.decision, call.rule) == ("deny", "dispatch_held")
    assert rival.agent.run().send().decision == "allow"
    lift()
    assert acme.agent.run().send().decision == "allow"


def test_memory_is_out_of_reach_while_lost_erasures_may_be_undone(acme, restore):
    restore()
    assert acme.agent.run().post("recall", query="x").rule == "dispatch_held"


def test_an_earlier_approval_is_void_and_needs_a_fresh_one(acme, approved, restore, lift):
    restore()
    acme.agent.claim(approved, expect=409)
    assert acme.reviewer.approve(acme.agent.poll(approved), expect=409).code == "dispatch_held"
    assert lift() == 1
    acme.agent.claim(approved, expect=409)
    assert acme.reviewer.approve(approved, expect=409).code == "stale"
    acme.reviewer.approve(acme.agent.poll(approved))
    assert acme.agent.claim(approved).arguments == MAIL


def test_a_waiting_call_cannot_expire_and_claim_that_it_never_ran(queued, restore, lift):
    restore()
    assert Call.objects.get(id=queued.id).due_at is None
    lift()
    assert Call.objects.get(id=queued.id).due_at


def test_a_stored_lease_is_not_handed_out_again(acme, run, approved, restore, lift):
    allowed = run.call("send_email", MAIL, key="a")
    acme.agent.claim(approved, key="b")
    restore()
    lift()
    again = run.call("send_email", MAIL, key="a")
    assert (again.id, again.state) == (allowed.id, "unknown")
    assert acme.agent.claim(approved, key="b", expect=409).state == "unknown"


def test_an_open_run_counts_as_tainted_and_an_ended_one_is_left(acme, run, restore, lift):
    ended = acme.agent.run()
    ended.post("end")
    restore()
    lift()
    assert run.send().decision == "review"
    assert not ended.get().tainted


def test_a_declared_plans_uses_are_void(run, restore, lift):
    run.post("plans", tool="send_email", arguments=PINNED, uses=2)
    run.read()
    assert run.send().decision == "allow"
    restore()
    lift()
    assert run.send().decision == "review"


def test_a_standing_plan_is_used_up_only_in_conversations_that_were_open(
    acme, tainted, restore, lift
):
    standing.create(actor=acme.operator, name="lead", tool="send_email", arguments=PINNED, uses=1)
    restore()
    lift()
    assert tainted.send().decision == "review"
    new = acme.agent.run()
    new.read()
    assert new.send().decision == "allow"


def test_an_invitation_that_may_have_been_used_is_void(acme, restore):
    member = members.add_member(actor=acme.operator, name="Kim", roles=["admin"])
    token = members.invite(actor=acme.operator, member=member)
    restore()
    with pytest.raises(NotFound):
        members.invited_member(token)


def test_the_hold_stays_until_an_admin_has_answered_for_every_call(acme, queued, restore):
    restore()
    with pytest.raises(Conflict, match="Undecided: 1"):
        restore_hold.finish(actor=acme.operator, reason="Looked.")
    with pytest.raises(Forbidden):
        restore_hold.decide(actor=acme.security.actor, call_id=queued.id, sent=False)


def test_a_sent_call_is_unknown_even_if_it_was_cancelled_meanwhile(acme, queued, restore, lift):
    restore()
    acme.agent.act("cancel", queued)
    restore_hold.decide(actor=acme.operator, call_id=queued.id, sent=True)
    with pytest.raises(Conflict, match="counts as sent"):
        restore_hold.decide(actor=acme.operator, call_id=queued.id, sent=False)
    assert lift() == 0
    assert acme.agent.act("rerequest", queued, expect=409).state == "unknown"
    acme.agent.report(queued, output="A late result is still taken.")
    assert acme.agent.poll(queued).state == "succeeded"


def test_after_a_restore_staff_decide_what_a_user_had_approved(acme, user, queued, restore, lift):
    user.approve(queued)
    restore()
    lift()
    call = acme.agent.poll(queued)
    assert user.approve(call, expect=403).code == "needs_staff"
    assert acme.reviewer.approve(call).state == "approved"
