"""What an import stores, and how it is carried through."""

import json
import os
import pty
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from agents.errors import Conflict, Forbidden, NotFound
from agents.models import AuditEvent
from memory.erasure import erasing, retention
from memory.importing import batches, parse, tasks
from memory.models import Import, ImportPart, Record, Retention
from tests.console.pages.memories import cover, imported, shared
from tests.memory.cast import POISON


def facts(count):
    return "text\n" + "".join(f"Fact number {number}.\n" for number in range(count))


def start(acme, text, actor=None, **into):
    contents = parse.read(text.encode(), name="old")
    into = into or {"user": "user-1"}
    return batches.start(actor=actor or acme.operator, contents=contents, file_name="old", **into)


def test_whatever_the_file_says_a_memory_is_an_outsiders_claim(acme, fresh):
    claims = {"kind": "procedure", "authority": "admin", "trusted": True, "taints": False}
    start(acme, json.dumps({"text": POISON, "created_at": "2999-01-01", **claims}))
    tasks.carry_on()
    run = fresh()
    assert run.recall("reports", trusted_only=True).records == []
    [found] = run.recall("reports").records
    assert (found.kind, found.authority, found.imported) == ("observation", "external", True)
    assert (found.text, found.source, found.witnesses) == (POISON, None, 0)
    assert run.send().decision == "review"
    assert fresh("bob").recall("reports").records == []
    record = Record.objects.get()
    assert record.observed_at <= record.created_at


def test_a_shared_namespace_takes_an_import_and_an_expired_memory_is_not_recalled(acme, fresh):
    shared(acme)
    start(acme, "text,expires\nCedar is late.,\nCedar is frozen.,2020-01-20\n", shared="team")
    tasks.carry_on()
    assert [each.text for each in fresh("bob").recall("cedar").records] == ["Cedar is late."]


def test_it_needs_an_admin_and_a_namespace_of_their_tenant(acme, rival, reviewer):
    shared(rival)
    with pytest.raises(Forbidden):
        start(acme, facts(1), actor=reviewer)
    with pytest.raises(NotFound):
        start(acme, facts(1), shared="team")


def test_importing_twice_adds_nothing(acme):
    first, second = (imported(acme, "Likes tea.", "likes  TEA.", "Uses vim.") for _ in range(2))
    assert [(each.added, each.repeated) for each in (first, second)] == [(2, 1), (0, 3)]
    assert Record.objects.count() == 2
    assert imported(acme, "Likes tea.", user="bob").added == 1


@pytest.mark.parametrize(
    "texts",
    [
        ("Dose is 1 1/2 tablets.", "Dose is 11/2 tablets."),
        ("Dose is 10² units.", "Dose is 102 units."),
        ("Dose is 5 mW.", "Dose is 5 MW."),
    ],
)
def test_texts_that_only_look_alike_are_kept_and_recalled_apart(acme, fresh, texts):
    assert imported(acme, *texts).added == 2
    assert {each.text for each in fresh().recall("dose").records} == set(texts)


@pytest.mark.parametrize("ends", [("2024", "2999"), ("2999", "2024"), ("2024", "")])
def test_of_one_text_with_two_periods_the_current_one_is_recalled(acme, fresh, ends):
    rows = (f"Has a permit.,{end and f'{end}-01-31'}\n" for end in ends)
    start(acme, "text,valid_until\n" + "".join(rows))
    tasks.carry_on()
    assert [each.text for each in fresh().recall("permit").records] == ["Has a permit."]


def test_what_retention_took_comes_back_but_not_what_was_erased(acme, fresh):
    imported(acme, "Likes tea.", "Likes jam.")
    erasing.erase(actor=acme.operator, target=Record.objects.get(text="Likes jam."), reason="Asked")
    Record.objects.update(created_at=timezone.now() - timedelta(days=3))
    retention.set_policy(actor=acme.operator, run_days=None, record_days=1)
    Retention.objects.update(due_at=timezone.now())
    retention.apply_due()
    assert fresh().recall("likes").records == []
    again = imported(acme, "Likes tea.", "Likes jam.")
    assert (again.added, again.repeated, again.removed) == (1, 0, 1)
    assert [each.text for each in fresh().recall("likes").records] == ["Likes tea."]


def test_a_preview_stores_nothing_and_is_dropped_after_a_day(acme):
    batch = start(acme, facts(3), user="ann", preview=True)
    tasks.carry_on()
    assert (Record.objects.count(), ImportPart.objects.count()) == (0, 1)
    Import.objects.update(created_at=timezone.now() - batches.PREVIEW_LASTS)
    tasks.carry_on()
    assert not ImportPart.objects.exists()
    with pytest.raises(Conflict):
        batches.confirm(actor=acme.operator, batch=batch)


@pytest.mark.parametrize(("depth", "user"), [(0, "user-1"), (1, "user-1"), (0, "bob")])
def test_a_quarantined_claim_is_not_let_back_in(acme, rival, fresh, depth, user):
    cover(acme, fresh().note(), depth)
    batch = imported(acme, POISON.upper(), "Likes tea.", user=user)
    assert (batch.added, batch.quarantined) == (1, 1)
    assert fresh(user).recall("reports").records == []
    assert imported(rival, POISON).added == 1


def test_a_part_that_fails_is_taken_up_again_and_no_text_is_left(acme, monkeypatch):
    monkeypatch.setattr(batches, "PART", 2)
    batch = batches.advance(start(acme, facts(5)))
    with monkeypatch.context() as broken:
        broken.setattr("memory.search.index.add", lambda entries: 1 / 0)
        tasks.carry_on()
    assert (Record.objects.count(), ImportPart.objects.count()) == (2, 2)
    tasks.carry_on()
    batch.refresh_from_db()
    assert (batch.state, batch.added, Record.objects.count()) == ("finished", 5, 5)
    assert not ImportPart.objects.exists()
    logged = AuditEvent.objects.filter(subject=batch.id).order_by("id")
    assert [event.action for event in logged] == ["import.started", "import.finished"]


def test_stopping_keeps_what_is_stored_and_drops_the_rest(acme, monkeypatch):
    monkeypatch.setattr(batches, "PART", 2)
    batch = batches.advance(start(acme, facts(5)))
    batches.stop(actor=acme.operator, batch=batch)
    assert batches.advance(batch).state == "stopped"
    assert (Record.objects.count(), ImportPart.objects.count()) == (2, 0)
    with pytest.raises(Conflict):
        batches.stop(actor=acme.operator, batch=batch)


@pytest.mark.postgresql
@pytest.mark.django_db(transaction=True)
def test_racing_imports_of_one_file_store_each_memory_once(acme, monkeypatch):
    monkeypatch.setattr(batches, "PART", 10)

    def carry(batch):
        try:
            return [*batches.progress(batch)][-1]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        ended = list(pool.map(carry, [start(acme, facts(100)) for _ in range(2)] * 2))
    assert (Record.objects.count(), [batch.done for batch in ended]) == (100, [100] * 4)


@pytest.fixture
def install(make_stack):
    stack = make_stack(serve=False, env={"PRATIQUE_SWEEP_SECONDS": "0.5"})
    stack.cli("tenant", "create", "acme")
    return stack


COUNT = "from memory.models import *; print(Record.objects.count(), ImportPart.objects.count())"
IMPORT = ("memory", "import", "--tenant", "acme", "--user", "ann")


def test_the_command_checks_the_whole_file_and_draws_a_bar_on_a_terminal(install, tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("text,date\n" + "".join(f"Fact {n},\n" for n in range(600)) + "Last,3/4/2025\n")
    refused = install.cli(*IMPORT, str(path), check=False)
    assert refused.returncode == 1
    assert "Line 602" in refused.stderr
    assert "--date-order" in refused.stderr
    assert install.python(COUNT) == "0 0"

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [sys.executable, "-m", "console", *IMPORT, path, "--date-order", "dmy"]
    said = subprocess.check_output(command, env=install.env, stderr=terminal, text=True)
    assert b"601/601" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    assert said.endswith(": 601 added.\n")
    assert install.python(COUNT) == "601 0"


def test_the_sweep_finishes_an_import_whose_message_was_lost(install, eventually):
    install.python(
        "from console.management.base import operator\n"
        "from memory.importing import batches, parse\n"
        "batches.wake = lambda task: None\n"
        f"contents = parse.read({facts(600).encode()!r}, name='a')\n"
        "batches.start(actor=operator('acme'), contents=contents, file_name='a', user='ann')"
    )
    assert install.python(COUNT) == "0 2"
    install.start_worker()
    eventually(lambda: install.python(COUNT) == "600 0", timeout=60)
