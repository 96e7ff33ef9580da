from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone
from playwright.sync_api import expect

from agents.calls import reservations
from agents.errors import Conflict
from agents.models import Call, Reservation
from tests.support.pages import listed, refresh


def test_a_reserved_call_must_be_taken_over_before_another_decides(acme, fay, queued):
    assert fay.act("reserve", queued).reserved_by.name == "Fay"
    other = acme.reviewer
    assert other.act("reserve", queued, expect=409).code == "reserved"
    assert other.approve(queued, expect=409).code == "reserved"
    assert other.act("unreserve", queued).reserved_by.name == "Fay"
    assert other.act("reserve", queued, take_over=True).reserved_by.name == "reviewer"
    fay.reject(queued, expect=409)
    assert other.approve(queued).state == "approved"
    assert other.act("reserve", queued, expect=409).code == "wrong_state"


@pytest.mark.parametrize("ending", ["lapse", "give up", "vote"])
def test_a_reservation_ends(acme, fay, tainted, ending):
    acme.label("send_email", approvals=2)
    call = tainted.send()
    fay.act("reserve", call)
    if ending == "lapse":
        Reservation.objects.update(until=timezone.now())
    elif ending == "vote":
        fay.approve(call)
    else:
        fay.act("unreserve", call)
    assert acme.reviewer.reject(call).state == "rejected"


def test_others_see_who_has_it_and_are_not_taken_to_it(fay, staff, tainted):
    first, taken, last = (tainted.send() for _ in range(3))
    fay.act("reserve", taken)
    assert "Reserved by Fay" in staff.get("queue/").words
    assert listed(staff.get("queue/", show="mine")) == [first.id, last.id]
    page = staff.post(f"queue/{first.id}/", action="approve", version=1)
    assert page.context["call"].id == last.id


def test_an_open_card_learns_of_a_reservation_and_takes_it_over(browse, acme, fay, queued):
    page = browse(f"queue/{queued.id}/")
    fay.act("reserve", queued)
    refresh(page)
    expect(page.get_by_role("alert").first).to_contain_text("reserved by Fay")
    with page.expect_navigation():
        page.get_by_text("Look at it again").click()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    for key in "ma":
        page.keyboard.press(key)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    assert acme.agent.poll(queued).state == "approved"


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_of_racing_reviewers_one_gets_the_call(acme, queued):
    call = Call.objects.select_related("run").get(id=queued.id)

    def reserve(actor):
        try:
            reservations.reserve(actor=actor, call=call)
        except Conflict:
            return False
        finally:
            connection.close()
        return True

    actors = [acme.key("reviewer", f"r{number}").actor for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(reserve, actors)) == 1
