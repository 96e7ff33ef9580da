from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import Call, Run, Source
from memory.erasure import retention
from memory.models import Case, Record, Retention, Snapshot
from memory.quarantine import work
from tests.erasure.everywhere import places_holding
from tests.memory.cast import PAGE, id_of, session

OLD = "The old word is Zugzwang."


@pytest.fixture
def keep(acme):
    def keep(run_days=30, record_days=None):
        acme.security.post("/retention", run_days=run_days, record_days=record_days)

    return keep


def age(days=31):
    for model in (Run, Source, Call, Snapshot, Record):
        model.objects.update(created_at=timezone.now() - timedelta(days=days))


def sweep():
    Retention.objects.update(due_at=timezone.now())
    while retention.apply_due():
        pass


def test_old_text_of_runs_goes_and_new_text_and_other_tenants_stay(keep, fresh, rival, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    for _ in range(3):
        run = fresh(task=OLD)
        source = run.read(OLD)
        run.use("calculate", {"text": OLD})
        run.post("snapshots", state={"text": OLD})
    session(rival.agent).say("Theirs is Quixotic.")
    age()
    fresh().say("Mine is Jonquil.")
    keep()

    sweep()

    assert places_holding("Zugzwang") == []
    assert places_holding("Quixotic") == places_holding("Jonquil") == ["agents_source"]
    assert Source.objects.get(id=source).uri == PAGE


def test_nothing_goes_in_the_first_hour(keep, fresh):
    fresh().say(OLD)
    age()
    keep()

    assert not retention.apply_due()
    assert places_holding("Zugzwang")


def test_records_have_their_own_clock_and_take_their_summaries_along(keep, fresh):
    old = fresh().note(OLD)
    age()
    new = fresh().look_up("The budget is 40k.")
    claims = [{"text": "Zugzwang, 40k.", "parents": [id_of(old), id_of(new)]}]
    summary = fresh().propose("summary", claims=claims)
    keep(run_days=30, record_days=60)
    sweep()
    assert fresh().fetch(old).records[0].text == OLD

    keep(run_days=30, record_days=30)
    sweep()

    assert places_holding("Zugzwang") == []
    assert Record.objects.get(rebuilt_from=id_of(summary)).text == "The budget is 40k."


def test_an_open_cases_evidence_stays_until_the_case_ends(acme, keep, fresh):
    record, run = fresh().note(OLD), fresh()
    run.fetch(record)
    run.use("calculate", {"text": "Jonquil"})
    case = acme.security.post("/quarantines", uri=PAGE, reason="Poisoned.")
    age()
    keep(run_days=30, record_days=30)
    for _ in ("while it is traced", "and after"):
        sweep()
        assert {"agents_source", "memory_record"} <= set(places_holding("Zugzwang"))
        assert places_holding("Jonquil") == ["agents_call"]
        work.advance(Case.objects.get(), seconds=60)

    acme.security.post(f"/quarantines/{case.id}/release", reason="Harmless.", evidence="Read it.")
    sweep()

    assert places_holding("Zugzwang") == places_holding("Jonquil") == []


def test_a_call_that_waits_for_review_keeps_its_evidence(keep, fresh):
    run = fresh()
    run.read(OLD)
    run.send()
    age()
    keep()

    sweep()

    assert places_holding("Zugzwang") == ["agents_source"]


def test_only_security_staff_set_it_and_within_bounds(acme):
    acme.admin.post("/retention", run_days=1, record_days=1, expect=403)
    acme.security.post("/retention", run_days=0, record_days=None, expect=400)

    assert acme.admin.get("/retention") == {"run_days": None, "record_days": None}
