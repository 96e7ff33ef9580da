"""The optional cross-encoder."""

import pytest
from django.core.management import CommandError, call_command

from memory.search import model
from tests.memory import tiny_model

BY_KEYWORD = ["Rex.", "Rex the old dog.", "Rex is the name of the big old truck."]


@pytest.fixture
def recalled(fresh, settings, tmp_path, monkeypatch):
    for text in [*BY_KEYWORD, "A hound."]:
        fresh().look_up(text)
    monkeypatch.setattr(model, "PATIENCE_SECONDS", 120)
    settings.RERANK_MODEL = tiny_model.build(tmp_path / "model", cross_encoder=True)
    return lambda query: [record.text for record in fresh().recall(query).records]


def test_it_reorders_the_matches_and_adds_none(recalled):
    assert recalled("Rex") == [BY_KEYWORD[1], BY_KEYWORD[0], BY_KEYWORD[2]]


def test_a_query_that_breaks_it_keeps_its_order(recalled, caplog):
    assert recalled(f"Rex {tiny_model.FATAL}") == BY_KEYWORD
    assert "without the cross-encoder" in caplog.text


def test_one_that_cannot_load_leaves_the_order_and_a_cause(recalled, tmp_path, caplog):
    (tmp_path / "model/onnx/model.onnx").write_text("not a model")
    assert recalled("Rex") == BY_KEYWORD
    assert "cannot be loaded" in caplog.text
    with pytest.raises(CommandError, match="cannot be loaded"):
        call_command("reindex")
