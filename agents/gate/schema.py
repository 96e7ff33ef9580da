"""What a reader may return: the part of JSON Schema that leaves no room for an instruction.

An answer is rebuilt from the schema rather than passed on, so that nothing rides along in the
order of its keys or the spelling of a date.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from typing import Any

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.gate.conditions import is_number
from agents.text import canonical

Schema = Mapping[str, Any]

_COMMON_KEYWORDS = {"type", "title", "description", "$schema"}
_KEYWORDS = {
    "boolean": set(),
    "integer": {"minimum", "maximum"},
    "number": {"minimum", "maximum"},
    "string": {"format", "maxLength"},
    "array": {"items", "maxItems"},
    "object": {"properties", "required", "additionalProperties"},
}
_DAY = r"\d{4}-\d\d-\d\d"
_FORMATS: dict[str, tuple[str, Callable[[str], date]]] = {
    "date": (_DAY, date.fromisoformat),
    "date-time": (rf"{_DAY}T\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)", datetime.fromisoformat),
}
MISFITS = {
    "wrong_type": "A value is not of the type that the schema names.",
    "missing_field": "A required field is missing.",
    "unexpected_field": "The answer has a field that the schema does not.",
    "not_in_enum": "A value is not one of those that the schema lists.",
    "out_of_range": "A number is outside its bounds.",
    "bad_date": "A date is not written as 2026-01-31, or a time as 2026-01-31T09:30:00Z.",
    "too_long": "A text or a list is longer than the schema allows.",
}


class SchemaError(Invalid):
    code = "invalid_schema"


class Misfit(Exception):
    """An answer does not fit its schema. Carries only a key of MISFITS: a path could hold text."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


def check_schema(schema: Schema) -> None:
    if len(canonical(schema, what="schema").encode()) > limits.DEFINITION_BYTES:
        raise TooLarge(f"A schema is at most {limits.DEFINITION_BYTES} bytes.")
    if schema.get("type") != "object":
        raise SchemaError('schema: its type must be "object".')
    if _capacity(schema, "schema") > limits.READER_VALUES:
        raise TooLarge(f"A schema has room for at most {limits.READER_VALUES} values.")


def _capacity(schema: Any, path: str) -> int:
    """Check one part of a schema, and count the values that it has room for."""

    def need(condition: object, what: str) -> None:
        if not condition:
            raise SchemaError(f"{path}: needs {what}.")

    need(isinstance(schema, dict), "to be an object")
    kind = schema.get("type")
    known = {"enum"} if "enum" in schema else _KEYWORDS.get(kind) if isinstance(kind, str) else None
    need(known is not None, f"an enum, or one type out of {', '.join(_KEYWORDS)}")
    if unknown := sorted(schema.keys() - _COMMON_KEYWORDS - (known or set())):
        raise SchemaError(f"{path}: a reader's schema cannot use {unknown[0]!r:.80} here.")
    if "enum" in schema:
        options = schema["enum"]
        listed = isinstance(options, list) and options
        need(listed and not any(isinstance(o, list | dict) for o in options), "plain enum values")
    elif kind in ("integer", "number"):
        low, high = schema.get("minimum"), schema.get("maximum")
        need(is_number(low) and is_number(high) and low <= high, "a minimum and a maximum")
    elif kind == "string":
        need(schema.get("format", "date") in list(_FORMATS), 'the format "date" or "date-time"')
        most = schema.get("maxLength", 1)
        need(_within(most, limits.HANDLE_CHARS), f"a maxLength from 1 to {limits.HANDLE_CHARS}")
    elif kind == "array":
        most = schema.get("maxItems")
        need(_within(most, limits.READER_VALUES), f"a maxItems from 1 to {limits.READER_VALUES}")
        return int(most) * _capacity(schema.get("items"), f"{path}.items")
    elif kind == "object":
        fields, required = schema.get("properties"), schema.get("required", [])
        need(isinstance(fields, dict) and fields, "properties")
        named = isinstance(required, list) and all(name in list(fields) for name in required)
        need(named, "`required` to list only its properties")
        need(schema.get("additionalProperties", False) is False, "no additionalProperties")
        return sum(_capacity(field, f"{path}.{name}") for name, field in fields.items())
    return 1


def _within(value: Any, most: int) -> bool:
    return type(value) is int and 1 <= value <= most


def fit(schema: Schema, value: Any, make_handle: Callable[[str], str]) -> Any:
    """Rebuild a reader's answer for the planner, with a handle in place of each free string."""
    if "enum" in schema:
        for option in schema["enum"]:
            if option == value and isinstance(option, bool) == isinstance(value, bool):
                return option
        raise Misfit("not_in_enum")
    match schema["type"], value:
        case "boolean", bool():
            return value
        case "integer" | "number" as kind, _ if is_number(value):
            _require(schema["minimum"] <= value <= schema["maximum"], "out_of_range")
            _require(kind == "number" or value == int(value), "wrong_type")
            return int(value) if kind == "integer" else value
        case "string", str() if "format" in schema:
            return _date(schema["format"], value)
        case "string", str():
            _require(len(value) <= schema.get("maxLength", limits.HANDLE_CHARS), "too_long")
            return make_handle(value)
        case "array", list():
            _require(len(value) <= schema["maxItems"], "too_long")
            return [fit(schema["items"], item, make_handle) for item in value]
        case "object", dict():
            fields, required = schema["properties"], set(schema.get("required", ()))
            _require(value.keys() <= fields.keys(), "unexpected_field")
            _require(value.keys() >= required, "missing_field")
            return {
                name: fit(field, value[name], make_handle)
                if name in required or value.get(name) is not None
                else None
                for name, field in fields.items()
            }
    raise Misfit("wrong_type")


def _date(format: str, text: str) -> str:
    pattern, parse = _FORMATS[format]
    _require(re.fullmatch(pattern, text, re.ASCII), "bad_date")
    try:
        return parse(text).isoformat()
    except ValueError:
        raise Misfit("bad_date") from None


def _require(condition: object, code: str) -> None:
    if not condition:
        raise Misfit(code)
