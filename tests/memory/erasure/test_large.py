"""An erasure that is too large for one transaction binds at once, and still misses nothing."""

from datetime import timedelta
from itertools import count, islice

import pytest
from django.db import transaction
from django.utils import timezone

from agents.actors import Actor
from agents.calls import lease, locking
from agents.models import AuditEvent, Call, EndUser, Run, Tenant
from memory.erasure import forgetting, large, outside_copies, targets
from memory.importing import batches
from memory.models import Erasure, Record
from tests.console.pages.memories import shared
from tests.memory.cast import id_of
from tests.memory.erasure.everywhere import places_holding
from tests.support.cast import MAIL
from tests.support.erasure import FACT, SECRET, as_if_large, erase, import_shared


@pytest.fixture
def note(acme, fresh, monkeypatch):
    """Kim's fact in a shared namespace. Bob's run, `note.bob`, has recalled it."""
    as_if_large(monkeypatch)
    shared(acme, "research")
    list(batches.progress(import_shared(acme, [("kim", FACT), ("lee", "Lee likes plum jam.")])))
    record = Record.objects.get(text=FACT)
    record.bob = fresh(user="bob")
    assert record.bob.recall(ids=[record.id]).records[0].text == FACT
    return record


def begin(acme, **target):
    answer = erase(acme, **target, wait=False)
    assert not answer.finished
    return Erasure.objects.get(id=answer.id)


def finish():
    Erasure.objects.update(due_at=timezone.now() - timedelta(seconds=1))
    while large.advance_all() or Erasure.objects.filter(ended_at=None).exists():
        pass


def test_a_user_with_many_memories_makes_a_large_erasure(acme, fresh, monkeypatch):
    fresh(user="kim").note(FACT)
    kim = EndUser.objects.get(name="kim")
    assert targets.is_small(kim)
    monkeypatch.setattr(targets, "SMALL_ROWS", 0)
    assert not targets.is_small(kim)


def test_from_the_commit_nothing_gives_or_uses_the_text_and_decisions_go_on(acme, fresh, note):
    waiting = acme.reviewer.approve(note.bob.send(body=FACT))

    erasure = begin(acme, user="kim")

    run = f"/runs/{note.bob.id}"
    refused = [
        acme.agent.post(f"{run}/recall", 429, ids=[note.id]),
        acme.agent.post(f"{run}/calls", 429, tool="send_email", arguments=MAIL, support=[note.id]),
        acme.agent.get(f"/calls/{waiting.id}", 429),
        acme.agent.post(f"/calls/{waiting.id}/claim", 429),
        acme.reviewer.get("/calls", 429),
    ]
    assert {each.code for each in refused} == {"erasure_in_progress"}
    call = Call.objects.get(id=waiting.id)
    assert lease.claim(actor=Actor.of_agent(call.run.agent), call=call)[1] is None
    assert fresh(user="dave").send().decision == "allow"
    assert fresh(user="kim").send().rule == "user_disabled"

    finish()

    assert acme.security.get(f"/erasures/{erasure.id}").finished
    assert acme.agent.get(f"/calls/{waiting.id}").state == "cancelled"
    assert places_holding(SECRET) == []


def test_the_request_answers_once_the_erasure_is_complete(acme, note):
    told = erase(acme, record=note.id)

    assert (told.finished, told.records, places_holding(SECRET)) == (True, 1, [])
    logged = AuditEvent.objects.filter(subject=note.id, action__startswith="erasure.")
    assert [each.action for each in logged.order_by("id")] == ["erasure.started", "erasure.done"]


@pytest.mark.parametrize("interruption", ["copy", "crash", "copy and crash"])
def test_a_copy_or_a_crash_after_any_transaction_leaves_nothing(acme, note, interruption):
    note.bob.send(body=FACT)
    erasure = begin(acme, user="kim")
    for done in count():
        with transaction.atomic():
            erasure.refresh_from_db()
            steps = large.steps(erasure)
            list(islice(steps, done))
            searched_last = not Tenant.objects.get(id=note.tenant_id).erasing
            if "copy" in interruption:
                note.bob.send(body=f"As I said: {FACT}")
            if "crash" in interruption:
                finish()
            else:
                list(steps)
            erasure.refresh_from_db()
            assert (erasure.report["records"], erasure.done) == (1, erasure.total)
            assert erasure.ended_at
            assert not erasure.parts.exists()
            assert places_holding(SECRET) == []
            assert not EndUser.objects.filter(name="kim").exists()
            transaction.set_rollback(True)
        if searched_last:
            break
    assert done > 3


def test_two_erasures_hold_the_tenant_until_both_have_found_their_text(acme, fresh, note):
    first, _ = begin(acme, user="kim"), begin(acme, user="lee")

    large.wait_for(first)
    acme.agent.post(f"/runs/{note.bob.id}/recall", 429, query="jam")
    finish()

    assert places_holding(SECRET) == places_holding("plum jam") == []
    assert id_of(fresh(user="bob").note("The office closes at six."))


def test_a_waiting_request_also_does_an_earlier_erasure_that_no_worker_took_up(acme, note):
    begin(acme, user="kim")

    assert erase(acme, user="lee").finished
    assert places_holding(SECRET) == places_holding("plum jam") == []


def test_the_time_of_a_hold_does_not_count_against_a_review_or_an_approval(acme, note):
    queued, approved = note.bob.send(), acme.reviewer.approve(note.bob.send(body="Lunch?"))
    late = note.bob.send(body="Tea?")
    begin(acme, user="kim")
    start = timezone.now() - timedelta(hours=1)
    Erasure.objects.update(created_at=start)
    Call.objects.update(due_at=start + timedelta(minutes=10))
    Call.objects.filter(id=late.id).update(due_at=start - timedelta(minutes=1))

    locking.lapse_overdue()
    assert locking.current(Call.objects.get(id=queued.id))[0].state == "queued"
    finish()
    locking.lapse_overdue()

    states = [Call.objects.get(id=each.id).state for each in (queued, approved, late)]
    assert states == ["queued", "approved", "expired"]
    assert Call.objects.get(id=approved.id).due_at < timezone.now() + timedelta(minutes=10)


def test_an_erasure_that_fails_says_so_until_it_goes_on(acme, note, monkeypatch):
    begin(acme, user="kim")
    with monkeypatch.context() as broken:
        broken.setattr(targets, "reach_of", lambda _: 1 / 0)
        large.advance_all()
    assert Erasure.objects.get().failed_at

    finish()

    assert (Erasure.objects.get().failed_at, places_holding(SECRET)) == (None, [])


def test_a_user_with_very_many_memories_forgets_in_short_transactions(
    acme, fresh, monkeypatch, django_capture_on_commit_callbacks
):
    as_if_large(monkeypatch)
    monkeypatch.setattr(forgetting, "LARGE_ROWS", 0)
    run = fresh(user="kim")
    record = id_of(run.tell(FACT))

    with django_capture_on_commit_callbacks(execute=True):
        assert run.forget(record).decision == "forgotten"
        acme.agent.post(f"/runs/{run.id}/recall", 429, ids=[record])

    assert Erasure.objects.get().ended_at
    assert places_holding(SECRET) == []


def test_a_forgetting_in_short_transactions_spares_other_facts(
    fresh, monkeypatch, django_capture_on_commit_callbacks
):
    as_if_large(monkeypatch)
    monkeypatch.setattr(forgetting, "LARGE_ROWS", 0)
    run = fresh(user="kim")
    rock, climbing = run.tell("I hate rock"), run.tell("I hate rock climbing")

    with django_capture_on_commit_callbacks(execute=True):
        run.forget(rock)

    assert [each.text for each in run.fetch(rock, climbing).records] == ["I hate rock climbing"]


def test_an_agent_is_told_to_blot_its_own_state_once_the_blots_are_there(acme, note):
    note.bob.post("snapshots", name="chat", state={"reply": f"So: {FACT}"})
    begin(acme, user="kim")
    finish()
    assert note.bob.post("marks", find=[outside_copies.MARK]).marks
    assert outside_copies.blots_in(Run.objects.get(id=note.bob.id))["reply"]
