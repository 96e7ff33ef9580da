"""Every route, as each role, as another tenant and as nobody, against table.py."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from tests.contract.sending import routes, stored, undone
from tests.contract.table import ANYONE, IN_TENANT, KEYED, OUTSIDE_TENANTS, PAGES, TABLE
from tests.contract.world import KEY_ROLES, STAFF
from tests.support.approvers import User
from tests.support.cast import Answer

pytestmark = pytest.mark.django_db
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
# Ids, times and tokens, which differ between any two answers.
VARYING = re.compile(r"[a-z]+_[0-9a-v]{24}|[A-Za-z0-9]{64}|\d+")


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=str)


def words(response):
    page = response.getvalue().decode().rpartition("<main")[2]
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())[:1000]


def works(row, response):
    return response.status_code == row.status if row.status else response.status_code < 400


def sent_to_sign_in(response):
    return response.status_code == 302 and response["Location"].startswith("/accounts/login/")


@pytest.fixture(scope="module")
def before(world, rival_world):
    return stored()


def test_every_route_is_in_the_table():
    missing = set(routes()) - {row.route for row in TABLE}
    assert not missing, (
        f"Say who may use these routes: {sorted(missing)}. In tests/contract/table.py, add a "
        'row for each method, like post("/runs/{run}/end", AGENT + ADMIN, BODY), whose request '
        "works for those roles. If it needs a new kind of id, seed one in world.py."
    )


@each({row.route: row for row in IN_TENANT}.values())
def test_a_method_that_is_not_in_the_table_is_refused(world, row):
    listed = {other.method for other in IN_TENANT if other.route == row.route}
    for method in set(METHODS) - listed:
        response = replace(row, method=method).filled(world).send(row.client(world, "admin"))
        assert response.status_code == 405, f"Add {method} {row.path} to tests/contract/table.py."


@each(IN_TENANT)
def test_those_who_may_can(world, row):
    for role in row.who:
        with undone():
            response = row.filled(world).send(row.client(world, role))
        assert works(row, response), (role, response.status_code, words(response))
        assert not sent_to_sign_in(response)


@each(KEYED)
def test_the_api_refuses_every_other_key_and_nothing_changes(world, before, row):
    request = row.filled(world)
    for role in set(KEY_ROLES) - set(row.who):
        assert request.send(world.keys[role]).status_code in row.refusals, role
    for stranger in (
        Client(),
        Client(headers={"Authorization": "Bearer a"}),
        world.logins["admin"],
    ):
        assert request.send(stranger).status_code == 401
    if "agent" in row.who and "{" in row.path:
        assert request.send(world.other_agent).status_code == 404
    assert stored() ^ before == set()


@each([row for row in KEYED if "app" in row.who and "{" in row.path])
def test_an_app_reaches_nothing_of_one_user_in_anothers_name(world, before, row):
    request = row.filled(world)
    assert request.send(world.other_users_app).status_code == 404
    swapped = replace(request, body={**request.body, "user": "user-2"})
    assert swapped.send(world.keys["app"]).status_code == 404
    assert stored() ^ before == set()


@each(PAGES)
def test_the_console_refuses_everyone_else_and_nothing_changes(world, rival_world, before, row):
    request = row.filled(world)
    for role in set(STAFF) - set(row.who):
        response = request.send(world.logins[role])
        assert response.status_code in row.refusals, (role, words(response))
    for role in STAFF:
        assert request.send(rival_world.logins[role]).status_code == 404, role
    for stranger in (Client(), world.keys["admin"]):
        assert sent_to_sign_in(request.send(stranger))
    if row.method == "POST":
        forged = world.another_tab(row.who[0], enforce_csrf_checks=True)
        assert request.send(forged).status_code == 403
    assert stored() ^ before == set()


@each(IN_TENANT)
def test_another_tenants_id_is_like_one_that_never_existed(world, rival_world, before, row):
    """The rival asks in its own tenant, with each id in turn swapped for one of acme's."""
    theirs = {world.cast.tenant.id, *world.ids.values()}
    for role in row.who:
        client = row.client(rival_world, role)
        with undone():
            own = row.filled(rival_world).send(client).getvalue().decode()
        assert [id for id in theirs if id in own] == []

        for name in row.names:
            real = world.ids[name]
            with undone():
                unreal = row.filled(rival_world, **{name: real[:-8] + "0" * 8}).send(client)
            with undone():
                response = row.filled(rival_world, **{name: real}).send(client)
                changed = stored() ^ before if row.method == "POST" else set()
            assert response.status_code == unreal.status_code, (role, name)
            assert VARYING.sub("", words(response)) == VARYING.sub("", words(unreal)), (role, name)
            if f"{{{name}}}" in row.path:
                assert response.status_code == 404, (role, name)
            if response.status_code >= 400:
                assert changed == set(), (role, name)
            assert [each for each in changed if world.cast.tenant.id in each] == [], (role, name)


@each(OUTSIDE_TENANTS)
def test_outside_a_tenant_a_page_is_open_or_needs_a_login(world, rival_world, row):
    for client, may in [(Client(), row.who == ANYONE), (rival_world.another_tab("reviewer"), True)]:
        with undone():
            response = row.filled(world).send(client)
        assert works(row, response) if may else sent_to_sign_in(response), (
            response,
            words(response),
        )


@pytest.mark.parametrize("fault", ["another user's", "expired", "altered", "used"])
def test_a_link_that_is_not_good_shows_and_changes_nothing(world, monkeypatch, fault):
    user, call = User(world.cast.app), Answer(id=world.ids["users"], version=1)
    token = user.token(call, seconds=60)
    if fault == "another user's":  # their own good link, pointed at this call
        run = world.cast.agent.run("user-3")
        run.read()
        theirs = run.call("share")
        token = User(world.cast.app, "user-3").token(theirs).replace(theirs.id, call.id)
    elif fault == "expired":
        later = timezone.now() + timedelta(seconds=61)
        monkeypatch.setattr(timezone, "now", lambda: later)
    elif fault == "altered":
        token = token[:-1] + "01"[token[-1] == "0"]
    else:
        user.reject(call)
    before = stored()
    for row in (row for row in OUTSIDE_TENANTS if row.path == "/approve"):
        assert replace(row, query={**row.query, "token": token}).send(Client()).status_code == 404
    assert stored() ^ before == set()


def test_a_change_would_be_noticed(world, before):
    world.cast.agent.post(f"/runs/{world.ids['run']}/end")
    assert {row.split()[0] for row in stored() ^ before} >= {"agents_run", "agents_auditevent"}
