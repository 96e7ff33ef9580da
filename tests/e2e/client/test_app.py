"""The client for applications."""

import asyncio

import httpx
import pytest

from pratique_client import ApiError, App, AsyncApp

EVE = "eve@evil.test"


@pytest.fixture
def app_key(world):
    world.tenant.labels('[tools.send]\nsource = false\napprover = "user"')
    return world.tenant.key("app")


@pytest.fixture
def app(stack, app_key):
    with App(stack.url, app_key, trust_env=False) as app:
        yield app


def test_a_user_edits_one_call_and_rejects_another(app, pratique, tainted):
    first, second = (tainted.call("send", {"to": to}).call for to in (EVE, "bo@a.test"))
    shown, other = app.approvals("ada")
    assert (shown.id, shown.arguments["to"], shown.evidence["action"]) == (first.id, EVE, "Send")
    assert app.approvals("ben") == []

    edited = app.approve(shown, user="ada", version=shown.version, arguments={"to": "al@a.test"})
    assert (edited.state, edited.version) == ("approved", 2)
    assert pratique.execute(first).call.arguments == {"to": "al@a.test"}
    assert app.reject(other, user="ada", version=1, reason="Not now.").state == "rejected"
    assert "Not now." in pratique.execute(second).text


def test_a_user_accepts_the_proposed_grant_and_revokes_it(app, world, tainted):
    world.tenant.labels(
        '[tools.send]\nsource = false\napprover = "user"\nopen_arguments = ["body"]'
    )
    tainted.call("send", {"to": EVE})
    [shown] = app.approvals("ada")
    app.approve(shown, user="ada", version=shown.version, grant=shown.grant)
    assert tainted.call("send", {"to": EVE}).call.rule == "granted"
    [grant] = app.grants("ada")
    assert not app.revoke(grant, user="ada").live
    assert tainted.call("send", {"to": EVE}).call.state == "queued"


def test_a_stale_or_anothers_verdict_raises(app, tainted):
    call = tainted.call("send", {"to": EVE}).call
    for user, version, status in (("ada", 2, 409), ("ben", 1, 404)):
        with pytest.raises(ApiError) as refusal:
            app.approve(call, user=user, version=version)
        assert refusal.value.status == status


def test_the_async_client_gets_a_link_and_approves(stack, app_key, tainted, monkeypatch):
    monkeypatch.setenv("PRATIQUE_APP_KEY", app_key)
    tainted.call("send", {"to": EVE})

    async def decide():
        async with AsyncApp(stack.url, trust_env=False) as app:
            [call] = await app.approvals("ada")
            link = await app.link(call, user="ada")
            assert EVE in httpx.get(link.url, trust_env=False).text
            return await app.approve(call, user="ada", version=call.version)

    assert asyncio.run(decide()).state == "approved"
