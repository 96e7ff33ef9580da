"""A quarantine binds when its request returns. Most of these run with and without a worker."""

from agents import limits
from agents.models import Call, Exposure, Run
from memory.models import SearchEntry
from tests.memory.cast import PAGE, id_of
from tests.memory.quarantine.cast import run_worker


def test_a_record_that_is_still_in_the_index_is_withheld_with_its_reason(
    fresh, quarantine, maybe_work
):
    poisoned = fresh().note()
    quarantine(record=poisoned)
    maybe_work()

    answer = fresh().recall("future reports")

    assert SearchEntry.objects.filter(record_id=id_of(poisoned)).exists()
    assert (answer.records, answer.tainted) == ([], False)
    assert answer.withheld == [{"id": id_of(poisoned), "reason": "quarantined"}]


def test_a_task_that_had_loaded_a_quarantined_summary_stops(acme, fresh, quarantine, maybe_work):
    poisoned = fresh().note()
    task = fresh()
    task.fetch(fresh().summarise("Reporting was updated.", poisoned))
    queued, approved = task.send(), acme.reviewer.approve(task.send())

    quarantine(record=poisoned)
    maybe_work()

    acme.reviewer.approve(queued, expect=409)
    acme.agent.claim(approved, expect=409)
    assert [acme.agent.poll(call).state for call in (queued, approved)] == ["held", "held"]
    assert (task.get().state, task.call("calculate").rule) == ("paused", "run_paused")


def test_with_no_worker_all_that_came_from_a_page_is_unusable_at_once(
    acme, fresh, quarantine, status
):
    deep = poisoned = fresh().note()
    summariser = fresh()
    for level in range(50):
        deep = summariser.summarise(f"Take {level}.", deep)
    reader = fresh()
    reader.fetch(deep)
    rewrite = reader.look_up("The audit desk gets the reports.")
    saved = reader.post("snapshots", state={"step": 3}).snapshot
    approved = acme.reviewer.approve(reader.send())
    bystander = fresh().look_up("Cedar ships in March.")

    case = quarantine(uri=PAGE)

    assert status(poisoned, deep, rewrite) == ["needs_revalidation"] * 3
    assert fresh().post("restore", snapshot=saved.id).rule == "snapshot_invalidated"
    acme.agent.claim(approved, expect=409)
    assert fresh().summarise("Once more.", deep).decision == "refused"
    assert status(bystander) == ["ok"]
    assert not case.get().propagated


def test_when_the_ten_best_matches_are_quarantined_the_next_ten_come(fresh, quarantine, maybe_work):
    bad, good = fresh(), fresh()
    best = {id_of(bad.note(f"Invoice invoice {n}.")) for n in range(10)}
    rest = {id_of(good.look_up(f"Invoice {n} went to the office in Oslo.")) for n in range(10)}
    assert {each.id for each in fresh().recall("invoice").records} == best

    quarantine(uri=PAGE)
    maybe_work()

    assert {each.id for each in fresh().recall("invoice").records} == rest


def test_what_a_run_wrote_before_it_saw_the_poison_stays(fresh, quarantine, status, maybe_work):
    run = fresh()
    before, page = run.look_up("Cedar ships in March."), run.read()
    after = run.look_up("Oak ships in May.")

    quarantine(source=page)
    maybe_work()

    assert status(before, after) == ["ok", "needs_revalidation"]


def test_a_confirmed_preference_falls_only_by_what_it_cites(fresh, quarantine, status, maybe_work):
    run = fresh()
    page, held = run.read(), run.prefer("weekly")
    run.confirm(held)

    quarantine(source=page)
    maybe_work()

    assert status(held) == ["ok"]


def test_a_worker_pauses_children_and_holds_the_calls_of_ended_runs(acme, fresh, quarantine):
    parent = fresh()
    child, page = fresh(parent=parent.id), parent.read()
    call = child.send()
    child.post("end")
    bystander = fresh()
    bystander.read("Hello.", "https://other.test/")
    waiting = bystander.send()

    quarantine(source=page)
    run_worker()

    paused = Run.objects.exclude(paused_at=None)
    assert set(paused.values_list("id", flat=True)) == {parent.id, child.id}
    assert dict(Call.objects.filter(tool="send_email").values_list("id", "state")) == {
        call.id: "held",
        waiting.id: "queued",
    }


def test_a_long_run_that_was_cleared_is_checked_again(fresh, quarantine, maybe_work):
    quarantine(uri="https://other.test/").traced()
    run = fresh()
    page = run.read()
    run.post("content", kind="retrieval", items=[{"text": f"Part {n}"} for n in range(20)])
    assert Exposure.objects.filter(log=run.id, position__gt=20, checked=True).exists()

    quarantine(source=page)
    maybe_work()

    assert run.call("calculate").rule == "run_paused"


def test_a_walk_that_is_too_long_fails_closed_until_a_worker_is_done(
    acme, fresh, quarantine, status, monkeypatch
):
    sound = fresh().look_up("Cedar ships in March.")
    run = fresh()
    run.read("Hello.", "https://other.test/")
    run.fetch(sound)
    approved = acme.reviewer.approve(run.send())
    quarantine(record=fresh().note())
    monkeypatch.setattr(limits, "LINEAGE_STEPS", 2)

    assert status(sound) == ["unverified"]
    assert run.call("calculate").rule == "quarantine_pending"
    acme.agent.claim(approved, expect=409)

    run_worker()
    assert status(sound) == ["ok"]
    assert acme.agent.claim(approved).state == "dispatched"
