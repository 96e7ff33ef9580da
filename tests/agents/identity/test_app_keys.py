"""Keys with which an application speaks for its users."""

from datetime import timedelta

import pytest

from agents.errors import Invalid
from agents.identity.keys import live_key, rotate_key
from tests.support.approvers import User
from tests.support.cast import Api


def rotated(acme, api):
    return Api(rotate_key(actor=acme.operator, key=live_key(api.secret), grace=timedelta())[1])


def test_a_bound_key_speaks_for_one_user_even_after_rotation(acme, user, queued):
    bobs = rotated(acme, acme.key("app", "laptop", user="bob"))
    assert User(bobs, "bob").waiting() == []
    bobs.get("/approvals", user="user-1", expect=404)
    for name in ("user-1", "bob"):
        User(bobs, name).approve(queued, expect=404)
        User(bobs, name).link(queued, expect=404)
    assert User(acme.key("app", "laptop", user="user-1")).approve(queued).state == "approved"


def test_a_verdict_is_given_once_across_a_rotation(acme, user, queued):
    user.approve(queued, key="once")
    again = User(rotated(acme, acme.app)).approve(queued, key="once")
    assert again.headers["Idempotent-Replayed"] == "true"


def test_an_app_key_has_scopes_and_a_rate_limit(acme, monkeypatch):
    monkeypatch.setattr("agents.api.throttle._now", lambda: (1, 30))
    limited = User(acme.key("app", scopes=["approvals"], rate_limit=1))
    assert limited.waiting() == []
    limited.app.get("/approvals", user="user-1", expect=429)


@pytest.mark.parametrize(
    ("role", "terms"),
    [
        ("app", {"scopes": ["calls"]}),
        ("app", {"user": ""}),
        ("agent", {"user": "bob"}),
        ("reviewer", {"scopes": ["approvals"]}),
    ],
)
def test_terms_that_do_not_fit_the_role_are_refused(acme, role, terms):
    with pytest.raises(Invalid):
        acme.key(role, **terms)
