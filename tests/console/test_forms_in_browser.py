"""Double clicks on a slow link, and signing in again, in Chromium."""

import threading

import pytest
from django.contrib.sessions.models import Session

from agents.models import Key
from console.pages import keys as key_pages
from memory.models import Record
from tests.cast import Api
from tests.console.people import PASSWORD


def sign_in_again(page, staff):
    assert "Your session had ended" in page.inner_text("main")
    page.fill("[name=login]", staff.person.username)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Your form was not saved")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_double_click_on_rotate_shows_the_one_new_key(
    browser, live_server, staff, run, monkeypatch, scripts
):
    made, clicked, show = threading.Event(), threading.Event(), key_pages.show_secret

    def slowly(*args, **kwargs):
        made.set()
        clicked.wait(20)
        return show(*args, **kwargs)

    monkeypatch.setattr(key_pages, "show_secret", slowly)
    with browser.new_context(java_script_enabled=scripts) as context:
        session = staff.http.cookies["sessionid"].value
        context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
        page, posts = context.new_page(), []
        page.on("request", lambda sent: sent.method == "POST" and posts.append(sent))
        page.goto(live_server.url + staff.url(f"keys/{Key.objects.get().id}/"))
        page.select_option("[name=hours]", "0")
        page.hover("text=Rotate key")
        for _ in range(2):
            page.mouse.down()
            page.mouse.up()
            assert made.wait(20)
        clicked.set()
        secret = page.inner_text("#secret")
        assert scripts or len(posts) == 2
        page.reload()
        assert page.inner_text("#secret") == secret
    assert Api(secret).get(f"/runs/{run.id}").state == "active"
    assert Key.objects.count() == 2


def test_a_form_is_filled_in_again_after_signing_in(browse, staff, run):
    page = browse("memory/procedure/")
    page.fill("[name=user]", "user-1")
    page.fill("[name=text]", "First.\nSecond.")
    Session.objects.all().delete()
    page.click("text=Send for approval")
    sign_in_again(page, staff)
    page.wait_for_selector("#draft", state="hidden")
    assert not Record.objects.exists()
    page.click("text=Send for approval")
    page.wait_for_url("**/records/*/")
    assert Record.objects.get().text == "First.\nSecond."


def test_of_several_forms_the_one_that_was_sent_is_filled_in(browse, staff):
    page = browse("keys/")
    page.select_option("#own_days", "30")
    page.check("#own_scopes_0")
    Session.objects.all().delete()
    page.click("text=Create personal key")
    sign_in_again(page, staff)
    page.wait_for_selector("#draft", state="hidden")
    assert [page.input_value(f"#{form}_days") for form in ("own", "agent")] == ["30", "90"]
    assert [page.is_checked(f"#{form}_scopes_0") for form in ("own", "agent")] == [True, False]


def test_what_has_no_form_any_more_stays_readable(acme, browse, staff, queued):
    page = browse(f"queue/{queued.id}/")
    page.fill("[name=reason]", "Wrong recipient.")
    Session.objects.all().delete()
    page.keyboard.press("Enter")
    page.wait_for_url("**/login/**")
    acme.reviewer.approve(queued)
    sign_in_again(page, staff)
    assert "Wrong recipient." in page.inner_text("#draft")
