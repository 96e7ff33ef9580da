import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.test import Client

from agents.actors import Actor
from agents.calls.groups import save_group
from agents.identity import keys
from agents.identity.members import add_member, invite
from agents.models import AuditEvent, Member, Person
from console import environment
from tests.support.cast import Api
from tests.support.people import read


@pytest.fixture
def arrive(acme, provider):
    def arrive(*groups, expect=200, browser=None, start="", **claims):
        provider.claims = {"sub": "1", "preferred_username": "kim", "groups": groups, **claims}
        browser = browser or Client()
        away = browser.get(f"/accounts/sso/login/{start}")["Location"]
        back = httpx.get(away, trust_env=False).headers["Location"]
        read(browser.get(back, follow=True), expect)
        return browser

    return arrive


def roles():
    return {(each.tenant.slug, each.name): each.roles for each in Member.objects.all()}


def test_the_button_signs_in_under_the_content_security_policy(acme, provider, site, page):
    provider.claims = {"sub": "1", "email": "kim@example.com", "groups": ["support"]}
    page.goto(f"{site}/t/acme/keys/")
    page.click("text=Sign in with Acme ID")
    page.wait_for_url("**/t/acme/keys/")
    assert "kim@example.com" in page.inner_text(".menu summary")


def test_groups_give_roles_in_each_tenant(arrive, rival):
    arrive("support", "platform team", "soc", "chess club")
    expected = {("acme", "kim"): ["reviewer", "admin"], ("acme-corp", "kim"): ["security"]}
    assert roles() == expected
    arrive("support", "platform team", "soc", preferred_username="renamed")
    assert roles() == expected


def test_groups_may_come_in_the_id_token_under_another_name(arrive, provider, settings):
    settings.OIDC_GROUPS_CLAIM, provider.token_claims = "roles", {"roles": "support"}
    arrive("platform team")
    assert roles() == {("acme", "kim"): ["reviewer"]}


@pytest.mark.parametrize(
    ("demands", "listed"),
    [
        ("basic", None),
        ("basic", ["client_secret_basic"]),
        ("basic", ["client_secret_post", "client_secret_basic"]),
        ("unescaped", ["client_secret_basic"]),
        ("post", ["client_secret_post", "client_secret_basic"]),
        ("post", ["client_secret_post"]),
    ],
)
def test_the_secret_is_given_as_the_provider_demands(arrive, provider, demands, listed):
    provider.demands = demands
    provider.metadata = {"token_endpoint_auth_methods_supported": listed}
    arrive("support")
    assert roles() == {("acme", "kim"): ["reviewer"]}


def test_a_provider_needs_no_userinfo_endpoint(arrive, provider):
    provider.metadata = {"userinfo_endpoint": None}
    provider.token_claims = {"groups": ["support"], "email": "kim@example.com"}
    arrive()
    assert roles() == {("acme", "kim@example.com"): ["reviewer"]}


@pytest.mark.parametrize("pointer", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_the_provider_leaves_out_cost_no_role(arrive, provider, pointer):
    arrive("support")
    del provider.claims["groups"]
    provider.token_claims, browser = pointer, Client()
    away = browser.get("/accounts/sso/login/")["Location"]
    page = read(browser.get(httpx.get(away, trust_env=False).headers["Location"]), 403)
    assert "left out your groups" in page.words
    assert "_auth_user_id" not in browser.session
    assert roles() == {("acme", "kim"): ["reviewer"]}


def test_a_lost_group_takes_its_role_and_its_keys_for_good(arrive):
    earlier = arrive("support", "platform team")
    kim = Actor.of_member(Member.objects.get())
    admin, reviewer = (
        Api(keys.create_own_key(actor=kim, role=r)[1]) for r in ("admin", "reviewer")
    )
    arrive("support")
    read(earlier.get("/t/acme/people/"), 403)
    reviewer.get("/calls")
    arrive("support", "platform team")
    admin.get("/calls", 401)
    assert AuditEvent.objects.get(action="key.revoked").actor_name == "single sign-on"


def test_a_reviewer_who_loses_the_role_at_the_provider_leaves_their_review_groups(acme, arrive):
    arrive("support")
    group = save_group(actor=acme.operator, name="Pay", members=[Member.objects.get().id], tools=[])
    arrive("platform team")
    arrive("support")
    assert not group.seats.exists()


def test_a_name_that_is_taken_in_another_case_gets_a_number(arrive, sign_in):
    sign_in("admin", name="Kim")
    arrive("support")
    assert roles() == {("acme", "Kim"): ["admin"], ("acme", "kim (2)"): ["reviewer"]}


def test_losing_every_group_shuts_out_open_sessions_too(arrive):
    earlier = arrive("support")
    assert "_auth_user_id" not in arrive(expect=403).session
    read(earlier.get("/t/acme/queue/"), 404)


@pytest.mark.parametrize("groups", [None, [], ["Support"], "support team", ["newcomers"], [{}]])
def test_a_person_with_no_mapped_group_gets_nothing(arrive, provider, groups):
    provider.token_claims = {"groups": groups}
    assert "_auth_user_id" not in arrive(expect=403).session
    assert not Person.objects.exists()


def test_a_local_login_is_not_taken_over_by_name_mail_or_linking(arrive, sign_in):
    local = sign_in("admin", name="kim")
    Person.objects.update(username="kim", email="kim@example.com")
    claims = {"email": "kim@example.com", "email_verified": True}
    for browser in (Client(), local.http):
        arrive("support", browser=browser, start="?process=connect", **claims)
        assert browser.session["_auth_user_id"] != str(local.person.id)
    assert roles() == {("acme", "kim"): ["admin"], ("acme", "kim (2)"): ["reviewer"]}


def test_two_subjects_with_one_name_are_two_people(arrive):
    arrive("platform team")
    arrive("support", sub="2")
    assert roles() == {("acme", "kim"): ["admin"], ("acme", "kim (2)"): ["reviewer"]}


@pytest.mark.parametrize("wrong", [{"aud": "other"}, {"iss": "other"}, {"exp": 1}, {"sub": "2"}])
def test_a_token_that_is_not_for_this_sign_in_is_refused(arrive, provider, wrong):
    provider.token_claims = wrong
    arrive("support", expect=401)
    assert not Person.objects.exists()


def test_an_answer_that_this_browser_did_not_ask_for_is_refused(acme, provider):
    read(Client().get("/accounts/sso/callback/?code=a&state=b"), 401)


def test_such_a_login_has_no_way_round_the_provider(acme, rival, arrive, settings):
    settings.SECOND_FACTOR_REQUIRED = True
    browser = arrive("support")
    assert "Review queue" in read(browser.get("/t/acme/queue/")).words
    read(browser.get("/accounts/password/change/"), 403)
    read(browser.get("/accounts/security/webauthn/add/"), 403)
    member = add_member(actor=rival.operator, name="Kim", roles=["admin"])
    read(browser.post(f"/join/{invite(actor=rival.operator, member=member)}"), 403)
    with pytest.raises(CommandError, match="identity provider"):
        call_command("person", "reset-password", "sso:kim")


def test_a_provider_that_is_down_gets_a_message(db, provider):
    provider.server_close()
    assert "does not answer" in read(Client().get("/accounts/sso/login/"), 502).words


def test_without_a_provider_there_is_no_such_page(db):
    read(Client().get("/accounts/sso/login/"), 404)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PRATIQUE_OIDC_ISSUER", "http://id.example.com"),
        ("PRATIQUE_OIDC_CLIENT_SECRET", ""),
        ("PRATIQUE_OIDC_ROLES", '{"acme": {"agent": ["bots"]}}'),
        ("PRATIQUE_OIDC_ROLES", '{"acme": {"admin": "staff"}}'),
        ("PRATIQUE_OIDC_ROLES", "acme=staff"),
        ("PRATIQUE_OIDC_ROLES", "[]"),
    ],
)
def test_a_bad_setting_is_named(provider, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name):
        (environment.oidc_apps(), environment.oidc_roles())
