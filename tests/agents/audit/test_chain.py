import io
import json

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection, transaction

from agents.audit import chain
from agents.models import AuditEvent, AuditHead


@pytest.fixture
def log(acme, rival, tainted):
    chain.seal_new()
    return AuditEvent.objects.filter(tenant=acme.tenant).order_by("sequence")


@pytest.fixture
def unguarded(log):
    """The log, as the database's owner can have it."""
    on = " ON agents_auditevent" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        if on:
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        for name in ("no_delete", "no_edit", "no_reseal"):
            cursor.execute(f"DROP TRIGGER audit_{name}{on}")
    return log


def audit(*arguments):
    out = io.StringIO()
    call_command("audit", *arguments, stdout=out)
    return out.getvalue()


def faults(acme, anchor=None):
    return " ".join(chain.verify(acme.tenant.id, anchor).faults)


def test_an_untouched_log_verifies_across_batches(acme, log, monkeypatch):
    monkeypatch.setattr(chain, "BATCH", 2)
    acme.agent.run().read()
    assert "not yet sealed" in audit("verify")

    chain.seal_new()

    assert f"acme: intact to {log.count()}:{log.last().seal}\n" in audit("verify")


def test_a_row_is_sealed_only_once(log):
    with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
        log.update(seal="0")


def test_an_altered_row_is_found(acme, unguarded):
    unguarded.filter(sequence=3).update(actor_name="someone else")

    assert "Entry 3 " in faults(acme)
    with pytest.raises(CommandError, match=r"tampered with: acme\.$"):
        audit("verify")


def test_a_removed_row_is_found_in_the_middle_or_at_the_end(acme, unguarded):
    unguarded.last().delete()
    assert "were removed" in faults(acme)
    unguarded.filter(sequence=3).delete()
    assert "jumps from 2 to 4" in faults(acme)


def test_a_chain_shortened_with_its_head_is_found_and_never_signed(acme, unguarded):
    unguarded.last().delete()
    last = unguarded.last()
    AuditHead.objects.filter(tenant=acme.tenant).update(sequence=last.sequence, seal=last.seal)

    acme.agent.run()
    chain.seal_new()

    assert "not the one that this install signed" in faults(acme)


def test_a_chain_made_anew_is_found_by_a_seal_kept_elsewhere(acme, unguarded):
    anchor = (unguarded.last().sequence, unguarded.last().seal)
    assert faults(acme, anchor) == ""
    AuditHead.objects.all().delete()
    assert "moved back or removed" in faults(acme)
    unguarded.filter(sequence=3).update(actor_name="someone else")
    AuditEvent.objects.update(sequence=None, seal=None)

    chain.seal_new()

    assert "expected entry" in faults(acme, anchor)


def test_an_export_can_be_checked_without_the_server(acme, log):
    acme.agent.run()

    lines = [json.loads(line) for line in audit("export", "--tenant", "acme").splitlines()]

    seal = ""
    for number, line in enumerate(lines, 1):
        claimed = (line.pop("sequence"), line.pop("seal"))
        assert claimed == (number, seal := chain.link(seal, line))
    assert len(lines) == log.count()


def test_the_worker_seals_the_log(stack, eventually):
    slug = stack.tenant().slug
    assert eventually(
        lambda: "intact to 1:" in stack.cli("audit", "verify", "--tenant", slug).stdout
    )
