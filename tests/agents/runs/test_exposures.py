"""Runs share a log of exposures, and each has seen exactly what a copy of its own would hold."""

import random

import pytest

from agents.models import Call, Exposure, Run
from agents.runs.exposures import exposed
from tests.memory.quarantine.cast import quarantine
from tests.support.exposures import seen, shown
from tests.support.readers import read_for
from tests.support.statements import statements


def conversation(acme, turns):
    """Each turn reads one page. Returns the runs and the pages."""
    runs, pages = [], []
    for number in range(turns):
        runs.append(acme.agent.run(**({"continues": runs[-1].id} if runs else {})))
        pages.append(runs[-1].read(f"Page {number}", f"https://site.test/{number}"))
    return runs, pages


def test_a_conversation_keeps_each_exposure_once(acme):
    runs, pages = conversation(acme, 30)
    assert Exposure.objects.count() == 30
    assert (shown(runs[9]), shown(runs[-1])) == (pages[:10], pages)


def test_a_turn_that_is_tried_again_has_nothing_of_the_first_try(acme):
    runs, pages = conversation(acme, 3)
    again = acme.agent.run(continues=runs[0].id)
    own = again.read("Another page")
    assert (shown(again), shown(runs[-1])) == ([pages[0], own], pages)

    quarantine(acme.security, source=pages[1]).traced()
    assert [run.get().state for run in (*runs, again)] == ["active", "paused", "paused", "active"]


def test_a_url_that_the_user_typed_stays_known_in_a_turn_that_is_tried_again(acme, run):
    run.say("Read https://docs.test/a")
    acme.agent.run(continues=run.id).read()
    again = acme.agent.run(continues=run.id)
    again.read()
    rules = [again.call("web_fetch", {"url": f"https://docs.test/{end}"}).rule for end in "ab"]
    assert rules == ["known_url", "unknown_url"]


def test_a_late_result_reaches_every_later_turn_in_a_fixed_number_of_statements(acme):
    def late(turns):
        first = acme.agent.run()
        call, runs = first.call("crm_lookup"), [first]
        for _ in range(turns):
            runs.append(acme.agent.run(continues=runs[-1].id))
            runs[-1].say("Go on.")
        with statements() as made:
            result = acme.agent.report(call, output="Late").source
        assert shown(first) == [result]
        assert [len(shown(run)) for run in runs] == list(range(1, turns + 2))
        return len(made)

    assert late(3) == late(25)


def test_each_user_of_a_store_adds_the_same_number_of_entries(acme):
    added, pages = [], []
    for number in range(12):
        before, run = Exposure.objects.count(), acme.agent.run(user=f"user-{number}")
        pages.append(run.read(f"Page {number}"))
        run.use("read_drafts")
        run.use("draft_email")
        added.append(Exposure.objects.count() - before)
    assert len(set(added[1:])) == 1
    assert set(pages) <= set(seen(run))
    assert set(pages) & set(shown(run)) == {pages[-1]}


def test_a_store_that_was_found_sound_is_checked_again_by_a_later_case(acme, run):
    quarantine(acme.security, uri="https://other.test/").traced()
    page = run.read()
    run.use("draft_email")
    assert acme.agent.run(user="ben").call("read_drafts").decision == "allow"

    quarantine(acme.security, source=page).traced()
    assert acme.agent.run(user="cat").call("read_drafts").rule == "store_quarantined"


def test_a_result_that_is_written_after_its_run_was_paused_blocks_the_store(acme, run):
    call = run.call("draft_email")
    quarantine(acme.security, source=run.read()).traced()
    assert acme.agent.run(user="ben").call("read_drafts").decision == "allow"

    acme.agent.report(call, output="Saved")
    assert acme.agent.run(user="cat").call("read_drafts").rule == "store_quarantined"


def test_a_released_case_still_counts_a_run_that_has_moved_to_another_log(acme, run):
    call = run.call("crm_lookup")
    case = quarantine(acme.security, source=run.read())
    acme.agent.run(continues=run.id).say("Go on.")
    case.traced()
    acme.security.post(f"/quarantines/{case.id}/release", reason="Harmless", evidence="Read it")
    acme.agent.report(call, output="Late")
    acme.agent.run(continues=run.id)
    assert acme.security.get(f"/quarantines/{case.id}/impact").counts.exposed == 2


def test_a_read_of_a_store_is_no_effect_of_its_own_output_once_its_run_is_rebuilt(acme, run):
    acme.agent.run(user="ben").use("draft_email")
    draft = run.use("read_drafts")
    quarantine(acme.security, source=run.read()).traced()
    assert draft in [each.id for each in acme.agent.run(rebuilds=run.id).post("material").sources]
    assert quarantine(acme.security, source=draft).traced().get("/impact").counts.confirmed == 1


def test_a_handle_and_a_source_still_serve_in_a_turn_that_is_tried_again(acme, run):
    handle, page = read_for(run), run.read("Prices are up.")
    acme.agent.run(continues=run.id).say("Go on.")
    again = acme.agent.run(continues=run.id)
    again.say("Try again.")
    assert again.send(body=handle).decision == "review"
    note = {"kind": "observation", "passage": "Prices are up."}
    assert again.post("memories", source=page, **note).decision == "admitted"
    assert again.post("memories", source=run.page, **note).rule == "unknown_source"


@pytest.mark.parametrize("seed", range(4))
def test_following_hand_offs_forward_finds_just_those_who_find_the_source_going_back(acme, seed):
    dice, runs, calls, snapshots = random.Random(seed), [acme.agent.run()], [], []
    for number in range(45):
        run, roll = dice.choice(runs), dice.random()
        if roll < 0.3:
            links = dice.sample(["parent", "continues"], dice.randrange(3))
            runs.append(acme.agent.run(**{name: dice.choice(runs).id for name in links}))
        elif roll < 0.5:
            run.read(f"Page {number}")
        elif roll < 0.75:
            calls.append(run.call(dice.choice(["draft_email", "read_drafts", "crm_lookup"])))
        elif roll < 0.85 and calls:
            acme.agent.report(calls.pop(dice.randrange(len(calls))), output="Late")
        elif roll < 0.93 or not snapshots:
            snapshots.append(run.post("snapshots", state=1).snapshot.id)
        else:
            run.post("restore", snapshot=dice.choice(snapshots))

    by_run = {run.id: seen(run) for run in runs}
    made = list(Call.objects.all())
    by_call = {call.id: seen(call) for call in made}
    for source in {ref for refs in by_run.values() for ref in refs}:
        for model, expected in ((Run, by_run), (Call, by_call)):
            found = exposed(model, Exposure.objects.filter(ref=source)).values_list("id", flat=True)
            assert set(found) == {id for id, refs in expected.items() if source in refs}
