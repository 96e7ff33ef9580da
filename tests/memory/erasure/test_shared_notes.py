"""Two users note the same passage in a shared namespace. Each has a record; readers see one."""

import pytest

from memory.importing import batches
from memory.models import Record
from tests.console.pages.memories import shared
from tests.memory.cast import PAGE, id_of
from tests.support.erasure import NEWS, age, erase, import_shared, share, sweep

LATER = "The vendor keeps its prices after all."


@pytest.fixture
def notes(acme, fresh):
    shared(acme, "research")
    return [share(fresh(user=user), NEWS) for user in ("alice", "bob")]


def recalled(fresh):
    return fresh(user="dave").recall("vendor prices").records


def correct(fresh, note, url):
    run = fresh(user="carol")
    source = run.use("web_fetch", {"url": url}, output=LATER)
    fields = {"namespace": "research", "supersedes": id_of(note)}
    return run.propose("observation", source=source, passage=LATER, **fields)


@pytest.mark.parametrize("kind", ["user", "record", "source"])
def test_the_second_users_note_outlives_the_firsts_erasure(acme, fresh, notes, kind):
    first = Record.objects.get(id=id_of(notes[0]))

    told = erase(acme, **{kind: {"user": "alice", "record": first.id}.get(kind, first.source_id)})

    assert [(each.id, each.text) for each in recalled(fresh)] == [(id_of(notes[1]), NEWS)]
    assert (told.others.users, id_of(notes[1]) in told.stays[0].examples) == (0, True)


def test_they_take_one_place_and_each_user_stores_only_one(fresh, notes):
    again = [share(fresh(user=user), NEWS) for user in ("alice", "bob")]

    assert [id_of(each) for each in again] == [id_of(each) for each in notes]
    assert notes[1].rule == "already_stored"
    assert [each.text for each in recalled(fresh)] == [NEWS]


def test_what_is_already_shared_needs_no_second_review(fresh, notes):
    run = fresh(user="carol")
    run.use("crm_lookup", output="A private customer record.")
    source = run.use("search", output=NEWS, uri=PAGE)

    note = run.propose("observation", source=source, passage=NEWS, namespace="research")

    assert (note.decision, Record.objects.get(id=id_of(note)).run_id) == ("admitted", run.id)


def test_a_note_that_waits_for_review_is_each_users_own_too(acme, fresh):
    shared(acme, "research")
    held = [fresh(user=user).note(NEWS, namespace="research") for user in ("alice", "bob")]

    erase(acme, user="alice")

    assert [Record.objects.get(id=id_of(each)).state for each in held] == ["erased", "held"]


def test_a_correction_of_one_replaces_both(fresh, notes):
    correct(fresh, notes[0], PAGE)

    assert [each.text for each in recalled(fresh)] == [LATER]


def test_a_dispute_with_one_is_a_dispute_with_both(fresh, notes):
    rival = correct(fresh, notes[0], "https://other.test/")

    disputed = Record.objects.filter(dispute=rival.record.dispute)
    assert {each.id for each in disputed} == {id_of(each) for each in (rival, *notes)}


def test_noting_it_again_does_not_escape_a_dispute(fresh, notes):
    rival = correct(fresh, notes[0], "https://other.test/")

    assert share(fresh(user="erin"), NEWS).record.dispute == rival.record.dispute


def test_the_preview_names_shared_imports_whose_rows_name_nobody(acme, fresh):
    shared(acme, "research")
    fresh(user="alice")
    unnamed, named = (import_shared(acme, [(user, f"{user} is here.")]) for user in (None, "bob"))
    for batch in (unnamed, named):
        list(batches.progress(batch))

    stays = acme.security.post("/erasures/preview", user="alice").stays

    assert {each.code: each.examples for each in stays}["unchecked"] == [unnamed.id]


def test_the_preview_names_notes_of_a_store_once_the_users_own_text_has_expired(acme, fresh):
    fresh(user="carol").look_up(NEWS)
    fresh(user="alice").use("draft_email", {"body": LATER})
    carol = fresh(user="carol")
    listing = carol.use("read_drafts", output=LATER)
    note = carol.propose("observation", source=listing, passage=LATER)
    assert "unchecked" not in str(acme.security.post("/erasures/preview", user="alice"))
    acme.security.post("/retention", run_days=30, record_days=None)
    age()
    sweep()

    stays = acme.security.post("/erasures/preview", user="alice").stays

    assert {each.code: each.examples for each in stays}["unchecked"] == [id_of(note)]
