from datetime import timedelta

import pytest
from django.utils import timezone

from agents.models import Plan, Source
from memory.erasure import retention
from memory.models import Case, Record
from memory.quarantine import work
from tests.console.pages.memories import imported
from tests.memory.cast import PAGE, id_of, session
from tests.memory.erasure.everywhere import places_holding
from tests.memory.quarantine.cast import quarantine
from tests.support.erasure import age, sweep

OLD = "The old word is Zugzwang."


@pytest.fixture
def keep(acme):
    def keep(run_days=30, record_days=None):
        acme.security.post("/retention", run_days=run_days, record_days=record_days)

    return keep


def states_of(*records):
    return [Record.objects.get(id=id_of(record)).state for record in records]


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


def test_a_current_preference_stays_and_one_that_was_replaced_goes(keep, fresh):
    old = fresh().prefer("weekly")
    new = fresh().prefer("monthly", supersedes=id_of(old))
    age()
    keep(record_days=30)

    sweep()

    assert fresh().values() == ["monthly"]
    assert states_of(old, new) == ["erased", "active"]


def test_a_preference_that_has_run_out_goes(keep, fresh):
    lapsed = fresh().prefer("weekly")
    Record.objects.update(valid_until=timezone.now())
    age()
    keep(record_days=30)

    sweep()

    assert states_of(lapsed) == ["erased"]


def test_a_preference_that_poison_replaced_stays_until_the_case_restores_it(acme, keep, fresh):
    old = fresh().prefer("weekly")
    poison = fresh().prefer("monthly", supersedes=id_of(old))
    case = quarantine(acme.security, record=id_of(poison)).traced()
    age()
    keep(record_days=30)
    sweep()

    acme.security.post(f"/quarantines/{case.id}/confirm", reason="Poison.", evidence="Read it.")
    sweep()

    assert fresh().values() == ["weekly"]
    assert states_of(poison) == ["erased"]


def test_age_counts_from_the_last_time_a_record_was_stated(acme, keep, fresh):
    restated, forgotten = fresh().note(OLD), fresh().note("Nobody says Jonquil again.")
    imported(acme, "Imported twice.")
    age()
    assert id_of(fresh().note(OLD)) == id_of(restated)
    imported(acme, "Imported twice.")
    keep(record_days=30)

    sweep()

    assert states_of(restated, forgotten) == ["active", "erased"]
    assert Record.objects.filter(text="Imported twice.").exists()
    Record.objects.update(restated_at=timezone.now() - timedelta(days=31))
    sweep()
    assert states_of(restated) == ["erased"]


def test_a_waiting_call_keeps_what_it_relies_on_and_can_be_approved(acme, keep, fresh):
    fact = fresh().look_up(OLD)
    summary = fresh().summarise(OLD, fact)
    run = fresh()
    run.read()
    call = run.send_on(summary)
    age()
    keep(record_days=30)

    sweep()

    assert acme.agent.claim(acme.reviewer.approve(call)).state == "dispatched"
    acme.agent.report(call, output="Sent.")
    sweep()
    assert states_of(fact, summary) == ["erased", "erased"]


def test_a_waiting_call_keeps_the_plan_that_an_earlier_run_declared(acme, keep):
    first = acme.agent.run()
    plan = {"to": {"equals": "lead@example.com"}}
    first.post("plans", tool="send_email", arguments=plan)
    later = acme.agent.run(continues=first.id)
    later.read()
    assert later.call("send_email", {"to": "lead@example.com"}).rule == "planned"
    age()
    keep()

    sweep()

    assert Plan.objects.get().arguments == plan


def test_what_an_erasure_left_of_a_call_still_expires(acme, keep, fresh):
    run = fresh()
    source = run.say(OLD)
    run.use("calculate", {"text": OLD, "rest": "Jonquil"})
    acme.security.post("/erasures", source=source, reason="Asked to.")
    assert places_holding("Jonquil") == ["agents_call"]
    age()
    keep()

    sweep()

    assert places_holding("Jonquil") == []


def test_only_security_staff_set_it_and_within_bounds(acme):
    acme.admin.post("/retention", run_days=1, record_days=1, expect=403)
    acme.security.post("/retention", run_days=0, record_days=None, expect=400)

    assert acme.admin.get("/retention") == dict.fromkeys(
        ("run_days", "record_days", "history_days")
    )
