"""A tool's schema as the host is shown it.

Hosts pass schemas on to a model provider, which refuses the whole request for one that it dislikes.
The gate and the server still check a call against the schema as the server wrote it.
"""

import json
import re
from typing import Any

from pratique_client.models import Json

_COMBINING = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINING, "not", "enum", "const", "if", "then", "else")
# Keywords that hold a schema or a list of them, and keywords that hold schemas by name.
_NESTING = {*_COMBINING, "not", "if", "then", "else", "additionalProperties", "contains"}
_NESTING |= {"items", "prefixItems", "additionalItems"}
_NAMING = {"properties", "patternProperties", "$defs", "definitions"}
_KINDS: dict[str, Any] = (
    dict.fromkeys(_NAMING, dict) | dict.fromkeys((*_COMBINING, "required"), list) | {"$ref": str}
)
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_EXACT = 2**53 - 1  # the largest integer that every reader of JSON gets right


def for_host(written: Json) -> Json:
    """Return the schema as one plain object, in the forms of draft 2020-12."""
    schema: Json = _modern(written)
    rules = {name: schema[name] for name in _NOT_AT_THE_TOP if name in schema}
    if not (rules or "$ref" in schema):
        return schema
    properties, required = _fields(schema, schema, set())
    # The model still needs to know which fields go together.
    note = f"The arguments must also fit: {json.dumps(rules, ensure_ascii=False)}" if rules else ""
    kept = {name: each for name, each in schema.items() if name not in (*rules, "$ref")}
    description = f"{schema.get('description', '')} {note}".strip()
    return kept | {"description": description, "properties": properties, "required": required}


def _fields(schema: Any, root: Json, followed: set[str]) -> tuple[Json, list[str]]:
    """Return the properties that any form of an object has, and the names that all forms need."""
    if not isinstance(schema, dict):
        return {}, []
    parts = [*schema.get("allOf", ())]
    if (reference := schema.get("$ref")) and reference not in followed:
        followed.add(reference)  # once each, or a cycle would never end
        section, _, name = reference.removeprefix("#/").partition("/")
        parts.append(root[section].get(name) if section in _NAMING & root.keys() else None)
    all_of = [_fields(each, root, followed) for each in parts]
    forms = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    any_of = [_fields(each, root, followed) for each in forms]
    choices: dict[str, dict[str, Any]] = {}
    for found, _ in (*all_of, *any_of):
        for name, each in found.items():
            choices.setdefault(name, {})[json.dumps(each)] = each
    properties = {
        name: {"anyOf": [*each.values()]} if len(each) > 1 else next(iter(each.values()))
        for name, each in choices.items()
    }
    required = [*schema.get("required", ()), *(name for _, names in all_of for name in names)]
    required += [name for name in choices if any_of and all(name in names for _, names in any_of)]
    return properties | schema.get("properties", {}), list(dict.fromkeys(map(str, required)))


def _modern(schema: Any) -> Any:
    """Rewrite older drafts' forms, and drop malformed keywords and bounds that are too large."""
    if isinstance(schema, list):
        return [_modern(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    new: Json = {}
    for name, value in schema.items():
        if not isinstance(value, _KINDS.get(name, object)):
            continue
        if name in _NAMING:
            new[name] = {key: _modern(_as_object(each)) for key, each in value.items()}
        elif name in _NESTING and value is not None:
            new[name] = _modern(value)
        elif _is_kept(name, value):
            new[name] = value
    for exclusive, bound in _BOUNDS.items():
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new["items"] or [{}]
        new["items"] = _as_object(new.pop("additionalItems", True))
    if new.get("type") == "array":
        new.setdefault("items", {})
    if "$ref" in new:
        new["$ref"] = re.sub(r"/items(?=/\d)", "/prefixItems", new["$ref"])
    return new


def _is_kept(name: str, value: Any) -> bool:
    if isinstance(value, int | float):
        return abs(value) <= _EXACT
    return name in ("const", "default") or (value is not None and name != "$schema")


def _as_object(schema: Any) -> Any:
    return {} if schema is True else {"not": {}} if schema is False else schema
