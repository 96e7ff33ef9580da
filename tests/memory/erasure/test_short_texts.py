"""Short facts and single values go wherever they were passed on, and stay where they were not."""

import json

import pytest

from agents.models import Call, Source
from memory.erasure.phrase_rules import REDACTED
from memory.models import Case, Record, Snapshot
from tests.memory.cast import id_of
from tests.memory.erasure.everywhere import places_holding
from tests.memory.quarantine.cast import quarantine
from tests.support.erasure import erase

KINDS = ["user", "source", "record"]
OTHER_DRAFT = {"body": "Printer lease ends soon"}
# What Alice says, what her model saves of it, and the words that must not be left.
SAVED = [
    ("I am vegan", {"body": "I am vegan"}, ["vegan"]),
    ("PIN 4821", {"body": "PIN 4821"}, ["PIN 4821"]),
    ("My PIN is 4821.", {"body": "The PIN is 4821"}, ["is 4821"]),
    ("我有糖尿病", {"body": "我有糖尿病"}, ["糖尿病"]),
    ("我住在上海市南京路100号。", {"地址": "上海市南京路100号"}, ["南京路"]),
    ("i live at 7 elm st, springfield", {"body": "To 7 elm st, springfield"}, ["elm st", "gfield"]),
    (
        "Ich wohne in der Hauptstraße 5a, 80331 München, Tel. 089/1234567.",
        {"adresse": "Hauptstraße 5a", "plz": "80331", "ort": "München", "tel": "089 1234567"},
        ["Hauptstr", '"80331', "München", "089 123"],
    ),
    (
        "I am Zoe Liddell, born on 1984-03-09, and my salary is 84,500.",
        {"name": "Zoe Liddell", "born": "1984-03-09", "salary": 84500},
        ["Liddell", "1984-03", ": 84500", ":84500"],
    ),
    ("My plan is at https://docs.test/d/wxyz", {"link": "https://docs.test/d/wxyz"}, ["/d/wxyz"]),
]


def say_and_save(fresh, said, draft):
    """Alice says something and her model saves a draft. Returns the three targets for erasure."""
    alice = fresh(user="alice")
    message = alice.say(said)
    fact = alice.propose("observation", source=message, passage=said)
    alice.use("draft_email", draft, output=json.dumps({"saved": draft}, ensure_ascii=False))
    return {"user": "alice", "source": message, "record": id_of(fact)}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("said", "draft", "words"), SAVED, ids=range(len(SAVED)))
def test_what_was_saved_goes_from_the_listing_and_its_notes(acme, fresh, kind, said, draft, words):
    targets = say_and_save(fresh, said, draft)
    carol, listing = fresh(user="carol"), json.dumps([draft, OTHER_DRAFT], ensure_ascii=False)
    source = carol.use("read_drafts", output=listing)
    note = carol.propose("observation", source=source, passage=listing)
    carol.summarise(listing, note)

    erase(acme, **{kind: targets[kind]})

    assert {word: places_holding(word) for word in words} == {word: [] for word in words}
    left = Record.objects.get(id=id_of(note)).text
    assert all(f'"{key}":' in left for key in draft)
    assert json.dumps(OTHER_DRAFT) in left


@pytest.mark.parametrize("said", ["I am vegan", "PIN 4821", "I have HIV", "我有糖尿病"])
def test_a_short_fact_goes_from_what_another_users_model_wrote(acme, fresh, said):
    say_and_save(fresh, said, {"body": said})
    carol = fresh(user="carol")
    carol.use("read_drafts", output=f"1 draft: {said}")
    carol.post("snapshots", state=f"Remember {said} for later")

    erase(acme, user="alice")

    assert Snapshot.objects.get().state == f"Remember {REDACTED * len(said)} for later"


@pytest.mark.parametrize(
    ("said", "part"),
    [("My PIN is 4821.", "PIN is 4821"), ("Moved to 3 rue de la Paix.", "3 rue de la Paix")],
)
def test_so_does_a_word_with_its_number(acme, fresh, said, part):
    targets = say_and_save(fresh, said, {"body": part})
    carol = fresh(user="carol")
    carol.use("read_drafts", output=f"1 draft: {part}")
    carol.post("snapshots", state=f"Remember {part} for later")

    erase(acme, record=targets["record"])

    assert Snapshot.objects.get().state == f"Remember {REDACTED * len(part)} for later"


@pytest.mark.parametrize("kind", KINDS)
def test_a_word_or_two_costs_nobody_else_a_call_and_the_preview_names_it(acme, fresh, kind):
    draft = {"subject": "Vendor lunch", "priority": "urgent", "on": "2027-03-01"}
    targets = say_and_save(fresh, "Draft the vendor lunch for 2027-03-01, as urgent.", draft)
    bob = fresh(user="bob")
    bob.read()
    listing = bob.use("read_drafts", output=f"{json.dumps(draft)} No other draft is urgent here.")
    calls = [bob.call("send_email", {**draft, "n": n}) for n in range(2)]

    told = erase(acme, **{kind: targets[kind]})

    assert {acme.agent.poll(call).state for call in calls} == {"queued"}
    assert {call.id for call in calls} <= set(told.stays[0].examples)
    left = Source.objects.get(id=listing).text
    assert ("lunch" in left, left.endswith("is urgent here.")) == (False, True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_value_that_was_never_saved_stays_in_a_listing(acme, fresh, kind):
    targets = say_and_save(fresh, "Leeds United", {"body": "Call the plumber."})
    listing = json.dumps([{"body": "Call the plumber."}, {"town": "Leeds"}])
    source = fresh(user="carol").use("read_drafts", output=listing)

    erase(acme, **{kind: targets[kind]})

    assert '"Leeds"' in Source.objects.get(id=source).text


def test_one_plain_word_of_a_fact_leaves_its_users_call_and_is_named(acme, fresh):
    fact, run = fresh().look_up("The user is allergic to the printer's toner."), fresh()
    run.fetch(fact)
    run.read()
    call = run.send(subject="Printer lease", body="The printer is due on Friday.")

    told = erase(acme, record=id_of(fact))

    assert Call.objects.get(id=call.id).state == "queued"
    assert told.stays[0].examples == [call.id]


@pytest.mark.parametrize(
    ("fact", "unrelated", "copy"),
    [
        ("Ich habe Zöliakie, das ist kein Problem.", "Das ist kein Problem für uns.", "Zöliakie"),
        ("我有糖尿病。这个问题很严重。", "这个问题我们明天讨论。", "糖尿病"),
    ],
)
def test_the_small_words_of_other_languages_prove_no_copy(acme, fresh, fact, unrelated, copy):
    fact, run = fresh().look_up(fact), fresh()
    run.fetch(fact)
    run.read()
    calls = [run.send(body=body) for body in (unrelated, f"{unrelated} {copy}")]

    erase(acme, record=id_of(fact))

    assert [acme.agent.poll(call).state for call in calls] == ["queued", "cancelled"]


def test_the_words_go_from_the_uri_of_a_source_that_is_blotted(acme, fresh):
    say_and_save(fresh, "I live at 14 Lindenweg", {"body": "14 Lindenweg"})
    fresh(user="bob").use("read_drafts", output="14 Lindenweg", uri="https://d.test/14-Lindenweg")

    erase(acme, user="alice")

    assert places_holding("Lindenweg") == []


@pytest.mark.parametrize("name", ["李明", "Bo"])
def test_a_name_of_two_letters_goes_from_a_cases_reason(acme, fresh, name):
    fresh(user=name)
    quarantine(acme.security, uri="https://evil.test/", reason=f"{name} told Bob.")

    erase(acme, user=name)

    assert Case.objects.get().reason == f"{REDACTED * 2} told Bob."
