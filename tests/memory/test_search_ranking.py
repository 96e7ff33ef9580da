import math
import random

import pytest
from django.core.management import call_command
from django.db import connection

from agents import limits
from memory.models import Posting, SearchEntry
from memory.search import index, postings, query, terms
from tests.memory.searching import Shelf

pytestmark = pytest.mark.django_db


def test_a_rare_word_outweighs_a_common_one_repeated():
    shelf = Shelf("Zanzibar trip", "report report report", "report one", "report two")
    assert shelf.find("Zanzibar report")[0] == "Zanzibar trip"


def test_stop_words_do_not_match_beside_other_words():
    assert Shelf("What is the time", "Budget").find("what is the budget") == ["Budget"]


def test_of_equal_matches_the_newer_comes_first():
    assert Shelf("budget one", "budget two").find("budget") == ["budget two", "budget one"]


def test_the_order_is_that_of_textbook_bm25():
    pick = random.Random(1)
    words = [f"w{n}" for n in range(30)]
    texts = [" ".join(pick.choices(words, range(30, 0, -1), k=pick.randint(1, 40))) for _ in words]
    mean = sum(len(text.split()) for text in texts) / len(texts)

    def bm25(text, word):
        holders, found = sum(word in other.split() for other in texts), text.split().count(word)
        rarity = math.log(1 + (len(texts) - holders + 0.5) / (holders + 0.5))
        return rarity * found / (found + 0.9 * (0.6 + 0.4 * len(text.split()) / mean))

    shelf = Shelf(*texts)
    for asked in (pick.sample(words, 3) for _ in range(20)):
        scores = {text: sum(bm25(text, word) for word in asked) for text in texts}
        expected = sorted(filter(None, map(scores.get, texts)), reverse=True)
        assert [scores[t] for t in shelf.find(" ".join(asked))] == pytest.approx(expected, abs=0.01)


def test_another_namespace_is_neither_found_nor_moves_the_ranking():
    mine = Shelf("apple", "pear", "pear tart")
    before = mine.find("apple pear")
    Shelf(*["apple"] * 50)
    assert mine.find("apple pear") == before == ["apple", "pear", "pear tart"]


def test_colliding_keys_do_not_open_another_namespace(monkeypatch):
    key = postings.key
    monkeypatch.setattr(postings, "key", lambda _, term: key("same", term))
    Shelf("their budget")
    assert Shelf("my budget").find("budget") == ["my budget"]


def test_namespaces_searched_together_share_one_ranking():
    own, shared = Shelf(), Shelf(*[f"report {n}" for n in range(5)])
    [best] = own.add("report cadence")
    found = list(query.ranked([shared.id, own.id, own.id], "report cadence"))
    assert (found[0], len(found)) == (best, 6)
    assert list(query.ranked([], "report")) == []


def test_later_pages_are_fetched_only_when_reached(django_assert_num_queries):
    shelf = Shelf()
    ids = shelf.add(*["budget"] * 600)[::-1]
    with django_assert_num_queries(2):
        found = query.ranked([shelf.id], "budget")
    with django_assert_num_queries(0):
        first = [next(found) for _ in range(query.FIRST_PAGE)]
    index.remove(first[:5])
    assert first + list(found) == ids


def test_the_candidates_end_at_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "RECALL_CANDIDATES", 150)
    assert len(Shelf(*["budget"] * 200).find("budget")) == 150


def test_the_longest_text_and_query_work_among_the_shortest():
    long = "".join(chr(0x4E00 + n) for n in range(limits.PROCEDURE_CHARS))
    assert Shelf(long, *["."] * 400).find(long[: limits.QUERY_CHARS]) == [long]


def test_adding_a_record_takes_two_statements(django_assert_num_queries):
    shelf = Shelf()
    with django_assert_num_queries(2 + 2):  # and the test's savepoint
        shelf.add("The budget is approved")


def test_removal_leaves_no_text_or_term_even_after_the_analysis_changed(monkeypatch):
    shelf = Shelf("Budget talks")
    kept = list(Posting.objects.values_list())
    gone = shelf.add("Budget of Zanzibar", "预算")
    monkeypatch.setattr(terms, "_stem", str.upper)
    index.remove([*gone, "mem_unknown"])
    assert list(Posting.objects.values_list()) == kept
    assert [entry.text for entry in SearchEntry.objects.all()] == ["Budget talks"]


def test_reindex_applies_a_changed_analysis(monkeypatch, capsys):
    shelf = Shelf("Budget talks", "Other")
    monkeypatch.setattr(terms, "_stem", str.upper)
    monkeypatch.setattr(index, "BATCH", 1)
    assert shelf.find("budget") == []
    call_command("reindex")
    assert shelf.find("budget") == ["Budget talks"]
    assert Posting.objects.count() == 3
    assert "by keyword: 2" in capsys.readouterr().out


def test_sqlite_scans_no_table_to_search_or_remove():
    shelf = Shelf()
    ids = shelf.add("Budget talks")
    plans = []

    def explain(execute, sql, params, many, context):
        if connection.vendor == "sqlite" and "memory_" in sql:
            steps = execute(f"EXPLAIN QUERY PLAN {sql}", params, many, context).fetchall()
            plans.extend(step[-1] for step in steps)
        return execute(sql, params, many, context)

    with connection.execute_wrapper(explain):
        assert shelf.find("budget talks") == ["Budget talks"]
        index.remove(ids)
    scanned = {step.split()[1] for step in plans if step.startswith("SCAN")}
    assert scanned <= {"json_each", "best"}
