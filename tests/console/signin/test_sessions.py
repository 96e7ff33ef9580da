from datetime import timedelta

import httpx
import pytest
from django.test import Client
from django.utils import timezone

from agents.identity import keys
from tests.support.people import PASSWORD, read


@pytest.mark.parametrize("way", ["password", "provider"])
def test_work_does_not_prolong_a_session(staff, provider, monkeypatch, way):
    key, _ = keys.create_key(actor=staff.actor, role="agent", name="helper")
    browser, start = Client(), timezone.now()
    if way == "password":
        browser.post("/accounts/login/", {"login": staff.person.username, "password": PASSWORD})
    else:
        provider.claims = {"sub": "1", "groups": ["platform team"]}
        away = browser.get("/accounts/sso/login/")["Location"]
        browser.get(httpx.get(away, trust_env=False).headers["Location"])

    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=11))
    done = read(browser.post(f"/t/acme/keys/{key.id}/revoke", follow=True))
    assert "Revoked" in done.words  # a notice is kept in the session, which is then saved

    monkeypatch.setattr(timezone, "now", lambda: start + timedelta(hours=13))
    assert browser.get("/t/acme/queue/").get("Location", "").startswith("/accounts/login/")
