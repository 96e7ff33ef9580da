"""Who settles a call whose outcome is unknown, and what the agent then hears."""

import pytest

from agents.calls import groups
from agents.models import Channel
from agents.notifications.topics import TOPICS
from tests.cast import overdue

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
