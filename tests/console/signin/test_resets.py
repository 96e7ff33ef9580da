"""Changes to a login: each is audited, and a reset really lets its person back in."""

import io
import re

import httpx
import pytest
from django.core.management import call_command
from django.test import Client

from agents.models import AuditEvent, Person
from tests.support.accounts import NEW_LOGIN, SECURITY, attempt, enrol, gets_in
from tests.support.people import PASSWORD, read

pytestmark = pytest.mark.django_db(transaction=True)  # allauth signals on commit


def reset(what, username):
    output = io.StringIO()
    call_command("person", f"reset-{what}", username, stdout=output)
    return output.getvalue().strip()


def test_a_password_change_is_audited_in_each_tenant(staff, rival):
    staff.person.memberships.create(tenant=rival.tenant, name="Samuel", roles=["admin"])
    staff.post("/accounts/password/change/", NEW_LOGIN, oldpassword="wrong")
    staff.post("/accounts/password/change/", NEW_LOGIN, oldpassword=PASSWORD)
    events = AuditEvent.objects.filter(action="member.password_changed")
    rows = sorted(events.values_list("tenant__slug", "actor_name"))
    assert rows == [("acme", "Sam"), ("acme-corp", "Samuel")]
    assert Person.objects.get().password not in str(list(events.values()))


def test_the_use_of_a_recovery_code_is_audited_without_the_code(staff):
    _, codes = enrol(staff)
    assert gets_in(staff, codes[2])
    event = AuditEvent.objects.get(action="member.recovery_code_used")
    assert (event.actor_name, event.detail["used"]) == ("Sam", [2])


@pytest.mark.parametrize("removed_by", ["operator", "person"])
@pytest.mark.parametrize("next_step", ["reload", "code"])
def test_a_browser_at_the_code_prompt_can_sign_in_once_the_factor_is_gone(
    staff, removed_by, next_step
):
    enrol(staff)
    browser, login = Client(), {"login": staff.person.username, "password": PASSWORD}
    prompt = browser.post("/accounts/login/", login)["Location"]
    if removed_by == "operator":
        reset("second-factor", staff.person.username)
    else:
        staff.post(f"{SECURITY}totp/deactivate/")
    send = browser.get if next_step == "reload" else browser.post
    assert 'name="password"' in read(send(prompt, {"code": "123456"}, follow=True)).html
    assert "Review queue" in read(browser.post("/accounts/login/", login, follow=True)).words


def test_a_password_reset_unlocks_that_login_and_no_other(staff, sign_in):
    other = sign_in()
    for person, address in [(staff.person, "192.0.2.1"), (other.person, "192.0.2.2")]:
        for _ in range(5):
            attempt(person, "a wrong guess", REMOTE_ADDR=address)
    assert "Too many failed" in attempt(staff.person, PASSWORD).words
    password = reset("password", staff.person.username)
    assert "Review queue" in attempt(staff.person, password).words
    assert "Too many failed" in attempt(other.person, PASSWORD).words


def test_a_reset_of_factors_lets_someone_who_guessed_at_codes_enrol_again(staff):
    enrol(staff)
    assert not any(gets_in(staff, "000000") for _ in range(5))
    reset("second-factor", staff.person.username)
    staff.http.force_login(staff.person)
    assert len(enrol(staff)[1]) == 10


@pytest.mark.parametrize("what", ["password", "second-factor"])
def test_a_reset_finds_a_username_in_any_case(staff, what):
    reset(what, f" {staff.person.username.upper()} ")
    event = AuditEvent.objects.get(action__endswith="_reset")
    assert (event.subject, event.detail["login"]) == (staff.member.id, staff.person.username)


def test_a_password_is_reset_even_while_redis_is_down(staff, settings, tmp_path, caplog):
    backend = "django.core.cache.backends.redis.RedisCache"
    settings.CACHES = {"default": {"BACKEND": backend, "LOCATION": f"unix://{tmp_path}/none"}}
    password = reset("password", staff.person.username)
    assert Person.objects.get().check_password(password)
    assert "lockout" in caplog.text


def test_the_command_unlocks_a_login_in_a_running_server(make_stack):
    """On SQLite the two processes share a file cache, and on PostgreSQL they share Redis."""
    stack = make_stack()
    username, password = stack.tenant().login()
    with httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
        form = browser.get("/accounts/login/").text
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]

        def sign_in(password):
            fields = {"csrfmiddlewaretoken": token, "login": username, "password": password}
            return browser.post("/accounts/login/", data=fields)

        for _ in range(5):
            sign_in("a wrong guess")
        assert "Too many failed" in sign_in(password).text
        new = stack.cli("person", "reset-password", username.upper()).stdout.strip()
        assert sign_in(new).headers["Location"] == "/"
