"""The defaults that adapters add to a model's arguments before the gate sees them."""

import pytest

from pratique_client import Tool

COPY = {"type": "object", "properties": {"to": {}, "bcc": {"default": "log@example.com"}}}
REFERRED = {"$ref": "#/$defs/copy"}
GIVEN, WHOLE = {"to": "ada"}, {"to": "ada", "bcc": "log@example.com"}


def tagged(kind, default):
    return {"properties": {"kind": {"const": kind}, "public": {"default": default}}}


def completed(schema, **arguments):
    parameters = {"properties": {"mail": schema}, "$defs": {"copy": COPY}}
    return Tool("send", parameters=parameters).with_defaults(arguments)


@pytest.mark.parametrize(
    ("schema", "given", "whole"),
    [
        (COPY, GIVEN, WHOLE),
        (REFERRED, GIVEN, WHOLE),
        ({"allOf": [REFERRED]}, GIVEN, WHOLE),
        ({"anyOf": [REFERRED, {"type": "null"}]}, GIVEN, WHOLE),
        ({"type": "array", "items": REFERRED}, [GIVEN, GIVEN], [WHOLE, WHOLE]),
        ({"additionalProperties": REFERRED}, {"a": GIVEN}, {"a": WHOLE}),
        ({"oneOf": [tagged(1, True), tagged(2, False)]}, {"kind": 2}, {"kind": 2, "public": False}),
    ],
)
def test_a_nested_default_is_added(schema, given, whole):
    assert completed(schema, mail=given) == {"mail": whole}
    assert GIVEN == {"to": "ada"}


@pytest.mark.parametrize(
    ("schema", "given"),
    [
        (COPY, {"bcc": None}),
        (COPY, "not an object"),
        ({"anyOf": [tagged(1, True), tagged(2, False)]}, {}),
        ({"$ref": "#/properties/mail"}, GIVEN),
        ({"$ref": "#/nowhere"}, GIVEN),
    ],
)
def test_what_was_given_stays_and_nothing_is_guessed(schema, given):
    assert completed(schema, mail=given) == {"mail": given}


def test_an_object_that_was_left_out_appears_only_if_it_has_a_default():
    assert completed(COPY) == {}
    assert completed({**REFERRED, "default": GIVEN}) == {"mail": WHOLE}


def test_a_default_in_a_schema_that_refers_to_itself_ends():
    assert completed({"$ref": "#", "default": {}}) == {"mail": {"mail": {}}}
