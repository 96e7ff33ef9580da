import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.calls import locking, review
from agents.identity.members import set_roles
from agents.masking.arguments import MASK
from agents.models import AuditEvent, Call, Member
from tests.support.cast import MAIL, overdue

EDIT = {**MAIL, "to": "boss@example.com"}


@pytest.fixture
def needs_two(acme, tainted):
    acme.label("send_email", approvals=2)
    return tainted.send()


def test_a_rejection_is_final_and_the_model_gets_its_reason(acme, needs_two):
    acme.reviewer.approve(needs_two)
    acme.key("reviewer", "second").reject(needs_two, reason="Wrong recipient.")
    assert "Wrong recipient." in acme.agent.poll(needs_two).reason
    acme.key("reviewer", "third").approve(needs_two, expect=409)
    acme.agent.act("rerequest", needs_two, expect=409)
    assert acme.agent.claim(needs_two, expect=409).state == "rejected"


def test_two_approvals_need_two_people_not_two_keys(acme, needs_two):
    assert acme.reviewer.approve(needs_two).state == "queued"
    assert acme.key("reviewer").approve(needs_two, expect=409).code == "voted"
    assert acme.key("reviewer", "second").approve(needs_two).state == "approved"


def test_an_edit_drops_other_votes_and_makes_the_old_version_stale(acme, needs_two):
    acme.reviewer.approve(needs_two)
    edited = acme.key("reviewer", "second").approve(needs_two, arguments=EDIT)
    assert (edited.state, edited.version) == ("queued", 2)
    assert acme.reviewer.approve(needs_two, expect=409).code == "stale"
    assert acme.reviewer.reject(needs_two, expect=409).code == "stale"
    assert acme.reviewer.approve(edited).state == "approved"


def test_the_vote_of_someone_who_is_no_longer_a_reviewer_does_not_count(acme, needs_two, reviewer):
    acme.reviewer.approve(needs_two)
    set_roles(actor=acme.operator, member=Member.objects.get(id=reviewer.id), roles=["admin"])
    assert acme.key("reviewer", "second").approve(needs_two).state == "queued"


def test_the_same_arguments_in_another_order_are_no_edit(acme, queued):
    call = acme.reviewer.approve(queued, arguments=dict(reversed(MAIL.items())))
    assert (call.version, call.edited) == (1, False)


def test_an_edit_must_fit_the_tools_schema(acme, queued):
    schema = {"properties": {"to": {"type": "string"}}}
    acme.agent.post("/tools", tools=[{"name": "send_email", "parameters": schema}])
    assert acme.reviewer.approve(queued, arguments={"to": 7}, expect=400).argument == "to"
    assert acme.agent.poll(queued).arguments == MAIL


def test_an_edit_cannot_turn_a_call_into_one_that_is_blocked(acme, tainted):
    acme.label("pay", always_review=True, low_risk_when={"amount": {"one_of": [1]}})
    call = tainted.call("pay", {"amount": 1})
    refusal = acme.reviewer.approve(call, arguments={"amount": 900}, expect=400)
    assert refusal.code == "tainted_blocked"


def test_staff_never_see_a_secret_and_an_edit_keeps_it(acme, tainted):
    acme.label("send_email", secret_arguments=["auth.token"])
    call = tainted.send(auth={"token": "hunter2"})
    shown = acme.reviewer.poll(call).arguments
    assert shown.auth.token == MASK
    assert "hunter2" not in str(acme.reviewer.approve(call, arguments={**shown, **EDIT}))
    assert acme.agent.claim(call).arguments == {**EDIT, "auth": {"token": "hunter2"}}


def test_a_schema_error_does_not_give_a_secret_away(acme, tainted):
    schema = {"anyOf": [{"required": ["to"]}, {"required": ["cc"]}]}
    acme.agent.post("/tools", tools=[{"name": "send_email", "parameters": schema}])
    acme.label("send_email", secret_arguments=["token"])
    call = tainted.send(token="hunter2")
    assert (
        "hunter2" not in acme.reviewer.approve(call, arguments={"token": MASK}, expect=400).detail
    )


def test_a_secret_moves_with_its_item_when_an_edit_reorders_a_list(acme, tainted):
    acme.label("send_email", secret_arguments=["logins.token"])
    logins = [{"host": "a.test", "token": "for-a"}, {"host": "b.test", "token": "for-b"}]
    call = tainted.send(logins=logins)
    shown = acme.reviewer.poll(call).arguments
    acme.reviewer.approve(call, arguments={**shown, "logins": shown.logins[::-1]})
    assert acme.agent.claim(call).arguments.logins == logins[::-1]


def test_a_mask_is_never_sent_in_place_of_a_secret(acme, tainted):
    acme.label("send_email", secret_arguments=["logins.token"])
    call = tainted.send(logins=[{"token": "a"}, {"token": "b"}])
    acme.reviewer.approve(call, arguments={"logins": [{"token": MASK}]}, expect=400)


@pytest.mark.parametrize("waiting", ["queued", "approved"])
def test_a_waiting_call_can_be_cancelled_and_requested_again_once(acme, request, waiting):
    call = request.getfixturevalue(waiting)
    acme.agent.act("cancel", call)
    acme.agent.claim(call, expect=409)
    again = acme.agent.act("rerequest", call)
    assert (again.state, again.arguments, again.id == call.id) == ("queued", MAIL, False)
    assert acme.agent.act("rerequest", call, expect=409).call == again.id


@pytest.mark.parametrize("waiting", ["queued", "approved"])
def test_a_waiting_call_expires_with_no_worker(acme, request, waiting):
    call = request.getfixturevalue(waiting)
    overdue(call)
    assert acme.reviewer.approve(call, expect=409).state == "expired"
    assert acme.agent.claim(call, expect=409).state == "expired"
    assert acme.reviewer.act("rerequest", call).state == "queued"


def test_the_sweep_expires_a_call_that_nobody_asks_about(queued):
    overdue(queued)
    locking.lapse_overdue()
    assert Call.objects.get(id=queued.id).state == "expired"


def test_the_sweep_lapses_many_calls_in_as_many_statements_as_one(acme, tainted):
    def statements(count):
        for each in range(count):
            overdue(tainted.send(body=f"Mail {each} of {count}"))
        with CaptureQueriesContext(connection) as queries:
            locking.lapse_overdue()
        return len(queries)

    assert statements(1) == statements(6)
    logged = AuditEvent.objects.filter(action="call.expired")
    assert [each.detail for each in logged] == [{"version": 1}] * 7


def test_each_state_has_its_own_clock(acme, tainted):
    acme.label("send_email", deadline_seconds=1000, approval_seconds=2000, timeout_seconds=3000)
    call = tainted.send()

    def thousands_left():
        row = Call.objects.get(id=call.id)
        return round((row.due_at - row.created_at).total_seconds() / 1000)

    assert thousands_left() == 1
    acme.reviewer.approve(call)
    assert thousands_left() == 2
    acme.agent.claim(call)
    assert thousands_left() == 3


def test_the_queue_is_ordered_by_risk_then_deadline(acme, run, tainted, reviewer):
    acme.label("calculate", always_review=True, deadline_seconds=60)
    routine, later, sooner = run.call("calculate"), tainted.send(), tainted.call("calculate")
    assert [call.id for call in review.queue(reviewer)] == [sooner.id, later.id, routine.id]


def test_a_null_reason_is_no_reason(acme, tainted):
    assert acme.reviewer.reject(tainted.send(), reason=None).state == "rejected"
