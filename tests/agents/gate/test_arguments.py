import pytest

from agents.gate.arguments import is_high_risk, urls_in
from agents.gate.context import Context
from agents.gate.decision import UNKNOWN_URL, Situation, review_reasons
from agents.gate.label import Label

WRITE = Label.parse({"low_risk_when": {"path": {"inside": "/scratch/"}}})


@pytest.mark.parametrize("path", ["/scratch/a", "/scratch/./a//b", ["/scratch/a", "/scratch/b"]])
def test_a_path_inside_the_folder_is_low_risk(path):
    assert not is_high_risk(WRITE, {"path": path})


@pytest.mark.parametrize(
    "path",
    [
        "/scratch",
        "/scratchpad/a",
        "scratch/a",
        "/scratch/../etc",
        "/scratch/link/../a",
        "/scratch/%2e%2e/a",
        "/scratch/..\\a",
        "/scratch/$HOME",
        "/scratch/a\n/etc/b",
        ["/scratch/a", "/etc/b"],
        {"path": "/scratch/a"},
        [],
        None,
        7,
    ],
)
def test_any_other_path_is_high_risk(path):
    assert is_high_risk(WRITE, {"path": path})


def test_a_second_spelling_of_the_argument_is_high_risk():
    assert is_high_risk(WRITE, {"path": "/scratch/a", "PATH": "/etc/b"})


def test_every_condition_must_hold_with_its_exact_type():
    label = Label.parse({"low_risk_when": {"dry": {"one_of": [True]}, "n": {"one_of": [1, 2]}}})
    assert not is_high_risk(label, {"dry": True, "n": 2})
    for arguments in ({"dry": 1, "n": 2}, {"dry": True, "n": "2"}, {"dry": True}):
        assert is_high_risk(label, arguments)


def test_a_dotted_name_enters_objects_and_lists():
    label = Label.parse({"url_arguments": ["pages.url"]})
    arguments = {"pages": [{"url": "a"}, {"url": ["b"]}], "pages.url": "c"}
    assert sorted(urls_in(label, arguments)) == ["a", "b", "c"]


@pytest.mark.parametrize("other", [{"content": "x"}, {"path": None}, {"path": []}, None, []])
def test_an_item_that_lacks_the_value_counts_against_the_call(other):
    label = Label.parse({"low_risk_when": {"files.path": {"inside": "/scratch"}}})
    assert is_high_risk(label, {"files": [{"path": "/scratch/a"}, other]})
    fetch = Label.parse({"url_arguments": ["files.path"]})
    known = Situation(Context(tainted=True, private=True), known_urls=frozenset(["a"]))
    assert UNKNOWN_URL in review_reasons(known, fetch, {"files": [{"path": "a"}, other]})


def test_a_key_with_a_dot_does_not_stand_in_for_a_missing_value():
    label = Label.parse({"low_risk_when": {"file.path": {"inside": "/scratch"}}})
    assert not is_high_risk(label, {"file.path": "/scratch/a"})
    assert is_high_risk(label, {"file.path": "/scratch/a", "file": {"content": "x"}})
