import pytest

from agents.calls import groups
from agents.errors import Conflict, Forbidden, Invalid, NotFound
from agents.identity.members import set_roles
from agents.models import AuditEvent, Call, Member
from tests.support.cast import overdue
from tests.support.pages import listed


def regroup(acme, group, *members, tools=("send_email",), name="Finance"):
    ids = [each.actor.id for each in members]
    return groups.save_group(actor=acme.operator, group=group, name=name, members=ids, tools=tools)


def test_only_the_group_decides_through_the_api(acme, finance, fay, queued):
    for verdict in (acme.reviewer.approve, acme.reviewer.reject):
        assert verdict(queued, expect=403).code == "other_group"
    for action in ("cancel", "reserve"):
        assert acme.reviewer.act(action, queued, expect=403).code == "other_group"
    triage = acme.reviewer.get(f"/calls/{queued.id}/triage")
    assert (triage.group.name, triage.mine) == ("Finance", False)
    assert fay.approve(queued).state == "approved"
    assert acme.security.act("cancel", queued).state == "cancelled"


def test_only_the_group_decides_in_the_console(acme, finance, sign_in, queued):
    outsider, card = sign_in("reviewer"), f"queue/{queued.id}/"
    page = outsider.get(card)
    assert "Only the group Finance decides" in page.words
    assert 'name="action"' not in page.html
    outsider.post(card, expect=403, action="approve", version=1)
    outsider.post(f"{card}edit/", expect=403, action="approve", version=1)
    assert "Rejected 0 calls" in outsider.post("queue/", call=f"{queued.id}:1").words
    assert acme.agent.poll(queued).state == "queued"


def test_a_group_takes_its_tools_waiting_calls_and_keeps_them(acme, fay, tainted):
    before = tainted.send()
    group = regroup(acme, None, fay)
    during = tainted.send()
    regroup(acme, group, fay, tools=[])
    acme.reviewer.approve(before, expect=403)
    acme.reviewer.approve(during, expect=403)


def test_a_call_that_returns_to_the_queue_is_routed(acme, fay, tainted):
    acme.agent.post("/tools", tools=[{"name": "send_email", "description": "Sends."}])
    acme.label("send_email")
    expired, approved = tainted.send(), acme.reviewer.approve(tainted.send())
    overdue(expired)
    regroup(acme, None, fay)
    acme.reviewer.approve(acme.agent.act("rerequest", expired), expect=403)
    acme.agent.post("/tools", tools=[{"name": "send_email", "description": "Sends more."}])
    acme.agent.claim(approved, expect=409)
    acme.reviewer.approve(acme.agent.poll(approved), expect=403)


def test_the_vote_of_someone_who_left_the_group_no_longer_counts(
    acme, finance, fay, staff, tainted
):
    acme.label("send_email", approvals=2)
    call = fay.approve(tainted.send())
    assert "1 of 2 approvals" in staff.get("queue/").words
    regroup(acme, finance, acme.reviewer, staff)
    assert "0 of 2 approvals" in staff.get("queue/").words
    assert acme.reviewer.approve(call).state == "queued"


def test_mine_and_the_next_call_leave_out_other_groups(finance, staff, tainted):
    first, _, last = tainted.call("erase"), tainted.send(), tainted.call("wipe")
    assert listed(staff.get("queue/", show="mine")) == [first.id, last.id]
    page = staff.post(f"queue/{first.id}/", action="reject", version=1)
    assert page.context["call"].id == last.id


def test_an_emptied_group_strands_its_calls_loudly_until_an_admin_acts(
    acme, finance, fay, staff, sign_in, queued
):
    assert "cannot be approved" not in staff.get("queue/").words
    set_roles(actor=acme.operator, member=Member.objects.get(id=fay.actor.id), roles=[])
    assert "1 call cannot be approved" in staff.get("queue/").words
    assert listed(staff.get("queue/", show="stranded")) == [queued.id]
    assert "No reviewers" in staff.get("people/groups/").words
    card = f"queue/{queued.id}/"
    assert "too few reviewers" in staff.get(card).words
    acme.reviewer.approve(queued, expect=403)
    sign_in("reviewer").post(card, expect=403, action="reroute", group="all")
    staff.post(card, expect=400, action="reroute")
    staff.post(card, action="reroute", group=finance.id)
    history = staff.post(card, action="reroute", group="all").words
    assert f"Handed to {finance.name} by Sam" in history
    assert "Handed to all reviewers by Sam" in history
    assert acme.reviewer.approve(queued).state == "approved"


def test_a_deleted_group_hands_over_its_calls_and_tools(acme, finance, staff, queued, tainted):
    heir = regroup(acme, None, acme.reviewer, tools=[], name="Legal")
    staff.post(f"people/groups/{finance.id}/delete", expect=400)
    staff.post(f"people/groups/{finance.id}/delete", expect=404, group=finance.id)
    page = staff.post(f"people/groups/{finance.id}/delete", group=heir.id)
    assert "1 waiting call went to Legal" in page.words
    moves = AuditEvent.objects.filter(action="call.rerouted").values_list("subject", "detail")
    assert list(moves) == [(queued.id, {"group": heir.id})]
    assert listed(staff.get("queue/", group=heir.id)) == [queued.id]
    assert Call.objects.get(id=tainted.send().id).group == heir
    staff.post(f"people/groups/{heir.id}/delete", group="all")
    assert len(listed(staff.get("queue/", show="mine"))) == 2


def test_an_admin_sets_up_a_group_in_the_console(acme, fay, staff, sign_in, tainted):
    form = {"name": "<b>Ops</b>", "members": [fay.actor.id], "tools": ["send_email"]}
    sign_in("reviewer", "security").post("people/groups/new/", form, expect=403)
    assert "<b>Ops</b> Fay send_email" in staff.post("people/groups/new/", form).words
    acme.reviewer.approve(tainted.send(), expect=403)
    assert "already a group named" in staff.post("people/groups/new/", form, expect=409).words


def test_groups_are_checked_and_stay_in_their_tenant(acme, rival, finance, fay):
    with pytest.raises(Conflict, match="already goes to Finance"):
        regroup(acme, None, fay, name="Other")
    with pytest.raises(Invalid, match="people of this tenant"):
        regroup(acme, finance, rival.reviewer)
    with pytest.raises(NotFound):
        regroup(rival, finance)
    with pytest.raises(Forbidden):
        groups.save_group(actor=fay.actor, name="Mine", members=[], tools=[])
    with pytest.raises(Forbidden):
        groups.delete_group(actor=fay.actor, group=finance, successor=None)
    run = rival.agent.run()
    run.read()
    assert rival.reviewer.approve(run.send()).state == "approved"
