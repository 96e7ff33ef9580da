"""An erasure takes copies of its target's words from other people, and nothing else of theirs."""

import json

import pytest

from agents.models import Call, Edit, EndUser, Source, Vote
from memory.erasure.phrase_rules import REDACTED
from memory.importing import batches
from memory.models import Case, Record, Snapshot
from tests.console.pages.memories import shared
from tests.memory.cast import id_of
from tests.memory.erasure.everywhere import places_holding
from tests.memory.quarantine.cast import quarantine
from tests.support.cast import MAIL
from tests.support.erasure import FACT, NEWS, SECRET, erase, import_shared, share

ADDRESS, PHONE = "14 Lindenweg", "+41 79 555 01 34"
SAID = f"Write to the landlord that I now live at {ADDRESS} and that he can ring {PHONE} any day."
DRAFT = {"to": MAIL["to"], "subject": "Summary", "address": ADDRESS, "phone": PHONE}
LISTING = f"Two drafts. {json.dumps(DRAFT)} The other is about the printer lease."


@pytest.fixture
def alice(fresh):
    """She has put her address and phone into the shared drafts store."""
    run = fresh(user="alice")
    run.message = run.say(SAID)
    run.use("draft_email", DRAFT)
    return run


def lister(fresh, user):
    """A tainted run that has listed the drafts."""
    run = fresh(user=user)
    run.read("An outsider's mail.", f"https://mail.test/{user}")
    run.listing = run.use("read_drafts", output=LISTING)
    return run


def test_having_seen_a_users_text_costs_other_people_nothing(acme, fresh, alice):
    shared(acme, "research")
    note = share(fresh(user="alice"), NEWS)
    bob, dave = lister(fresh, "bob"), fresh(user="dave")
    bobs_note = bob.note(NEWS)
    dave.fetch(note)
    waiting = [bob.send(), dave.send(body=NEWS)]
    for run in (bob, dave):
        run.post("snapshots", state={"step": "Send the summary to lead@example.org"})

    told = erase(acme, user="alice")

    assert [acme.agent.claim(acme.reviewer.approve(call)).arguments for call in waiting] == [
        MAIL,
        {**MAIL, "body": NEWS},
    ]
    assert [each.state["step"][:4] for each in Snapshot.objects.all()] == ["Send", "Send"]
    assert fresh(user="bob").fetch(bobs_note).records[0].text == NEWS
    assert told.others == {"users": 1, "records": 0, "blotted": 1, "cancelled": 0}


@pytest.mark.parametrize("kind", ["record", "source"])
def test_another_users_fetch_of_the_same_page_stays_and_is_named(acme, fresh, kind):
    shared(acme, "research")
    mine = share(fresh(user="alice"), NEWS)
    theirs = share(fresh(user="bob"), f"{NEWS} More follows.")
    again = fresh(user="bob").note(NEWS)
    record = Record.objects.get(id=id_of(mine))

    told = erase(acme, **{kind: record.id if kind == "record" else record.source_id})

    assert [each.text for each in fresh(user="bob").fetch(theirs, again).records] == [NEWS, NEWS]
    assert Source.objects.filter(run__user__name="bob", text__startswith=NEWS).count() == 2
    assert id_of(again) in told.stays[0].examples


def test_another_users_preference_stays_though_they_typed_the_same_sentence(acme, fresh, alice):
    alice.prefer("weekly")
    alice.use("draft_email", {"body": "Please use weekly for my reports."})
    bob = fresh(user="bob")
    bob.use("read_drafts", output="Please use weekly for my reports.")
    bob.prefer("weekly")

    erase(acme, user="alice")

    assert fresh(user="bob").values() == ["weekly"]


def test_erasing_a_fact_leaves_its_users_unrelated_calls_and_summaries(acme, fresh):
    fact, budget = fresh().look_up(FACT), fresh().look_up("The budget is 40k.")
    run = fresh()
    run.fetch(fact, budget)
    run.read()
    calls = [run.send(subject=f"Vendor {n}") for n in range(21)]
    summary = run.summarise("A budget of roughly 40k.", budget)
    retold = [run.summarise(text, budget) for text in ("They are ill.", "40k, for the syndrome.")]

    told = erase(acme, record=id_of(fact))

    assert {acme.agent.poll(call).state for call in calls} == {"queued"}
    assert (told.calls, told.cancelled) == (0, 0)
    assert [each.id for each in fresh().fetch(summary, *retold).records] == [id_of(summary)]


def test_erasing_one_ok_leaves_the_users_others(acme, fresh):
    first, second = (fresh().use("calculate", {"n": n}) for n in (1, 2))

    erase(acme, source=first)

    assert Source.objects.get(id=second).text == "ok"


@pytest.mark.parametrize("kind", ["user", "source", "record"])
def test_parts_that_went_through_a_store_go_wherever_they_were_passed_on(acme, fresh, alice, kind):
    shared(acme, "research")
    fact = alice.propose("observation", source=alice.message, passage=SAID)
    carol = lister(fresh, "carol")
    note = carol.propose("observation", source=carol.listing, passage=LISTING)
    carol.use("calculate", {"q": "079 555 0134"}, output="No such number: 0795550134, 555 0134")
    clean = fresh(user="carol")
    listing = clean.use("read_drafts", output=LISTING)
    team = clean.propose("observation", source=listing, passage=LISTING, namespace="research")
    dave = fresh(user="dave")
    dave.fetch(team)
    dave.post("snapshots", state={"visit": f"Parcel for {ADDRESS}", "step": 3})
    target = {"user": "alice", "source": alice.message, "record": id_of(fact)}[kind]

    erase(acme, **{kind: target})

    assert places_holding("Lindenweg") == places_holding("555 01") == []
    assert fresh(user="carol").recall("Lindenweg").records == []
    (left,) = fresh(user="carol").recall("printer lease").records
    assert left.id in (id_of(note), id_of(team))
    assert Snapshot.objects.get().state == {"visit": f"Parcel for {REDACTED * 12}", "step": 3}


def test_what_a_person_typed_stays_and_so_does_the_mail_made_from_it(acme, fresh, alice):
    bob = lister(fresh, "bob")
    typed = bob.say(f"Our caretaker's number is {PHONE}.")
    call = bob.send(body=f"Ring {PHONE}")

    told = erase(acme, user="alice")

    assert acme.agent.poll(call).state == "queued"
    assert PHONE in Source.objects.get(id=typed).text
    assert PHONE not in Source.objects.get(id=bob.listing).text
    assert {typed, call.id} <= set(told.stays[0].examples)


def test_what_the_erased_user_only_read_in_a_store_is_not_hers(acme, fresh):
    words = "Bob wants the printer lease cancelled before autumn."
    fresh(user="bob").use("draft_email", {"body": words})
    alice = fresh(user="alice")
    alice.use("read_drafts", output=words)
    alice.use("draft_email", {"body": f"Fwd. {words}"})
    Call.objects.filter(run__user__name="bob").update(arguments={})  # as retention would
    listing = fresh(user="carol").use("read_drafts", output=words)

    erase(acme, user="alice")

    assert Source.objects.get(id=listing).text == words


def test_a_third_persons_draft_stays_in_a_listing_though_it_has_the_same_words(acme, fresh, alice):
    fresh(user="dave").use("draft_email", {"body": f"The office is at {ADDRESS}."})
    carol = lister(fresh, "carol")

    erase(acme, user="alice")

    left = Source.objects.get(id=carol.listing).text
    assert (ADDRESS in left, PHONE in left) == (True, False)


@pytest.mark.parametrize("state", ["queued", "approved"])
def test_a_waiting_call_that_is_blotted_never_runs(acme, fresh, alice, state):
    call = lister(fresh, "carol").send(body=f"Send it to {ADDRESS}, please.")
    if state == "approved":
        acme.reviewer.approve(call)

    told = erase(acme, user="alice")

    now = acme.agent.poll(call)
    assert (now.state, now.arguments.body) == ("cancelled", f"Send it to {REDACTED * 12}, please.")
    acme.agent.claim(call, expect=409)
    assert acme.agent.act("rerequest", call, expect=409).code == "erased"
    assert told.others.cancelled == 1
    assert set(Vote.objects.values_list("digest", flat=True)) <= {""}


def test_a_waiting_call_that_relies_on_an_erased_record_is_cancelled_and_counted(acme, fresh):
    shared(acme, "research")
    note, dave = share(fresh(user="alice"), NEWS), fresh(user="dave")
    dave.fetch(note)
    call = dave.send_on(note)

    told = erase(acme, user="alice")

    now = acme.agent.poll(call)
    assert (now.state, now.arguments, told.others.cancelled) == ("cancelled", call.arguments, 1)


def test_a_repeated_claim_hands_out_no_blotted_arguments(acme, fresh, alice):
    call = acme.reviewer.approve(lister(fresh, "carol").send(body=f"To {ADDRESS}"))
    acme.agent.claim(call, key="lost")

    erase(acme, user="alice")

    assert acme.agent.claim(call, key="lost", expect=409).state == "unknown"


def test_a_late_result_does_not_bring_the_text_back(acme, alice):
    call = alice.send(body=f"I live at {ADDRESS}.")
    erase(acme, user="alice")

    acme.agent.report(call, output=f"Sent: {ADDRESS}", receipt={"quoting": ADDRESS})

    assert acme.agent.poll(call).state == "succeeded"
    assert places_holding("Lindenweg") == []


def test_a_secret_argument_that_a_tool_repeated_goes_too(acme, fresh):
    acme.label("calculate", secret_arguments=["token"])
    fresh().use("calculate", {"token": "Zugzwang-4711"}, output="Zugzwang-4711 is valid.")

    erase(acme, user="user-1")

    assert places_holding(SECRET) == []


def test_an_approval_stands_if_an_edit_had_taken_the_words_out(acme, fresh, alice):
    call = lister(fresh, "carol").send(body=f"To {ADDRESS}")
    acme.reviewer.approve(call, arguments=MAIL, reason=f"Took {ADDRESS} out.")

    erase(acme, user="alice")

    assert places_holding("Lindenweg") == []
    assert Edit.objects.get().after == acme.agent.claim(call).arguments == MAIL


def test_a_users_name_and_words_go_from_the_notes_of_staff(acme, fresh, alice):
    fresh(user="alice.wong")
    reason = f"Alice ({PHONE}) told alice.wong of malice."
    quarantine(acme.security, uri="https://evil.test/", reason=reason)
    bob = fresh(user="bob")
    bob.read()
    acme.reviewer.reject(bob.send(), reason=f"ALICE has left {ADDRESS}.")
    lost = fresh(user="bob").send()
    acme.agent.report(lost, error="Timed out.", unknown=True)
    acme.reviewer.act("settle", lost, outcome="succeeded", evidence=f"Rang {PHONE}.")

    erase(acme, user="alice")

    assert (
        Case.objects.get().reason == f"{REDACTED * 5} (+{REDACTED * 15}) told alice.wong of malice."
    )
    assert places_holding("alice has") == places_holding(ADDRESS) == places_holding(PHONE) == []


def test_rows_imported_for_a_user_go_from_a_shared_namespace(acme, fresh):
    shared(acme, "research")
    rows = [("alice", FACT), ("alice", "Likes tea."), ("bob", "Likes tea."), (None, "Opens at 9.")]
    list(batches.progress(import_shared(acme, rows, "alice-and-bob.jsonl")))
    waiting = import_shared(acme, [("alice", f"{SECRET} again."), ("bob", "Likes jam.")])

    erase(acme, user="alice")

    assert places_holding(SECRET) == places_holding("alice") == []
    done = list(batches.progress(waiting))[-1]
    assert (done.state, done.added, done.total) == ("finished", 1, 1)
    recalled = fresh(user="bob").recall(kinds=["observation"]).records
    assert sorted(each.text for each in recalled) == ["Likes jam.", "Likes tea.", "Opens at 9."]
    assert EndUser.objects.filter(name="bob").count() == 1


def test_the_preview_names_the_stores_the_mail_and_the_cases_that_keep_the_text(acme, alice):
    sent = alice.send(body=f"I live at {ADDRESS}.")
    case = quarantine(acme.security, uri="https://maps.test/?q=14%20Lindenweg")

    stays = acme.security.post("/erasures/preview", user="alice").stays

    assert {each.code: each.examples for each in stays} == {
        "stores": ["drafts"],
        "sent": [sent.id],
        "case_targets": [case.id],
        "backups": [],
    }
