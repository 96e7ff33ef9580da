import random
from email.policy import default
from email.utils import getaddresses

import pytest

from agents.gate.paths import values_at
from agents.gate.recipients import entries_of, parse

ANA, BO = "ana@a.test", "bo@b.test"


@pytest.mark.parametrize(
    ("value", "found"),
    [
        ("Ana@A.Test", [ANA]),
        (" ana@a.test ", [ANA]),
        ("Ana <ana@a.test>, bo@b.test", [ANA, BO]),
        ("ana@a.test, bo@b.test,", [ANA, BO]),
        ('"Doe, Ana" <ANA@a.test>', [ANA]),
        ("A. Doe <ana@a.test>", [ANA]),
        ('"ana@a.test" <ana@a.test>', [ANA]),
        ("Ána <ana@a.test>", [ANA]),
        ("=?utf-8?q?=C3=81na?= <ana@a.test>", [ANA]),
        ("ana@a.test (at work)", [ANA]),
        ("Team: ana@a.test, Bo <bo@b.test>;", [ANA, BO]),
        ([ANA, ["Bo <bo@b.test>"]], [ANA, BO]),
        ("Alice", ["user:Alice"]),
        ("", []),
    ],
)
def test_recipients_are_read_as_a_mail_library_reads_them(value, found):
    assert parse(value) == found


@pytest.mark.parametrize(
    "value",
    [
        '"ana@a.test" <bo@b.test>',
        "ana@a.test <bo@b.test>",
        "ana@a.test (bo@b.test)",
        "ana@a.test bo@b.test",
        "ana@a.test; bo@b.test",
        "ana@a.test, bo",
        "ana@a.test\nBcc: bo@b.test",
        "=?utf-8?q?bo=40b.test?= <ana@a.test>",
        "=?utf-8?q?bo=40b.test=2C?=ana@a.test",
        "bo\uff20b.test <ana@a.test>",
        "<@b.test:ana@a.test>",
        '"bo@b.test"@a.test',
        "bo%b.test@a.test",
        "ana@\u0430.test",
        "*@a.test",
        "ana@",
        {"email": ANA},
        [ANA, 7],
        pytest.param(", ".join([ANA] * 2000), id="too long"),
        pytest.param("(" * 4000 + ANA, id="deep comments"),
    ],
)
def test_a_value_that_mail_programs_could_read_differently_is_unclear(value):
    assert parse(value) is None


def test_a_dotted_name_finds_recipients_in_objects_and_misses_none():
    people = [{"email": ANA}, {"email": "Bo <bo@b.test>"}]
    assert parse(values_at({"to": people}, "to.email")) == [ANA, BO]
    assert parse(values_at({"to": [*people, {"address": ANA}]}, "to.email")) is None
    assert parse(values_at({"to": ANA, "TO": BO}, "to")) is None


def test_neither_of_the_standard_parsers_finds_an_address_that_the_gate_missed():
    parts = [ANA, BO, f"<{ANA}>", f"<{BO}>", "Ana", ", ", ", ", " ", *'"()<>:;\\.', "=?utf-8?q?x?="]
    rng, read = random.Random(13), 0
    for _ in range(3000):
        text = "".join(rng.choices(parts, k=rng.randint(2, 6)))
        if "@" in text and (found := parse(text)) is not None:
            read += 1
            newer = [each.addr_spec for each in default.header_factory("to", text).addresses]
            older = [address for _, address in getaddresses([text]) if address]
            assert found == [each.lower() for each in newer] == [each.lower() for each in older]
    assert read > 50


def test_an_audience_is_in_lower_case_but_for_users_names():
    written = ["HR", " Ana@A.test", ANA, "*@A.test", "user:Alice"]
    assert entries_of(written) == ("hr", ANA, "*@a.test", "user:Alice")


@pytest.mark.parametrize("value", ["hr", [7], [""], ["user:"], ["a*@a.test"], ["#1f"], ["a b"]])
def test_a_malformed_audience_is_refused(value):
    with pytest.raises(ValueError, match="a list of addresses"):
        entries_of(value)
