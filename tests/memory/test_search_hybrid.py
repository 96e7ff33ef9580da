import json
import sys
import threading

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from memory.models import Embedding
from memory.search import backlog, hybrid, index, model, query, tasks, vectors
from tests.memory import tiny_model
from tests.memory.searching import Shelf

pytestmark = pytest.mark.django_db

TEXTS = ["The puppy sleeps", "The truck is late", "Pay the invoice"]


@pytest.fixture(autouse=True)
def folder(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "PATIENCE_SECONDS", 120)
    settings.EMBEDDING_MODEL = tiny_model.build(tmp_path / "model")
    return tmp_path / "model"


def embedded(*texts):
    shelf = Shelf(*texts)
    tasks.embed()
    return shelf


def test_a_record_is_found_by_meaning_and_unrelated_ones_are_not():
    shelf = embedded(*TEXTS)
    embedded("Another namespace's dog")
    assert shelf.find("dog") == ["The puppy sleeps"]
    assert shelf.find("weather") == shelf.find("") == []


def test_words_and_meaning_together_outrank_either():
    shelf = embedded("Rex the puppy", "Rex the truck", "Some hound")
    assert shelf.find("Rex dog") == ["Rex the puppy", "Rex the truck", "Some hound"]


def test_a_near_record_keeps_the_score_of_its_words_below_the_first_page(monkeypatch):
    monkeypatch.setattr(query, "FIRST_PAGE", 2)
    shelf = embedded("Rex the old puppy", "A hound", "Rex", "Rex truck")
    assert shelf.find("Rex dog")[0] == "Rex the old puppy"


def test_a_record_not_yet_embedded_keeps_its_place_by_keyword():
    shelf = embedded(*[f"Rex the puppy, in old photograph {n}" for n in range(20)], "A truck")
    shelf.add("Rex dog")
    assert shelf.find("Rex dog")[0] == "Rex dog"


@pytest.fixture
def puppies(monkeypatch):
    """A shelf of several pages and chunks, and what it yields for "Rex dog"."""
    monkeypatch.setattr(vectors, "CHUNK", 50)
    texts = [f"Puppy {n}" for n in range(150)]
    return embedded(*texts, "Rex the truck", "An invoice"), ["Rex the truck", *reversed(texts)]


def test_the_vectors_in_memory_follow_what_is_added_and_removed():
    shelf = embedded("A puppy")
    assert shelf.find("dog") == ["A puppy"]
    gone = shelf.add("A hound")
    tasks.embed()
    assert shelf.find("dog") == ["A hound", "A puppy"]
    index.remove(gone)
    shelf.add("Some hound")
    tasks.embed()
    assert shelf.find("dog") == ["Some hound", "A puppy"]


def test_the_vectors_in_memory_stay_within_their_limit(monkeypatch):
    monkeypatch.setattr(vectors, "HELD_BYTES", 40)  # two vectors
    for shelf in [embedded("A puppy") for _ in range(3)] * 2:
        assert shelf.find("dog") == ["A puppy"]
    assert sum(len(each.ids) for each in vectors._recent.values()) == 2


@pytest.mark.parametrize("held", [10, 1000])
def test_later_pages_go_on_in_the_same_order(puppies, monkeypatch, held):
    monkeypatch.setattr(vectors, "HELD_PER_SHELF", held)
    shelf, expected = puppies
    assert shelf.find("Rex dog") == expected


@pytest.mark.pgvector
def test_pgvector_gives_the_same_pages_as_it_comes_and_goes(puppies, capsys, monkeypatch):
    monkeypatch.setattr(vectors, "HELD_PER_SHELF", 10)
    shelf, expected = puppies
    with connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION vector")
        shelf.add("A hound in a storm")
        tasks.embed()
        expected.append("A hound in a storm")
        assert Embedding.objects.exclude(vector=None).count() == 1
        assert shelf.find("Rex dog") == expected

        call_command("reindex")
        assert "copied for pgvector: 152" in capsys.readouterr().out
        assert shelf.find("Rex dog") == expected
        assert Shelf().find("dog") == []

        cursor.execute("DROP EXTENSION vector")
        assert shelf.find("Rex dog") == expected


def test_other_weights_in_the_same_folder_are_a_new_model(folder, monkeypatch):
    shelf = embedded(*TEXTS)
    tiny_model.build(folder, ["dog truck", "puppy"])
    monkeypatch.setattr(model, "_loaders", {})  # as a restart does
    assert shelf.find("dog invoice") == ["Pay the invoice"]
    tasks.embed()
    assert shelf.find("dog") == ["The truck is late"]
    assert Embedding.objects.count() == 3


def test_a_folder_may_ask_for_the_first_tokens_vector(folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    assert embedded("puppy truck", "truck puppy").find("dog") == ["puppy truck"]


def test_removal_takes_the_vector_even_while_it_is_being_made(monkeypatch):
    shelf = embedded("A puppy")
    shelf.add("A hound")
    embed = backlog._embed

    def erased_meanwhile(*arguments):
        index.remove(list(shelf.texts))
        return embed(*arguments)

    monkeypatch.setattr(backlog, "_embed", erased_meanwhile)
    tasks.embed()
    assert not Embedding.objects.exists()


def test_vectors_are_read_while_the_model_runs(monkeypatch):
    shelf, reading, encode = embedded(*TEXTS), threading.Event(), hybrid._encode

    def once_they_are_read(*arguments):
        assert reading.wait(30)
        return encode(*arguments)

    def watch(execute, sql, *rest):
        if "memory_embedding" in sql:
            reading.set()
        return execute(sql, *rest)

    monkeypatch.setattr(hybrid, "_encode", once_they_are_read)
    with connection.execute_wrapper(watch):
        assert shelf.find("dog") == ["The puppy sleeps"]


def test_the_model_is_awaited_even_with_no_vector_to_compare(caplog):
    text = f"It went {tiny_model.FATAL}"
    assert Shelf(text).find(tiny_model.FATAL) == [text]
    assert "failed on a query" in caplog.text


def test_a_text_that_breaks_the_model_holds_up_no_other(caplog):
    shelf = embedded("A puppy", f"It went {tiny_model.FATAL}", "A truck")
    assert shelf.find("dog") == ["A puppy"]
    assert "It is found by keyword only" in caplog.text
    assert shelf.find(tiny_model.FATAL) == [f"It went {tiny_model.FATAL}"]
    assert "failed on a query" in caplog.text


@pytest.mark.parametrize("cause", ["INVALID_PROTOBUF", "No such file", "pratique[embeddings]"])
def test_a_model_that_cannot_load_leaves_keywords_and_a_cause(cause, folder, caplog, monkeypatch):
    if cause == "INVALID_PROTOBUF":
        (folder / "onnx/model.onnx").write_text("not a model")
    elif cause == "No such file":
        folder.rename(folder.with_name("moved"))
    else:
        monkeypatch.setitem(sys.modules, "fastembed", None)
    assert embedded(*TEXTS).find("invoice dog") == ["Pay the invoice"]
    assert cause in caplog.text
    with pytest.raises(CommandError, match="cannot be loaded"):
        call_command("reindex")


def test_a_model_that_appears_later_is_picked_up(folder, monkeypatch, eventually):
    monkeypatch.setattr(model, "RETRY_SECONDS", 0.05)
    moved = folder.rename(folder.with_name("moved"))
    assert model.current() is None
    moved.rename(folder)
    eventually(model.current)


def test_reindex_embeds_without_a_worker(capsys):
    shelf = Shelf(*TEXTS)
    call_command("reindex")
    assert "newly embedded: 3" in capsys.readouterr().out
    assert shelf.find("dog") == ["The puppy sleeps"]
