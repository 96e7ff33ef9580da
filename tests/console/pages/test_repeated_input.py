"""A double click, a double tap or a held key decides one thing, never the one that comes next."""

import time

import pytest
from playwright.sync_api import expect

from agents.models import Call
from tests.support.cast import MAIL
from tests.support.dispatch import outbox_to
from tests.support.pages import refresh

LEAD, SPY = "lead@example.com", "spy@evil.test"
STOP_THE_CLOCK = "addEventListener('DOMContentLoaded', () => document.getAnimations()[0]?.pause())"


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 900}, has_touch=True)
    context.set_default_timeout(20_000)
    yield context.new_page()
    context.close()


@pytest.fixture
def delivered(acme, smtp_server):
    """Lets the worker do all that it may, and gives the addresses that the mail server got."""
    outbox = outbox_to(acme, smtp_server)

    def delivered():
        for call in Call.objects.filter(executor="smtp"):
            outbox.deliver(call)
        return [address for each in smtp_server.envelopes for address in each.rcpt_tos]

    return delivered


def button(page, name):
    return page.locator("main button:visible").filter(has_text=name).first


def centre(element):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def set_pause(page, action):
    """Set the clock of a page's opening pause, so that no test depends on the machine's speed."""
    page.evaluate(f"document.querySelector('main').getAnimations().forEach((it) => {action})")


def posts_from(page, act):
    """The forms that `act` makes the page submit, whether or not their requests have left yet."""
    page.evaluate("window.sent = 0; addEventListener('submit', (e) => sent += !e.preventDefault())")
    act()
    return page.evaluate("sent")


def hit(page, name, device="mouse"):
    """A press on the very place of a button, as when it has appeared under the pointer."""
    press = page.mouse.click if device == "mouse" else page.touchscreen.tap
    press(*centre(button(page, name)))


@pytest.mark.parametrize(("gap", "latency"), [(300, 0), (1000, 0), (300, 800)])
def test_a_double_click_on_approve_sends_one_mail(acme, browse, delivered, tainted, gap, latency):
    warm_up, _, last = tainted.send(), tainted.send(to=LEAD), tainted.send(to=SPY)
    page = browse(f"queue/{warm_up.id}/")
    with page.expect_navigation():  # from here on, each card has its buttons in the same place
        button(page, "Reject").click()
    button(page, "Approve").hover()
    link = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1, "latency": latency}
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", link)
    for _ in range(3):
        page.mouse.down()
        page.mouse.up()
        time.sleep(gap / 1000)
    expect(page.locator("main > .notice").filter(has_text="approved").first).to_be_visible(
        timeout=20_000
    )
    assert delivered() == [LEAD]
    assert acme.agent.poll(last).state == "queued"


@pytest.mark.parametrize(("verdict", "device"), [("Approve", "touch"), ("Reject", "mouse")])
def test_the_next_card_takes_no_press_during_its_pause(
    browse, page, delivered, tainted, verdict, device
):
    if device == "touch":
        page.set_viewport_size({"width": 390, "height": 800})
    first, second = tainted.send(to=LEAD), tainted.send(to="next@example.com")
    page.add_init_script(STOP_THE_CLOCK)
    browse(f"queue/{first.id}/")
    set_pause(page, "it.finish()")
    with page.expect_navigation():
        hit(page, verdict, device)
    for name in ("Approve", "Reject", "Cancel the call"):
        assert posts_from(page, lambda name=name: hit(page, name, device)) == 0
    page.mouse.click(*centre(page.get_by_role("link", name="Edit")))
    assert page.url.endswith(f"/{second.id}/")
    set_pause(page, "it.finish()")
    assert posts_from(page, lambda: hit(page, "Approve", device)) > 0
    assert delivered() == [LEAD] * (verdict == "Approve")


def test_a_held_key_decides_one_call(browse, delivered, tainted):
    first, _ = tainted.send(to=LEAD), tainted.send(to=SPY)
    page = browse(f"queue/{first.id}/")
    page.keyboard.down("a")
    with page.expect_navigation():
        page.keyboard.down("Enter")

    def repeat():
        for key in ("a", "Enter") * 2:
            page.keyboard.down(key)
        page.keyboard.up("a")
        page.keyboard.press("a")  # the button has the focus, and Enter is still held
        page.keyboard.down("Enter")

    assert posts_from(page, repeat) == 0
    assert delivered() == [LEAD]


def test_a_version_that_refused_the_first_click_does_not_take_the_second(
    acme, browse, page, delivered, tainted
):
    acme.label("send_email", approvals=2)
    call = tainted.send(to=LEAD)
    page.add_init_script(STOP_THE_CLOCK)
    browse(f"queue/{call.id}/")
    acme.reviewer.approve(call, arguments={**MAIL, "to": SPY})
    set_pause(page, "it.finish()")
    with page.expect_navigation():
        hit(page, "Approve")
    assert posts_from(page, lambda: hit(page, "Approve")) == 0
    assert delivered() == []


def test_a_double_click_on_request_again_does_not_approve(acme, browse, page, tainted):
    call = acme.reviewer.act("cancel", tainted.send())
    page.add_init_script(STOP_THE_CLOCK)
    browse(f"queue/{call.id}/")
    set_pause(page, "it.finish()")
    with page.expect_navigation():
        hit(page, "Request again")
    assert posts_from(page, lambda: hit(page, "Approve")) == 0


def test_a_card_opened_by_a_click_takes_no_click_until_the_clicking_stops(browse, page, queued):
    page.add_init_script(STOP_THE_CLOCK)
    browse("queue/")
    with page.expect_navigation():
        page.click("[data-row]")
    set_pause(page, "it.currentTime = 1400")
    assert posts_from(page, lambda: hit(page, "Approve")) == 0
    assert page.evaluate("document.getAnimations()[0].currentTime") == 0
    set_pause(page, "it.finish()")
    assert posts_from(page, lambda: hit(page, "Approve")) > 0


def test_any_page_that_answers_a_form_pauses_too(browse, page, tainted):
    tainted.send(), tainted.send()
    page.add_init_script(STOP_THE_CLOCK)
    browse("queue/").locator("[name=call]").first.check()
    with page.expect_navigation():
        hit(page, "Reject ticked")
    assert posts_from(page, lambda: hit(page, "Reject ticked")) == 0


def test_news_of_a_change_moves_no_button_under_the_pointer(browse, queued):
    page = browse(f"queue/{queued.id}/")
    place = centre(button(page, "Reject"))
    Call.objects.filter(id=queued.id).update(flagged=True)
    refresh(page)
    expect(page.get_by_text("Look at it again")).to_be_in_viewport()
    assert centre(button(page, "Reject")) == place


def test_a_poll_never_puts_an_approve_button_on_an_open_card(staff, queued):
    headers = {"X-Showing": "approved:1::False", "HX-Request": "true"}
    answer = staff.http.get(staff.url(f"queue/{queued.id}/watch"), headers=headers)
    assert "HX-Redirect" not in answer.headers
    assert b"Look at it again" in answer.content
