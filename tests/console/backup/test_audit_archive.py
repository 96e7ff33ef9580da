import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import DatabaseError, transaction

from agents.audit import chain
from agents.models import AuditEvent, AuditHead, DecisionTally, Horizon, Restore
from console.backup import audit_archive, log
from tests.support.days import simulated_days


def audit(*words):
    call_command("audit", *map(str, words), stdout=(out := StringIO()), stderr=StringIO())
    return out.getvalue()


@pytest.fixture
def days(acme, settings, tmp_path):
    settings.AUDIT_ARCHIVE = str(tmp_path)
    acme.security.post("/retention", run_days=10, record_days=None, history_days=30)
    with simulated_days() as days:
        yield days


@pytest.fixture
def whole(acme, days, monkeypatch):
    """The lines of a log that has since been archived in several files, and cut."""
    monkeypatch.setattr(audit_archive, "ENTRIES", 8)
    acme.agent.run().use("calculate")
    lines = audit("export", "--tenant", "acme").splitlines(keepends=True)
    days.go_by(32)
    return lines


@pytest.fixture
def files(whole, tmp_path):
    return sorted((tmp_path / "acme").iterdir())


def test_the_files_and_the_live_log_hold_every_entry(whole, files, tmp_path):
    archived = [line for each in files for line in each.read_text().splitlines(keepends=True)]
    first = json.loads(whole[0])

    assert len(files) > 2
    assert list(dict.fromkeys(archived)) == whole
    assert audit("export", "--tenant", "acme").startswith(whole[-1])
    assert f"intact from {len(whole)} to" in audit("verify")
    assert audit("check-files", *files).count("intact") == len(files)
    expect = ("verify", "--tenant", "acme", "--expect", f"1:{first['seal']}")
    assert "intact to" in audit(*expect, "--archive", tmp_path)
    with pytest.raises(CommandError, match="Add --archive"):
        audit(*expect)
    assert DecisionTally.objects.get().counts == {"allow": {"clean_run": 1}}


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: lines[:-1],
        lambda lines: [lines[0], *lines[2:]],
        lambda lines: [*lines[:2], lines[2].replace('"at": "2', '"at": "1'), *lines[3:]],
    ],
)
def test_a_changed_file_is_found_alone_and_with_the_log(files, tmp_path, change):
    files[1].write_text("".join(change(files[1].read_text().splitlines(keepends=True))))

    for command in (("check-files", files[1]), ("verify", "--archive", tmp_path)):
        with pytest.raises(CommandError):
            audit(*command)


def test_a_missing_file_is_found(files, tmp_path):
    files[0].unlink()

    with pytest.raises(CommandError, match="tampered"):
        audit("verify", "--archive", tmp_path)


def test_a_cursor_into_the_cut_part_is_told_so(acme, whole):
    lost = acme.security.get("/audit", expect=409, cursor=0)

    assert acme.security.get("/audit", cursor=lost.cursor).entries[0].sequence == len(whole)
    with pytest.raises(CommandError, match="archive"):
        audit("export", "--tenant", "acme", "--after", 3)
    cursor = f"evt_{3:012}{json.loads(whole[2])['seal'][:8]}"
    assert "Retention" in acme.agent.get("/events", expect=409, cursor=cursor).detail


def test_a_restore_can_replay_the_archive(acme, whole, files):
    seal = json.loads(whole[2])["seal"]
    at = AuditEvent.objects.earliest("id").created_at
    restore = Restore.objects.create(
        tenant=acme.tenant, backup_at=at, created_at=at, sequence=3, seal=seal
    )
    lines = [line for each in files for line in each.read_bytes().splitlines()]

    assert [each.sequence for each in log.entries(restore, lines)] == [*range(4, len(whole) + 1)]


def test_nothing_is_cut_unless_it_can_be_archived(acme, days, settings, tmp_path, caplog):
    settings.AUDIT_ARCHIVE = str(tmp_path / "not mounted")

    days.go_by(32)

    assert AuditEvent.objects.filter(sequence=1).exists()
    assert "cannot be archived" in caplog.text


def test_the_guard_still_refuses_any_other_deletion(acme, rival, whole):
    chain.seal_new()
    acme.agent.run()
    for rows in ({"sequence": len(whole)}, {"sequence": None}, {"tenant": rival.tenant}):
        with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
            AuditEvent.objects.filter(**rows).delete()


def test_a_horizon_that_somebody_else_moved_is_found_and_never_built_on(acme, days, whole):
    chain.seal_new()
    end = AuditHead.objects.get().sequence
    seal = AuditEvent.objects.get(sequence=end - 1).seal
    Horizon.objects.update(sequence=end, previous_seal=seal)
    acme.agent.run()

    days.go_by(32)

    assert AuditEvent.objects.filter(sequence=len(whole)).exists()
    assert chain.verify(acme.tenant.id).faults == [
        f"This install did not archive the entries before {end}."
    ]
