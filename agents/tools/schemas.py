"""Tools' JSON Schemas as people write them: in any draft or a mix, with JavaScript's patterns."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import regress
from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import UnknownType, best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from agents.errors import Invalid

Schema = dict[str, Any]

# Keywords that hold a schema or a list of them, and keywords that hold schemas by name.
_NESTING = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "additionalProperties"),
    *("propertyNames", "items", "prefixItems", "additionalItems", "contains"),
}
_NAMING = {"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_EXACT = 2**53 - 1  # the largest integer that every reader of JSON gets right


def readable(schema: Schema) -> tuple[Any, Schema]:
    """Return a validator class, and the schema in that class's draft. Raises `SchemaError`."""
    draft: Any
    try:
        named = isinstance(schema.get("$schema"), str)
        draft = validator_for(schema if named else {}, default=Draft202012Validator)
    except ValueError:
        raise SchemaError("$schema is not a URI") from None
    try:
        # Formats go unchecked, or a pattern in JavaScript's dialect would be refused.
        draft.check_schema(schema, format_checker=None)
    except SchemaError:
        draft, schema = Draft202012Validator, _upgraded(schema)
        draft.check_schema(schema, format_checker=None)
    return draft, schema


def check_arguments(schema: Schema, arguments: dict[str, Any], *, quote: bool = True) -> None:
    """Refuse arguments that break the schema. `quote=False` keeps secrets out of the error."""
    draft, schema = readable(schema)
    # With "$schema", a reference to the root would bring back the class with Python's patterns.
    schema = {name: value for name, value in schema.items() if name != "$schema"}
    # The empty registry keeps a "$ref" from making the server fetch a URL.
    validator = extend(draft, _PATTERN_KEYWORDS)(schema, registry=Registry())  # type: ignore[no-untyped-call]
    try:
        error = best_match(validator.iter_errors(arguments))
    except (Unresolvable, RecursionError, UnknownType):
        raise Invalid("The tool's schema has a $ref that cannot be resolved here.") from None
    except re.error:
        raise Invalid("The tool's schema has a pattern that cannot be checked here.") from None
    if error:
        quotable = quote or error.validator == "required"
        message = error.message if quotable else f"breaks the schema's rule {error.validator!r}"
        path = ".".join(map(str, error.absolute_path))
        raise Invalid(
            f"{path or 'arguments'}: {message:.300}", code="schema_mismatch", argument=path
        )


def with_exact_numbers(value: Any) -> Any:
    """Return a copy in which each integer that JSON does not carry exactly is a string."""
    if isinstance(value, dict):
        return {name: with_exact_numbers(each) for name, each in value.items()}
    if isinstance(value, list):
        return [with_exact_numbers(each) for each in value]
    return str(value) if isinstance(value, int) and abs(value) > _EXACT else value


def referred(schema: Schema, root: Schema) -> Schema | None:
    """Return the target of a `$ref` into the tool's own schema. Nothing is ever fetched."""
    start, *steps = unquote(str(schema.get("$ref"))).split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        if isinstance(target, list):
            target = {str(index): each for index, each in enumerate(target)}
        target = keyword(target, step.replace("~1", "/").replace("~0", "~"), dict | list)
    return target if isinstance(target, dict) else None


def keyword(schema: Any, name: str, kind: Any) -> Any:
    """Return a keyword's value, or None unless it is of that kind."""
    value = schema.get(name) if isinstance(schema, dict) else None
    return value if isinstance(value, kind) else None


def _upgraded(schema: Any) -> Any:
    """Rewrite the forms of older drafts as 2020-12 has them, and drop keywords that are null."""
    if isinstance(schema, list):
        return [_upgraded(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    new: Schema = {}
    for name, value in schema.items():
        if name in _NAMING and isinstance(value, dict):
            new[name] = {key: _upgraded(each) for key, each in value.items()}
        elif value is not None or name == "const":
            new[name] = _upgraded(value) if name in _NESTING else value
    for exclusive, bound in _BOUNDS.items():
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new["items"] or [True]
        new["items"] = new.pop("additionalItems", True)
    if reference := keyword(new, "$ref", str):
        new["$ref"] = re.sub(r"/items(?=/\d)", "/prefixItems", reference)
    for name, kind in (("$schema", str), ("required", bool), ("examples", str | dict)):
        if keyword(new, name, kind) is not None:
            del new[name]
    if keyword(new, "$id", str) and "#" in new["$id"]:
        del new["$id"]
    return new


def _matcher(pattern: str) -> Callable[[str], object]:
    """Compile a pattern as JavaScript does. One that only Python can read is Python's."""
    for flags in ("u", ""):
        with suppress(regress.RegressError):
            return regress.Regex(pattern, flags).find
    return re.compile(pattern).search


def _pattern(validator: Any, pattern: str, value: Any, _: Schema) -> Iterator[ValidationError]:
    if isinstance(value, str) and _matcher(pattern)(value) is None:
        yield ValidationError(f"{value!r} does not match the pattern {pattern!r}")


def _pattern_properties(validator: Any, patterns: Schema, value: Any, _: Schema) -> Iterator[Any]:
    for name, pattern in _matching(patterns, value):
        yield from validator.descend(value[name], patterns[pattern], name, pattern)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Any:
    matched = dict(_matching(schema.get("patternProperties", {}), value))
    known = {"properties": matched | schema.get("properties", {})}
    return Draft202012Validator.VALIDATORS["additionalProperties"](validator, rule, value, known)


def _matching(patterns: Schema, value: Any) -> Iterator[tuple[str, str]]:
    """Yield each of an object's names with each pattern that it matches."""
    for pattern in patterns if isinstance(value, dict) else ():
        find = _matcher(pattern)
        yield from ((name, pattern) for name in value if find(name) is not None)


_PATTERN_KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
}
