import pytest
from django.test import Client

from agents.identity.members import add_member, invite, set_roles
from agents.models import Person
from tests.support.accounts import NEW_LOGIN, attempt
from tests.support.people import PASSWORD, read


@pytest.fixture
def link(acme):
    member = add_member(actor=acme.operator, name="Kim", roles=["reviewer"])
    return f"/join/{invite(actor=acme.operator, member=member)}"


def test_the_root_leads_to_sign_in_and_then_to_the_queue(staff):
    assert "Sign in" in read(Client().get("/", follow=True)).words
    assert attempt(staff.person, PASSWORD).request["PATH_INFO"] == "/t/acme/queue/"


def test_guessing_is_limited_whatever_host_is_named(staff):
    for port in range(5):
        assert "not correct" in attempt(staff.person, "no", HTTP_HOST=f"localhost:{port}").words
    assert "Too many failed" in attempt(staff.person, PASSWORD).words


@pytest.mark.parametrize("path", ["signup/", "password/reset/", "email/"])
def test_there_is_no_sign_up_or_reset_by_mail(db, path):
    assert "Not found" in read(Client().get(f"/accounts/{path}"), 404).words


def test_a_password_can_be_changed_but_not_to_a_weak_one(staff):
    path = "/accounts/password/change/"
    assert "too short" in staff.post(path, oldpassword=PASSWORD, password1="a", password2="a").words
    assert "not your current password" in staff.post(path, NEW_LOGIN, oldpassword="wrong").words
    assert (
        "changed. Sign-in and security" in staff.post(path, NEW_LOGIN, oldpassword=PASSWORD).words
    )
    assert "Review queue" in attempt(staff.person, NEW_LOGIN["password1"]).words


def test_signing_out_ends_the_session(staff):
    staff.post("/accounts/logout/")
    assert staff.get("queue/").request["PATH_INFO"] == "/accounts/login/"
    assert staff.http.get("/t/acme/counts", headers={"HX-Request": "true"}).status_code == 401


def test_an_invitation_makes_one_login_once(link):
    browser = Client()
    assert "invited as Kim" in read(browser.get(link)).words
    assert "You have joined acme" in read(browser.post(link, NEW_LOGIN, follow=True)).words
    assert "has been used" in read(Client().post(link, {**NEW_LOGIN, "username": "eve"}), 404).words
    assert [person.username for person in Person.objects.all()] == ["kim"]


def test_a_weak_password_does_not_use_up_the_invitation(link):
    answer = read(Client().post(link, {**NEW_LOGIN, "password1": "short", "password2": "short"}))
    assert "too short" in answer.words
    assert 'value="kim"' in answer.html
    read(Client().get(link))


def test_an_existing_login_joins_a_second_tenant_and_can_switch(link, sign_in, rival):
    page = sign_in("admin", cast=rival).post(link)
    assert page.request["PATH_INFO"] == "/t/acme/queue/"
    assert 'href="/t/acme-corp/queue/"' in page.html


def test_a_person_whose_roles_were_taken_sees_nothing(acme, staff):
    set_roles(actor=acme.operator, member=staff.member, roles=[])
    staff.get("queue/", 404)
    assert "no role in any tenant" in staff.get("/").words


def test_another_tenant_looks_like_one_that_does_not_exist(staff, rival):
    assert staff.get("/t/acme-corp/queue/", 404).words == staff.get("/t/none/queue/", 404).words


def test_pages_forbid_inline_code_and_are_not_stored(staff):
    headers = staff.get("queue/").headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert "no-store" in headers["Cache-Control"]


@pytest.mark.parametrize("query", [{"after": "nonsense"}, {"tool": "a\0"}])
def test_a_damaged_link_gets_a_message(staff, query):
    assert "That did not work" in staff.get("queue/", 400, **query).words
