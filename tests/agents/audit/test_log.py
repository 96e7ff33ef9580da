import pytest
from django.db import DatabaseError, connection, transaction

from agents import audit
from agents.models import AuditEvent, Call, StoredRequest


@pytest.mark.parametrize("statement", ["UPDATE {} SET action = 'x'", "DELETE FROM {}"])
def test_the_database_refuses_to_change_the_log(acme, statement):
    refused = pytest.raises(DatabaseError, match="append-only")
    with refused, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(statement.format(AuditEvent._meta.db_table))


def test_each_step_of_a_call_is_logged_with_who_took_it(acme, approved):
    acme.agent.claim(approved)
    acme.agent.report(approved, output="Sent")
    events = AuditEvent.objects.filter(subject=approved.id).order_by("id")
    assert [(event.action, event.actor_name) for event in events] == [
        ("call.decided", "agent"),
        ("call.voted", "reviewer"),
        ("call.approved", "reviewer"),
        ("call.dispatched", "agent"),
        ("call.succeeded", "agent"),
    ]


def test_the_log_and_stored_requests_hold_no_text_or_guessable_digest(acme):
    run = acme.agent.run(user="CANARY", task="CANARY", key="CANARY")
    run.say("CANARY", author="outsider", key="message")
    call = run.call("send_email", {"body": "CANARY"}, key="call")
    acme.reviewer.approve(call, arguments={"body": "CANARY 2"}, reason="CANARY", key="review")
    kept = str([*AuditEvent.objects.values(), *StoredRequest.objects.values()])
    assert "CANARY" not in kept
    assert Call.objects.get(id=call.id).digest not in kept


def test_a_change_whose_audit_row_fails_does_not_happen(acme, approved, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "record", lambda *_, **__: 1 / 0)
        acme.agent.claim(approved, expect=500)
    assert acme.agent.poll(approved).state == "approved"
