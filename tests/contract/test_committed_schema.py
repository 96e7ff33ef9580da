"""docs/openapi.json is what the server serves, and keeps the promises of the last release."""

import json
from copy import deepcopy
from functools import reduce
from pathlib import Path

import pytest

from tests.contract.compatibility import breaking_changes

CURRENT = Path(__file__).parents[2] / "docs" / "openapi.json"
RELEASED = Path(__file__).with_name("released-openapi.json")


def test_the_committed_schema_is_current(client):
    same = client.get("/api/v1/openapi.json").json() == json.loads(CURRENT.read_text())
    assert same, "The API has changed. Run `make schema` and commit docs/openapi.json."


def test_nothing_that_was_released_is_broken(client):
    served = client.get("/api/v1/openapi.json").json()
    assert breaking_changes(json.loads(RELEASED.read_text()), served) == []


def content(name):
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}


OLD = {
    "paths": {
        "/a": {
            "post": {
                "operationId": "a",
                "parameters": [{"in": "query", "name": "q", "schema": {"type": "string"}}],
                "requestBody": content("In"),
                "responses": {"200": content("Out")},
            }
        }
    },
    "components": {
        "schemas": {
            "In": {
                "type": "object",
                "required": ["kind"],
                "properties": {
                    "kind": {"type": "string", "enum": ["a", "b"]},
                    "text": {"type": "string", "maxLength": 9, "nullable": True},
                    "sizes": {"type": "array", "items": {"type": "number", "minimum": 1}},
                    "scope": {"oneOf": [{"type": "string"}, {"type": "object"}]},
                    "private": {"type": "boolean", "default": True},
                },
            },
            "Out": {
                "type": "object",
                "required": ["id"],
                "properties": {
                    "id": {"type": "string", "enum": ["a"]},
                    "part": {"allOf": [{"$ref": "#/components/schemas/Part"}], "nullable": True},
                },
            },
            "Part": {"type": "object", "properties": {"size": {"type": "integer"}}},
        }
    },
}
POST, IN, OUT = "paths /a post", "components schemas In", "components schemas Out"
GONE = object()


def changed(place, value):
    *parents, last = (int(key) if key.isdigit() else key for key in place.split())
    holder = reduce(lambda part, key: part[key], parents, new := deepcopy(OLD))
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    return new


@pytest.mark.parametrize(
    ("place", "value", "finding"),
    [
        ("paths /a", GONE, "POST /a: route removed"),
        (f"{POST} operationId", "b", "operation renamed"),
        (f"{POST} parameters", [], "query:q: field removed"),
        (f"{POST} parameters 0 required", True, "query:q: newly required"),
        (f"{POST} requestBody required", True, "body: newly required"),
        (f"{POST} responses", {"201": content("Out")}, "200: answer removed"),
        (f"{IN} properties text", GONE, "text: field removed"),
        (f"{IN} required", ["kind", "new"], "new: newly required"),
        (f"{IN} properties kind enum", ["a", "c"], "kind: value removed"),
        (f"{IN} properties text enum", ["a"], "text: value removed"),
        (f"{IN} properties text nullable", GONE, "text: no longer takes null"),
        (f"{IN} properties text maxLength", 8, "text: maxLength lowered"),
        (f"{IN} properties text pattern", "^a", "text: pattern narrowed"),
        (f"{IN} properties sizes maxItems", 99, "sizes: maxItems lowered"),
        (f"{IN} properties sizes items minimum", 2, "sizes[]: minimum raised"),
        (f"{IN} properties sizes items type", "integer", "sizes[]: type narrowed"),
        (f"{IN} properties scope", {"type": "string"}, "scope: a form removed or narrowed"),
        (f"{IN} properties private default", False, "private: default changed"),
        (f"{OUT} properties id", GONE, "id: field removed"),
        (f"{OUT} properties id nullable", True, "id: newly nullable"),
        (f"{OUT} properties id", {"oneOf": [{"type": "integer"}]}, "id: a new form"),
        (f"{OUT} required", [], "id: newly optional"),
        ("components schemas Part properties size type", "number", "part.size: type changed"),
    ],
)
def test_a_breaking_change_is_named(place, value, finding):
    (found,) = breaking_changes(OLD, changed(place, value))
    assert found.endswith(finding)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("paths /b", OLD["paths"]["/a"]),
        (f"{IN} properties new", {"type": "string"}),
        (f"{IN} required", []),
        (f"{IN} properties kind enum", ["a", "b", "c"]),
        (f"{IN} properties kind", {"oneOf": [{"type": "string"}, {"type": "integer"}]}),
        (f"{IN} properties text maxLength", GONE),
        (f"{OUT} properties new", {"type": "string", "nullable": True}),
        (f"{OUT} properties id enum", ["a", "b"]),
        (f"{OUT} properties part", {"$ref": "#/components/schemas/Part"}),
        (f"{OUT} required", ["id", "part"]),
    ],
)
def test_a_compatible_change_passes(place, value):
    assert breaking_changes(OLD, changed(place, value)) == []
