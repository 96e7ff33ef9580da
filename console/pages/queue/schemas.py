"""Enough of JSON Schema to choose a form control. Validation is left to `check_arguments`."""

from typing import Any

from agents.models import Tool
from agents.tools.schemas import referred

Schema = dict[str, Any]
ABSENT: Any = object()  # a value that the call does not have
_STEPS = 50  # through $ref, allOf and anyOf, which can loop
_TYPES = {dict: "object", list: "array", bool: "boolean", int: "number", float: "number"}


def schema_of(tool: Tool) -> Schema:
    """Return the tool's schema or, if it has none, one for the recipients that its label names."""
    if tool.parameters:
        return dict(tool.parameters)
    if tool.label.executor == "smtp":
        addresses = {"type": ["string", "array"], "items": {"type": "string"}}
        return {"properties": dict.fromkeys(("to", "cc", "bcc"), addresses)}
    return {"properties": {name: {} for name in tool.label.recipient_arguments if "." not in name}}


def type_of(value: Any) -> str:
    return _TYPES.get(type(value), "string")


def flatten(schema: Any, root: Schema, value: Any) -> Schema:
    """Resolve references and branches into a schema for `value`, with a `type`.

    `nullable` and `listable` say whether it could also be null, or a list.
    """
    flat: Schema = {"properties": {}, "required": [], "nullable": value is None, "listable": False}
    pending = [schema]
    for _ in range(_STEPS):
        if not pending:
            break
        if not isinstance(part := pending.pop(), dict):
            continue
        flat = part | flat
        flat["properties"] = _as(dict, part.get("properties")) | flat["properties"]
        flat["required"] = _as(list, part.get("required")) + flat["required"]
        pending += [referred(part, root), *_as(list, part.get("allOf"))]
        branches = _as(list, part.get("anyOf") or part.get("oneOf"))
        if isinstance(part.get("type"), list):
            del flat["type"]
            branches = [{"type": name} for name in part["type"]]
        branches = [referred(each, root) or each for each in branches if isinstance(each, dict)]
        flat["nullable"] |= any(each.get("type") == "null" for each in branches)
        flat["listable"] |= any(each.get("type") == "array" for each in branches)
        pending.append(_best(branches, value))
    if "const" in flat:
        flat["enum"] = [flat["const"]]
    return flat | {"type": _control_type(flat, value)}


def shaped_like(value: Any) -> Schema:
    """Infer a schema from a value, for a new item in a list that declares no item schema."""
    inner = _as(dict, value)
    return {"type": type_of(value), "properties": {k: shaped_like(v) for k, v in inner.items()}}


def _control_type(flat: Schema, value: Any) -> str:
    declared = flat.get("type") or ("object" if flat["properties"] else "")
    if isinstance(value, dict | list):
        return type_of(value)
    if declared in ("string", "number", "integer", "boolean"):
        return str(declared)
    if declared in ("object", "array") and (value is ABSENT or value is None):
        return str(declared)
    return type_of(value)


def _best(branches: list[Schema], value: Any) -> Schema | None:
    def fit(branch: Schema) -> tuple[bool, bool, int]:
        declared = "number" if branch.get("type") == "integer" else branch.get("type")
        shared = _as(dict, branch.get("properties")).keys() & _as(dict, value).keys()
        present = value is not ABSENT and value is not None
        return declared != "null", present and declared == type_of(value), len(shared)

    if len(branches) > 1 and all("const" in each for each in branches):
        return {"enum": [each["const"] for each in branches]}
    return max(branches, key=fit, default=None)


def _as(kind: type, value: Any) -> Any:
    return value if isinstance(value, kind) else kind()
