from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents import limits
from agents.models import Call
from tests.support.pages import listed, public_taint


def test_an_empty_queue_says_what_lands_in_it(staff):
    assert "Nothing to review A call lands here" in staff.get("queue/").words


def test_calls_are_ordered_by_risk_and_then_deadline_across_pages(
    acme, staff, tainted, monkeypatch
):
    high, late = public_taint(acme).send(), tainted.send()
    acme.label("send_email", deadline_seconds=600)
    soon = tainted.send()
    monkeypatch.setattr(limits, "PAGE_SIZE", 2)
    first = staff.get("queue/")
    assert listed(first) == [soon.id, late.id]
    assert listed(staff.get("queue/" + first.context["paged"].next_url)) == [high.id]


def test_filters_are_read_from_the_url_and_ride_on_to_the_card(acme, staff, tainted):
    mail, other = tainted.send(), public_taint(acme).call("delete_file")
    assert listed(staff.get("queue/", tool="delete_file")) == [other.id]
    assert listed(staff.get("queue/", user="user-1", agent="agent")) == [mail.id]
    assert listed(staff.get("queue/", run=tainted.id)) == [mail.id]
    assert f"{other.id}/?risk=high" in staff.get("queue/", risk="high").html
    assert "No call matches" in staff.get("queue/", tool="none").words
    assert "risk is one of" in staff.get("queue/", 400, risk="9").words


def test_each_state_has_its_tab(acme, staff, tainted):
    calls = {state: tainted.send() for state in ("queued", "approved", "unknown", "held")}
    for state, call in calls.items():
        Call.objects.filter(id=call.id).update(state=state)
    calls["finished"] = acme.reviewer.reject(tainted.send())
    for state, call in calls.items():
        assert listed(staff.get("queue/", state=state)) == [call.id]


def test_an_overdue_call_leaves_the_queue_without_a_worker(staff, tainted):
    call = tainted.send()
    Call.objects.filter(id=call.id).update(due_at=timezone.now() - timedelta(seconds=1))
    assert listed(staff.get("queue/")) == []
    assert "Expired" in staff.get(f"queue/{call.id}/").words


def test_another_tenant_sees_none_of_it(sign_in, rival, tainted):
    call, outsider = tainted.send(), sign_in(cast=rival)
    assert listed(outsider.get("queue/")) == []
    for path in ("", "edit/", "watch"):
        outsider.get(f"queue/{call.id}/{path}", 404)
    outsider.post("queue/", expect=404, call=f"{call.id}:1")
    outsider.post(f"queue/{call.id}/", expect=404, action="approve", version=1)


def test_bulk_reject_names_what_it_skipped(acme, staff, tainted):
    one, decided, untouched = (tainted.send() for _ in range(3))
    acme.reviewer.approve(decided)
    page = staff.post("queue/", call=[f"{one.id}:1", f"{decided.id}:1"], reason="Not asked for.")
    assert "Rejected 1 call." in page.words
    assert f"Not rejected: send_email ({decided.id}). The call is approved." in page.words
    assert "Not asked for." in acme.agent.poll(one).reason
    assert listed(page) == [untouched.id]


def test_there_is_no_bulk_approval(acme, staff, tainted):
    call = tainted.send()
    staff.post("queue/", call=f"{call.id}:1", action="approve")
    assert acme.agent.poll(call).state == "rejected"


def test_bulk_reject_needs_a_reviewer_and_a_tick_and_keeps_the_reason(sign_in, staff, tainted):
    call, admin = tainted.send(), sign_in("admin")
    assert "Reject ticked" not in admin.get("queue/").words
    admin.post("queue/", expect=403, call=f"{call.id}:1")
    assert 'value="Spam"' in staff.post("queue/", expect=400, reason="Spam").html


@pytest.mark.parametrize("path", ["queue/", "queue/ID/", "queue/ID/edit/"])
def test_the_number_of_queries_does_not_grow(acme, staff, sign_in, tainted, path):
    def queries():
        url = path.replace("ID", call.id)
        with CaptureQueriesContext(connection) as captured:
            staff.get(url)
        return len(captured)

    acme.label("send_email", approvals=5)
    call = tainted.send()
    few = queries()
    for number in range(5):
        tainted.say(f"Message {number}")
        tainted.read(uri=f"https://vendor.test/{number}")
        public_taint(acme).call(f"tool_{number}")
    call = tainted.send(cc=["a@example.com", "b@example.com"])
    for _ in range(3):
        sign_in().post(f"queue/{call.id}/", action="approve", version=1)
    assert queries() == few
