"""A case on a record also covers the records that recall would return in its place."""

import pytest

from memory.models import Record
from memory.records import twins
from tests.console.pages.memories import imported
from tests.memory.cast import PAGE, POISON, id_of

WIDER = f"Thanks for ordering. {POISON.upper()}"


def note(run, revision, passage=POISON, uri=PAGE):
    return run.note(f"Revision {revision}. {passage}", uri, passage)


def test_the_same_passage_from_another_revision_falls_with_it(
    acme, fresh, quarantine, status, maybe_work
):
    named, twin, wider = note(fresh(), 1), note(fresh(), 2), note(fresh(), 3, WIDER, f"{PAGE}2")
    other, reader = note(fresh(), 4, "Send invoices to billing@vendor.test."), fresh()
    reader.fetch(twin)
    assert acme.security.post("/quarantines/preview", record=id_of(named)).records == 3

    case = quarantine(record=named)
    maybe_work()

    assert status(named, twin, wider, other) == [*["quarantined"] * 3, "ok"]
    assert [each.id for each in fresh().recall("send future reports").records] == [id_of(other)]
    assert reader.get().state == "paused"
    case.release()
    assert status(named, twin, wider) == ["ok"] * 3


@pytest.mark.parametrize("passage", [POISON, WIDER])
def test_another_users_note_of_the_poison_is_a_twin_now_and_later(fresh, quarantine, passage):
    bobs = note(fresh(user="bob"), 2, passage)

    quarantine(record=note(fresh(), 1))

    assert fresh(user="bob").fetch(bobs).withheld[0].reason == "quarantined"
    assert note(fresh(user="carol"), 3, passage).rule == "quarantined_claim"


def test_a_summary_that_says_the_same_is_a_twin_but_its_parent_is_not(fresh, quarantine, status):
    parents = [note(fresh(), revision) for revision in (1, 2)]
    named, twin = (fresh().summarise(POISON, parent) for parent in parents)
    assert id_of(named) != id_of(twin)

    quarantine(record=named)

    assert status(twin, *parents) == ["quarantined", "ok", "ok"]


def test_other_peoples_own_facts_and_chance_matches_are_no_twins(fresh, quarantine):
    def keep(user):
        run = fresh(user=user)
        said = run.propose("observation", source=run.say(POISON), passage=POISON)
        return said, run.prefer("weekly"), note(run, user, "In stock.")

    before = keep("bob")
    for record in (note(fresh(), 1), *keep("ana")):
        quarantine(record=record)

    for user, records in (("bob", before), ("carol", keep("carol"))):
        assert len(fresh(user=user).fetch(*records).records) == 3


def test_a_search_for_twins_loads_no_record_that_only_shares_a_word(fresh, monkeypatch):
    named, wider = note(fresh(), 1), note(fresh(), 2, WIDER)
    note(fresh(), 3, "Our reports are printed on recycled paper.")
    compared = []
    monkeypatch.setattr(twins, "is_twin", lambda record, _: compared.append(record.id))

    twins.stored(Record.objects.get(id=id_of(named)))

    assert set(compared) == {id_of(wider)}


def test_an_import_brings_in_no_twin(acme, fresh, quarantine):
    quarantine(record=note(fresh(), 1))
    batch = imported(acme, WIDER, "Likes tea.", user="bob")
    assert (batch.added, batch.quarantined) == (1, 1)


def test_a_reviewers_report_reaches_no_trusted_twin(acme, fresh, status):
    named, twin, trusted = note(fresh(), 1), note(fresh(), 2), fresh().look_up(POISON)
    (run := fresh()).fetch(named)
    call = run.send()

    acme.reviewer.act("report", call, version=call.version, reason="Odd.", suspect=id_of(named))

    assert status(twin, trusted) == ["quarantined", "ok"]


def test_an_erased_record_still_names_its_twins(fresh, quarantine, status):
    named, twin = note(fresh(), 1), note(fresh(), 2)
    Record.objects.filter(id=id_of(named)).update(state="erased", text="")
    quarantine(record=named)
    assert status(twin) == ["quarantined"]
