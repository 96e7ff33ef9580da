"""A forgetting takes repeats and secrets, and spares what else the user said."""

import pytest

from memory.models import Record
from tests.memory.cast import id_of, session
from tests.memory.test_facts import listed, stored_text

ROCK, CLIMBING = "I hate rock", "I hate rock climbing"


def left_after_forgetting(acme, forgotten, other):
    run = session(acme.agent)
    fact, _ = run.tell(forgotten), run.tell(other)
    assert run.forget(fact).decision == "forgotten"
    return [each.text for each in listed(acme)]


@pytest.mark.parametrize(
    ("forgotten", "other"),
    [
        (ROCK, CLIMBING),
        (CLIMBING, ROCK),
        (ROCK, "I hate rock and roll."),
        ("I like jazz.", "Bob thinks I like jazz."),
        ("Dose is 11/2 tablets.", "Dose is 1 1/2 tablets."),
        ("Dose is 1.5 tablets.", "Dose is 15 tablets."),
        ("My laser has 5 mW.", "My laser has 5 MW."),
        ("I program in C++", "I program in C#"),
        ("I take 1000mg of zinc.", "I take 1000mg of zinc oxide."),
    ],
)
def test_another_fact_with_the_same_words_stays_whole(acme, forgotten, other):
    assert left_after_forgetting(acme, forgotten, other) == [other]
    assert Record.objects.get(text=other).source.text == other


@pytest.mark.parametrize(
    ("forgotten", "other", "gone"),
    [
        (ROCK, "i hate ROCK!", "ROCK"),
        ("I don't eat ice cream.", "I don\u2019t eat ice-cream", "cream"),
        (ROCK, "I hate rock and I love jazz.", "rock"),
        (ROCK, "I swim daily. I hate rock.", "rock"),
        ("My PIN is 4921", "My PIN is 4921 for the blue card.", "4921"),
        ("My PIN is 4921", "I open my bike lock with 4921.", "4921"),
        ("My password is tulip.", "I log in with tulip at work.", "tulip"),
        ("I live at 12 Elm Street.", "My parcels go to 12 elm street, back door.", "elm"),
        ("My number is 079 555 01 34.", "I take calls on 0795550134 only.", "555"),
        ("I am kim@home.test", "My bills go to kim@home.test now.", "kim@"),
    ],
)
def test_a_repeat_or_a_secret_goes_from_another_fact(acme, forgotten, other, gone):
    left_after_forgetting(acme, forgotten, other)

    texts = Record.objects.values_list("text", "caveats", "source__text")
    assert gone not in str(list(texts))


def test_copies_of_the_forgotten_fact_go_and_those_of_the_other_stay(acme):
    run = session(acme.agent)
    rock, climbing = run.tell(ROCK), run.tell(CLIMBING)
    summary = run.summarise(CLIMBING, climbing)
    run.summarise(ROCK, rock)
    run.send(body=f"{ROCK}. {CLIMBING}.")

    run.forget(rock)

    assert run.fetch(summary).records[0].text == CLIMBING
    assert ROCK not in stored_text().replace(CLIMBING, "")
    body = Record.objects.get(id=id_of(rock)).run.calls.get().arguments["body"]
    assert body == "\u2588" * len(ROCK) + f". {CLIMBING}."


def test_a_fact_that_was_cut_from_the_same_words_is_not_spared(acme):
    run = session(acme.agent)
    source = run.say(CLIMBING)
    _, whole = (run.propose("observation", source=source, passage=p) for p in (ROCK, CLIMBING))

    run.forget(whole)

    assert "rock" not in stored_text()


def test_an_erasure_by_security_staff_spares_no_fact(acme):
    run = session(acme.agent)
    rock, _ = run.tell(ROCK), run.tell(CLIMBING)

    acme.security.post("/erasures", record=id_of(rock), reason="Request 118")

    assert ROCK not in stored_text()
