"""The links with which users decide their calls."""

from datetime import datetime, timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from agents.calls import links, review
from agents.errors import NotFound
from agents.identity.keys import live_key, revoke_key
from agents.models import AuditEvent, StoredRequest
from tests.memory.quarantine.cast import quarantine
from tests.support.cast import MAIL, overdue


def is_dead(token):
    try:
        links.resolve(token)
    except NotFound:
        return True
    return False


def test_a_link_names_a_user_and_a_call_and_opening_it_decides_nothing(acme, user, queued):
    token = user.token(queued)
    links.resolve(token)
    actor, call = links.resolve(token)
    assert (actor.id, call.id, call.state) == (call.run.user_id, queued.id, "queued")
    review.approve(actor=actor, call=call, version=call.version)
    assert acme.agent.claim(queued).reason == "The user approved the call."
    assert is_dead(token)


def test_no_altered_link_works(user, tainted):
    token, other = user.token(tainted.send()), tainted.send(subject="Other")
    changed = [token[:at] + "01"[token[at] == "0"] + token[at + 1 :] for at in range(len(token))]
    _, key, expires, signature = token.split(".")
    odd = [
        "",
        "...",
        f"{token} ",
        f"{token}\0",
        f"{token}\ud800",
        token.replace(expires, "9" * 5000),
    ]
    assert all(map(is_dead, [*changed, *odd, f"{other.id}.{key}.{expires}.{signature}"]))
    assert not is_dead(token)


def test_a_link_expires_and_never_outlasts_its_call(acme, user, tainted):
    acme.label("send_email", deadline_seconds=600)
    call = tainted.send()
    assert datetime.fromisoformat(user.link(call).expires_at) <= datetime.fromisoformat(call.due_at)
    token = user.token(call, seconds=60)
    with patch.object(timezone, "now", return_value=timezone.now() + timedelta(seconds=61)):
        assert is_dead(token)


@pytest.mark.parametrize("end", ["reject", "edit", "overdue", "label", "revoke", "quarantine"])
def test_a_link_ends_with_whatever_it_was_given_for(acme, user, end):
    acme.label("send_email", rules=[{"when": {"to": {"equals": "a@b.test"}}, "then": "review"}])
    run = acme.agent.run()
    source, call = run.read(), run.send()
    token = user.token(call)
    {
        "reject": lambda: user.reject(call),
        "edit": lambda: user.approve(call, arguments={**MAIL, "to": "a@b.test"}),
        "overdue": lambda: overdue(call),
        "label": lambda: acme.label("send_email", approver="staff"),
        "revoke": lambda: revoke_key(actor=acme.operator, key=live_key(acme.app.secret)),
        "quarantine": lambda: quarantine(acme.security, source=source),
    }[end]()
    assert is_dead(token)


def test_a_link_does_not_come_back_with_its_call(acme, user, tainted):
    acme.label("send_email", reads=["drafts"])
    call = tainted.send()
    token = user.token(call)
    user.approve(call)
    tainted.use("draft_email")
    acme.agent.claim(call, expect=409)
    assert [each.id for each in user.waiting()] == [call.id]
    assert is_dead(token)


def test_a_repeated_request_gets_the_same_link_and_no_row_holds_it(user, queued):
    token = user.token(queued, key="once")
    assert user.token(queued, key="once") == token
    rows = [*AuditEvent.objects.values(), *StoredRequest.objects.values()]
    assert token.rpartition(".")[2] not in str(rows)
    assert AuditEvent.objects.filter(action="call.linked").count() == 1


def test_a_repeated_request_gets_no_link_to_a_decided_call(user, queued):
    user.link(queued, key="once")
    user.reject(queued)
    user.link(queued, key="once", expect=409)


def test_a_repeated_request_gets_no_link_to_a_newer_version(acme, user, tainted):
    acme.label("send_email", reads=["drafts"])
    call = tainted.send()
    user.link(call, key="once")
    tainted.use("draft_email")
    user.approve(call, expect=409)
    assert user.link(call, key="once", expect=409).code == "stale"
