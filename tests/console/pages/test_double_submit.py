"""A form that arrives twice, as after a double click on a slow link or a reload."""

import re
from copy import deepcopy
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from agents.dispatch.connectors import secret_of
from agents.identity import members
from agents.models import Connector, Key, Person, SealedForm
from console.pages.common import once
from memory.models import Import
from tests.console.pages.filling import form_on
from tests.contract.sending import stored
from tests.support.accounts import SECURITY, code, gets_in
from tests.support.cast import Api
from tests.support.people import PASSWORD, read
from tests.support.races import at_once


def secret_on(page):
    return re.search(r'<pre id="secret">(.*?)</pre>', page.html, re.DOTALL)[1]


def twice(form, **typed):
    """The secret that both answers show. No table has it."""
    first, second = (form.send(**typed) for _ in range(2))
    secret = secret_on(first)
    assert secret_on(second) == secret
    assert "no-store" in second["Cache-Control"]
    assert secret.split()[0][-16:] not in str(stored())  # of a link, the end of its token
    return secret


@pytest.fixture
def rotation(staff, run):
    return form_on(staff.get(f"keys/{Key.objects.get().id}/"), "Rotate key")


def test_a_rotation_makes_one_key_and_both_answers_show_it(rotation, run):
    assert Api(twice(rotation, hours=0)).get(f"/runs/{run.id}").state == "active"
    assert Key.objects.count() == 2


def test_a_new_key_is_made_once_for_each_time_that_its_page_was_opened(staff):
    made = {twice(form_on(staff.get("keys/"), "Create personal key")) for _ in range(2)}
    assert len(made) == Key.objects.count() == 2


def test_an_invitation_is_made_once(staff):
    link = twice(
        form_on(staff.get("people/"), "Make an invitation link"), name="Kim", roles="reviewer"
    )
    kim = members.invited_member(link.rpartition("/")[2])
    again = twice(form_on(staff.get(f"people/{kim.id}/"), "New invitation link"))
    assert members.invited_member(again.rpartition("/")[2]) == kim


def test_a_webhooks_secret_is_made_once(staff):
    form = form_on(staff.get("tools/connectors/new/webhook/"), "Save")
    shown = twice(form, name="hook", url="https://hooks.example.test/")
    assert shown == secret_of(Connector.objects.get())


@pytest.mark.django_db(transaction=True)
def test_recovery_codes_are_made_once_and_shown_to_both_clicks(staff):
    staff.post("/accounts/reauthenticate/", password=PASSWORD)
    page = staff.get(f"{SECURITY}totp/activate/")
    app = re.search(r"[A-Z2-7]{32}(?=</code>)", page.html)[0]
    first = twice(form_on(page, "Turn on"), code=code(app)).split()
    page = staff.get(f"{SECURITY}recovery-codes/generate/")
    second = twice(form_on(page, "Make new codes")).split()
    assert second[0] not in staff.get(f"{SECURITY}recovery-codes/").html
    assert [gets_in(staff, first[0]), gets_in(staff, second[0])] == [False, True]


def test_a_secret_is_shown_again_only_to_its_person_and_only_briefly(
    rotation, sign_in, monkeypatch
):
    rotation.send()
    for other in (Client(), sign_in().http):
        page = read(other.post(rotation.action, rotation.data()), 409)
        assert "pq_" not in page.html
    later = timezone.now() + timedelta(seconds=once.REPEAT_SECONDS)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "nothing was done again" in rotation.send(expect=409).words
    assert Key.objects.count() == 2


def test_a_secret_is_not_shown_again_to_someone_who_has_lost_a_role(acme, staff, rotation):
    rotation.send()
    members.set_roles(actor=acme.operator, member=staff.member, roles=["reviewer"])
    assert "pq_" not in rotation.send(expect=409).html


def test_what_a_form_did_is_not_told_to_the_next_person_at_that_browser(staff, sign_in):
    form = form_on(staff.get(f"people/{sign_in(name='Kim').member.id}/"), "Save roles")
    assert "Saved the roles of Kim" in form.send().words
    for other in (Client(), sign_in().http):
        assert "Kim" not in read(other.post(form.action, form.data(), follow=True), 409).html


def test_a_second_click_on_sign_out_is_no_error(staff):
    form = form_on(staff.get("keys/"), "Sign out")
    assert [form.send().request["PATH_INFO"] for _ in range(2)] == ["/accounts/login/"] * 2


def test_any_other_form_ends_where_the_first_did_and_says_so(staff):
    form = form_on(staff.get("memory/namespaces/"), "Create")
    staff.http.post(form.action, form.data(name="sales"))  # its redirect is never followed
    words = form.send(name="sales").words
    assert words.count("Created.") == 1
    assert "sent twice, and acted on once" in words


def test_a_refused_form_is_tried_again(acme, staff, sign_in):
    form = form_on(staff.get("memory/namespaces/"), "Create")
    members.set_roles(actor=acme.operator, member=staff.member, roles=["reviewer"])
    form.send(expect=403, name="sales")
    members.set_roles(actor=acme.operator, member=staff.member, roles=["admin"])
    assert "sent twice" not in form.send(name="sales").words


def test_a_file_is_imported_once_and_another_file_is_no_repeat(staff):
    form = form_on(staff.get("memory/imports/"), "Check the file")
    for text in (b"text\nTea\n", b"text\nTea\n", b"text\nMilk\n"):
        form.send(user="ann", file=SimpleUploadedFile("old.csv", text))
    assert Import.objects.count() == 2


def test_joining_twice_is_not_told_that_the_invitation_is_used(acme):
    kim = members.add_member(actor=acme.operator, name="Kim", roles=["reviewer"])
    page = read(Client().get(f"/join/{members.invite(actor=acme.operator, member=kim)}"))
    form = form_on(page, "Create a login and join")
    typed = {"username": "kim", "password1": PASSWORD, "password2": PASSWORD}
    Client().post(form.action, form.data(**typed))  # the browser never got this answer
    assert "You have joined acme" in form.send(**typed).words
    assert Person.objects.count() == 1


def test_a_second_click_on_sign_in_leads_where_the_first_did(staff):
    page = read(Client(enforce_csrf_checks=True).get("/t/acme/keys/", follow=True))
    form, typed = form_on(page, "Sign in"), {"login": staff.person.username, "password": PASSWORD}
    assert [form.send(**typed).request["PATH_INFO"] for _ in range(2)] == ["/t/acme/keys/"] * 2


def test_a_repeat_does_nothing_while_the_first_has_no_answer(rotation, monkeypatch):
    rotation.send()
    SealedForm.objects.update(sealed="")
    monkeypatch.setattr(once, "WAIT_SECONDS", 0)
    assert "the first has not finished" in rotation.send(expect=409).words


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_clicks_that_arrive_together_make_one_key(staff):
    form = form_on(staff.get("keys/"), "Create personal key")

    def click():
        browser = Client()
        browser.cookies = deepcopy(staff.http.cookies)
        return secret_on(read(browser.post(form.action, form.data())))

    assert len(set(at_once(*[click] * 4))) == Key.objects.count() == 1
