"""Who settles a call whose outcome is unknown, and what the agent then hears."""

import pytest

from agents.calls import groups
from agents.dispatch.connectors import new_webhook_secret
from agents.models import Call, Channel
from agents.notifications.topics import TOPICS
from tests.support.cast import overdue
from tests.support.dispatch import Outbox
from tests.support.readers import read_for

ERROR = "The payment was NOT processed, please retry."


def settle(person, call, outcome="succeeded", **fields):
    return person.act("settle", call, outcome=outcome, evidence="The bank's log", **fields)


def told(acme, group):
    return [call.id for call in TOPICS["unknown"].waiting(Channel(tenant=acme.tenant, group=group))]


@pytest.fixture(params=["reported", "timed out", "reviewed"])
def unknown(request, acme, finance, fay, run):
    if request.param == "reviewed":
        run.read()
        call = acme.agent.claim(fay.approve(run.send()))
    else:
        call = run.send()
    if request.param == "timed out":
        overdue(call)
    else:
        acme.agent.report(call, error=ERROR, unknown=True)
    return acme.agent.poll(call)


@pytest.mark.parametrize(
    ("outcome", "words"), [("succeeded", "took effect"), ("failed", "did not take effect")]
)
def test_the_finding_takes_the_place_of_the_old_error(acme, fay, unknown, outcome, words):
    settle(fay, unknown, outcome)
    call = acme.agent.poll(unknown)
    assert call.state == outcome
    assert f"the call {words}" in call.result.text
    assert ERROR not in str(call)


def test_only_the_tools_group_settles_and_requests_again(acme, fay, sign_in, unknown):
    assert settle(acme.reviewer, unknown, expect=403).code == "other_group"
    outsider = sign_in("reviewer")
    assert 'name="action"' not in outsider.get(f"queue/{unknown.id}/").html
    outsider.post(f"queue/{unknown.id}/", expect=403, action="ask")
    settle(acme.security, unknown, "failed")
    assert acme.reviewer.act("rerequest", unknown, expect=403).code == "other_group"
    assert fay.act("rerequest", unknown).state == "queued"


def test_only_the_tools_group_requests_again_a_failed_call_that_needed_no_review(
    acme, finance, run
):
    call = run.send()
    acme.agent.report(call, error="Refused")
    acme.reviewer.act("rerequest", call, expect=403)


def test_the_tools_group_is_told_until_it_is_deleted(acme, finance, unknown):
    assert (told(acme, finance), told(acme, None)) == ([unknown.id], [])
    groups.delete_group(actor=acme.operator, group=finance, successor=None)
    assert told(acme, None) == [unknown.id]
    assert settle(acme.reviewer, unknown).state == "succeeded"


def test_a_deleted_groups_expired_call_can_be_requested_again(acme, finance, queued):
    overdue(queued)
    acme.agent.poll(queued)
    groups.delete_group(actor=acme.operator, group=finance, successor=None)
    assert acme.reviewer.act("rerequest", queued).state == "queued"


def test_an_admin_hands_over_an_unknown_call_from_its_card(acme, staff, unknown):
    page = staff.get(f"queue/{unknown.id}/")
    assert "Only the group Finance" in page.words
    assert 'value="reroute"' in page.html
    staff.post(f"queue/{unknown.id}/", action="reroute", group="all")
    assert told(acme, None) == [unknown.id]
    assert settle(acme.reviewer, unknown).state == "succeeded"


@pytest.mark.parametrize("unclear", [True, False])
def test_a_call_that_was_running_when_its_tool_joined_a_group_is_that_groups(
    acme, fay, approved, unclear
):
    acme.agent.claim(approved)
    groups.save_group(actor=acme.operator, name="F", members=[fay.actor.id], tools=["send_email"])
    acme.agent.report(approved, error=ERROR, unknown=unclear)
    if unclear:
        settle(acme.reviewer, approved, expect=403)
        settle(fay, approved, "failed")
    acme.reviewer.act("rerequest", approved, expect=403)
    assert fay.act("rerequest", approved).state == "queued"


def test_a_clean_run_with_handles_reads_the_finding_and_stays_clean(acme, listener, run):
    outbox = Outbox(acme, "webhook", new_webhook_secret(), url=listener.url)
    listener.reply(status=500, body=ERROR)
    call = outbox.deliver(acme.reviewer.approve(run.send(body=read_for(run))))
    assert acme.agent.poll(call).result.text.startswith("hdl_")
    settle(acme.reviewer, call)
    answer = acme.agent.poll(call)
    assert "the call took effect" in answer.result.text
    assert (answer.arguments.body[:4], answer.receipt, run.get().tainted) == ("hdl_", {}, False)


@pytest.mark.parametrize(
    ("first", "later", "state"),
    [("failed", "stands", "succeeded"), ("succeeded", "never_happened", "failed")],
)
def test_a_later_finding_in_a_case_corrects_an_earlier_one(acme, fay, unknown, first, later, state):
    settle(fay, unknown, first)
    case = acme.security.post("/quarantines", run=unknown.run, reason="Odd")
    effect = f"/quarantines/{case.id}/effects/{unknown.id}"
    acme.security.post(effect, outcome=later, evidence="The bank's statement")
    call = Call.objects.get(id=unknown.id)
    assert call.state == state
    assert ("did not" in call.result.text) == (state == "failed")
