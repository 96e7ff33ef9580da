"""Double clicks on a slow link, the Back button, and signing in again, in Chromium."""

import threading

import pytest
from django.contrib.sessions.models import Session

from agents.identity import members
from agents.models import Key
from console.pages import keys as key_pages
from memory.models import Record
from tests.support.cast import Api
from tests.support.people import PASSWORD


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


def test_back_does_not_put_old_roles_over_a_colleagues_removal(acme, browse):
    kim = members.add_member(actor=acme.operator, name="Kim", roles=["reviewer"])
    page = browse(f"people/{kim.id}/")
    page.check("[value=admin]")
    page.click("text=Save roles")
    page.wait_for_selector("text=Saved the roles")
    members.set_roles(actor=acme.operator, member=kim, roles=[])
    page.go_back()
    page.check("[value=security]")
    page.click("text=Save roles")
    page.wait_for_selector("text=Saved the roles")
    kim.refresh_from_db()
    assert kim.roles == ["security"]


def test_back_does_not_move_a_tick_to_another_call(acme, browse, tainted):
    calls = [tainted.send(subject=subject) for subject in "ab"]
    page = browse("queue/")
    page.check(f"[type=checkbox][value^={calls[0].id}]")
    browse("keys/")
    acme.reviewer.approve(calls[0])
    page.go_back()
    assert not page.is_checked(f"[type=checkbox][value^={calls[1].id}]")


def test_a_form_on_a_page_that_the_browser_kept_for_back_is_no_repeat(browse):
    """Chromium loads the page anew, so its part is played here: the same form, shown again."""
    page = browse("keys/")
    form = page.locator("form", has_text="Create personal key")
    send = "f => fetch('', {method: 'POST', body: new FormData(f, f.querySelector('button'))})"
    for _ in range(2):
        form.evaluate(send)
    assert Key.objects.count() == 1
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    form.evaluate(send)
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
