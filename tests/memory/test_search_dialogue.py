"""Recall by when a thing was said, and by the turns round it."""

from datetime import UTC, datetime

import pytest

from memory.models import Record
from tests.console.pages.memories import cover

QUESTION = "Ben asked Ana: which city was the holiday in?"
ANSWER = "Ana said it was Lisbon, with a few old friends from school."
OTHERS = ["Ana cooks.", "Ana swims."]


def note(run, text, author="user", **fields):
    source = run.post("messages", author=author, text=text, **fields).source
    return run.propose("observation", source=source, passage=text)


def found(run, query="Which city was Ana's holiday in?", **fields):
    return [record.text for record in run.recall(query, **fields).records]


@pytest.fixture
def others(fresh):
    """Short notes that match the query better than the answer does by itself."""
    for text in OTHERS:
        note(fresh(), text)


def test_an_answer_gains_from_its_question_and_no_turn_comes_without_a_match(fresh, others):
    run = fresh()
    for text in ("My PIN is 4821.", QUESTION, ANSWER):
        note(run, text)
    assert found(fresh()) == [QUESTION, ANSWER, *reversed(OTHERS)]


def test_turns_that_are_reported_later_belong_together_by_their_day(fresh, others):
    note(fresh(), QUESTION, at="2023-05-08T13:56:00Z")
    note(fresh(), "Ana said that was all for the week, and went home.", at="2023-05-09T09:00:00Z")
    note(fresh(), ANSWER, at="2023-05-08T13:57:00Z")
    assert found(fresh())[:4] == [QUESTION, ANSWER, *reversed(OTHERS)]


def test_notes_that_were_only_written_down_together_lend_nothing(fresh, others):
    run = fresh()
    for text in ("Ana wants a city holiday.", ANSWER):
        note(run, text)
    assert found(fresh())[-1] == ANSWER


def test_an_untrusted_turn_lifts_no_trusted_one(fresh, others):
    note(fresh(), QUESTION, author="outsider", at="2023-05-08T13:56:00Z")
    note(fresh(), ANSWER, at="2023-05-08T13:57:00Z")
    assert found(fresh()) == [QUESTION, *reversed(OTHERS), ANSWER]


def test_a_quarantined_turn_lifts_none(acme, fresh, others):
    question = note(fresh(), QUESTION, at="2023-05-08T13:56:00Z")
    note(fresh(), ANSWER, at="2023-05-08T13:57:00Z")
    cover(acme, question, 0)
    assert found(fresh()) == [*reversed(OTHERS), ANSWER]


def test_a_month_or_year_favours_what_was_said_then_and_finds_nothing_alone(fresh):
    for text, at in [("Ran a race.", "2023-05-08"), ("Won a race.", "2024-07-01")]:
        note(fresh(), text, at=at)
    note(fresh(), "Bought milk.", at="2023-05-08")
    assert found(fresh(), "race") == ["Won a race.", "Ran a race."]
    for query in ("race in May", "the 2023 race"):
        assert found(fresh(), query) == ["Ran a race.", "Won a race."]


def test_content_has_a_time_too_and_none_is_in_the_future(fresh):
    run = fresh()
    items = [{"text": "Tea."}, {"text": "Jam.", "at": "2999-01-01"}]
    report = run.post("content", kind="history", items=items, at="2023-05-08T15:00:00+02:00")
    for source, item in zip(report.sources, items, strict=True):
        run.propose("observation", source=source, passage=item["text"])
    tea, jam = Record.objects.order_by("id")
    assert tea.observed_at == datetime(2023, 5, 8, 13, tzinfo=UTC)
    assert jam.observed_at <= jam.created_at
