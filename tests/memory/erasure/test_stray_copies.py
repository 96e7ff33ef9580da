"""Copies of erased words that no lineage leads to."""

import pytest

from agents.models import Call, Source
from memory.erasure.phrase_rules import REDACTED
from memory.models import Record
from memory.rules.passages import normalised
from tests.memory.cast import PAGE, id_of
from tests.memory.erasure.everywhere import places_holding
from tests.memory.quarantine.cast import quarantine
from tests.support.erasure import FACT, SECRET, age, erase, sweep


def test_a_fetched_url_loses_what_the_model_put_in_it_and_can_still_be_quarantined(acme, fresh):
    fact, url = fresh().look_up(FACT), f"https://search.test/?q={SECRET}"
    run = fresh()
    run.fetch(fact)
    run.use("web_fetch", {"url": url}, output="No results.")

    erase(acme, record=id_of(fact))

    assert places_holding(SECRET) == []
    assert quarantine(acme.security, uri=url).get().progress.sources == 1


def test_what_a_model_wrote_from_its_task_goes(acme, fresh):
    run = fresh(task=f"Tell the clinic: {FACT}")
    run.send(body=f"It is {SECRET}.")
    run.post("snapshots", state=[SECRET])

    erase(acme, record=id_of(fresh().look_up(FACT)))

    assert places_holding(SECRET) == []


def test_calls_snapshots_and_plans_that_hold_the_words_go_and_no_others(acme, fresh):
    address = "zugzwang@home.test"
    held = fresh().prefer(address, "report.recipient")
    fresh(plan_values={"requester": address})
    run = fresh()
    run.post("plans", tool="send_email", arguments={"to": {"equals": address}})
    run.post("snapshots", state={"to": address})
    run.send(to=address)
    other = run.send()

    erase(acme, record=id_of(held))

    assert places_holding(SECRET) == []
    assert Call.objects.get(id=other.id).arguments


@pytest.mark.parametrize("kind", ["record", "source"])
def test_a_record_that_outlived_its_source_goes_if_it_holds_the_words(acme, fresh, kind):
    acme.security.post("/retention", run_days=30, record_days=None)
    fresh().note(f"Noted in March. {FACT}", "https://old.test/")
    age()
    sweep()
    fact = Record.objects.get(id=id_of(fresh().note(FACT)))

    erase(acme, **{kind: fact.id if kind == "record" else fact.source_id})

    assert places_holding(SECRET) == []


def test_an_expired_copy_of_a_source_is_a_copy_still(acme, fresh):
    acme.security.post("/retention", run_days=30, record_days=None)
    old = fresh().note(FACT)
    age()
    sweep()
    source = fresh().read(FACT, PAGE)

    quarantine(acme.security, source=source)
    assert fresh().fetch(old).withheld[0].reason == "needs_revalidation"
    erase(acme, source=source)
    assert places_holding(SECRET) == []


def test_a_users_words_go_from_the_notes_on_a_case(acme, fresh):
    fresh().say(FACT)
    quarantine(acme.security, uri=PAGE, reason=f"They wrote: {FACT}")

    erase(acme, user="user-1")

    assert places_holding(SECRET) == []


def test_a_readers_task_and_schema_are_both_blotted(acme, fresh):
    fact, planner = fresh().look_up(FACT), fresh()
    planner.fetch(fact)
    schema = {"type": "object", "properties": {"illness": {"enum": [SECRET, "other"]}}}
    planner.post("readers", task=f"Check this. {FACT}", schema=schema)

    erase(acme, record=id_of(fact))

    assert places_holding(SECRET) == places_holding("diagnosis") == []


def test_a_record_made_of_blots_can_be_erased(acme, fresh):
    bar = f"{REDACTED}\n{REDACTED * 10}\n{REDACTED}"
    erase(acme, record=id_of(fresh().note(bar)))
    assert set(Source.objects.get().text) == {REDACTED}


def test_a_pile_of_marks_is_normalised_in_short_runs():
    assert max(map(len, normalised("NFKD", "\u0301\u0316" * 500).split())) == 30
