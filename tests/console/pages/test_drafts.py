"""A form that is sent after its session has ended."""

import html
import re
from datetime import timedelta

import httpx
import pytest
from django.contrib.sessions.models import Session
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from agents.dispatch.connectors import secret_of
from agents.identity.members import set_roles
from agents.models import Connector, SealedForm
from console.pages.common import sealed
from memory.models import Record
from tests.console.pages.filling import form_on
from tests.contract.sending import stored
from tests.support.people import PASSWORD, read
from tests.support.tools import NEW_SMTP, SMTP_FORM, tool

TEXT = "Check the totals <b>twice</b>."


@pytest.fixture
def staff(staff):
    staff.http.handler.enforce_csrf_checks = True
    return staff


def end_sessions():
    Session.objects.update(expire_date=timezone.now())


def sign_in_on(page, who):
    return form_on(page, "Sign in").send(login=who.person.username, password=PASSWORD)


def interrupted(who, form, **typed):
    """The page that follows sending `form` while signed out, and signing in again."""
    end_sessions()
    page = form.send(**typed)
    assert "Your session had ended, so nothing was saved" in page.words
    return sign_in_on(page, who)


@pytest.fixture
def procedure(staff, run):
    return form_on(staff.get("memory/procedure/"), "Send for approval")


def test_what_was_typed_comes_back_and_is_not_applied(staff, procedure):
    page = interrupted(staff, procedure, user="user-1", text=TEXT)
    assert page.request["PATH_INFO"] == "/t/acme/memory/procedure/"
    assert "Your form was not saved" in page.words
    assert TEXT in page.words
    assert "<b>" not in page.html
    assert not Record.objects.exists()
    assert "totals" not in str([stored(), dict(staff.http.session)])


def test_a_sign_in_in_another_tab_does_not_cost_the_form(staff, procedure):
    end_sessions()
    sign_in_on(staff.get("queue/"), staff)  # it changes the CSRF token
    assert TEXT in procedure.send(user="user-1", text=TEXT).words
    assert not Record.objects.exists()
    preview = staff.http.post(procedure.action, procedure.data(), headers={"HX-Request": "true"})
    assert preview.status_code == 401


def test_single_sign_on_leads_back_to_the_draft_too(acme, provider):
    def sign_in_with_the_provider(page):
        link = html.unescape(re.search(r'href="(/accounts/sso/login/[^"]*)"', page.html)[1])
        back = httpx.get(page.client.get(link)["Location"], trust_env=False).headers["Location"]
        return read(page.client.get(back, follow=True))

    provider.claims = {"sub": "1", "groups": ["platform team"]}
    page = sign_in_with_the_provider(read(Client().get("/t/acme/memory/procedure/", follow=True)))
    end_sessions()
    page = form_on(page, "Send for approval").send(text=TEXT)
    assert TEXT in sign_in_with_the_provider(page).words


@pytest.mark.parametrize("with_cookies", [True, False])
def test_a_form_from_another_site_leaves_no_draft_and_no_session(staff, procedure, with_cookies):
    browser = staff.http if with_cookies else Client(enforce_csrf_checks=True)
    sent = browser.post(procedure.action, procedure.data(), headers={"Origin": "http://a.test"})
    assert sent.status_code == 403
    assert "sessionid" not in sent.cookies
    assert not SealedForm.objects.exists()


def test_clearing_the_cookies_does_not_cost_the_form(staff, procedure):
    staff.http.cookies.clear()
    assert TEXT in interrupted(staff, procedure, text=TEXT).words


def test_only_the_same_person_gets_it_back(staff, sign_in, procedure):
    page = interrupted(sign_in(), procedure, user="user-1", text=TEXT)
    assert "filled in under another login" in page.words
    assert "totals" not in page.html
    assert "totals" not in procedure.send(user="user-1", text=TEXT).html
    assert not Record.objects.exists()

    staff.http.cookies = page.client.cookies
    assert TEXT in sign_in_on(form_on(page, "Change login").send(), staff).words


def test_a_secret_is_not_kept_and_the_page_asks_for_it(staff):
    form = form_on(staff.get(NEW_SMTP), "Save")
    page = interrupted(staff, form, **SMTP_FORM, secret="hunter2")
    assert "Passwords, secrets and files are not kept" in page.words
    assert "hunter2" not in str([page.html, page.wsgi_request.draft])
    form_on(page, "Save").send(secret="hunter3")
    connector = Connector.objects.get()
    assert (connector.options["host"], secret_of(connector)) == (SMTP_FORM["host"], "hunter3")
    assert "no longer kept" in staff.get(page.wsgi_request.draft.url).words


def test_a_draft_does_not_undo_what_changed_meanwhile(acme, staff, sign_in):
    kim = sign_in("reviewer", "admin").member
    form = form_on(staff.get(f"people/{kim.id}/"), "Save roles")
    set_roles(actor=acme.operator, member=kim, roles=["reviewer"])
    end_sessions()
    login = form_on(form.send(roles=["reviewer", "admin", "security"]), "Sign in")
    page = login.send(expect=409, login=staff.person.username, password=PASSWORD)
    assert form_on(page, "Save roles")["roles"] == ["reviewer", "security"]


def test_a_review_edit_comes_back_on_top_of_a_colleagues(acme, staff, tainted):
    acme.label("send_email", approvals=2)
    call = tainted.send()
    form = form_on(staff.get(f"queue/{call.id}/edit/"), "Approve with these changes")
    acme.reviewer.approve(call, arguments={**call.arguments, "subject": "Theirs"})
    page = interrupted(staff, form, **{"arg.body": TEXT})
    assert acme.agent.poll(call).state == "queued"
    assert "What you entered" not in page.words
    form_on(page, "Approve with these changes").send()
    now = acme.agent.poll(call).arguments
    assert (now["subject"], now["body"]) == ("Theirs", TEXT)


def test_an_import_comes_back_as_its_preview(acme, staff):
    file = SimpleUploadedFile("l.toml", b"[tools.pay]\napprovals = 3")
    preview = form_on(staff.get("tools/file/"), "Preview the import").send(file=file)
    page = interrupted(staff, form_on(preview, "Import the policy"))
    assert tool(acme, "pay").label.approvals != 3
    form_on(page, "Import the policy").send()
    assert tool(acme, "pay").label.approvals == 3


def test_a_session_that_lacks_a_required_factor_keeps_the_form_too(staff, procedure, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    url = staff.http.post(procedure.action, procedure.data(text=TEXT))["Location"]
    settings.SECOND_FACTOR_REQUIRED = False
    assert TEXT in staff.get(url).words


def test_a_draft_expires_and_is_deleted(staff, procedure):
    url = interrupted(staff, procedure, text=TEXT).wsgi_request.draft.url
    SealedForm.objects.update(created_at=timezone.now() - sealed.LIFE - timedelta(seconds=1))
    old = SealedForm.objects.get()
    assert "totals" not in staff.get(url).html
    form_on(staff.get("memory/namespaces/"), "Create").send(name="sales")
    assert old not in SealedForm.objects.all()
