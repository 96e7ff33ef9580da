"""A function's signature as JSON Schema.

Only types that JSON carries unchanged are accepted: a tool runs with the arguments that come back
from the service, which a reviewer may have edited.
"""

import inspect
import json
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pratique_client.models import Json

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def parameters_of(function: Callable[..., Any]) -> Json:
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for name, parameter in inspect.signature(function).parameters.items():
        try:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError("a tool takes only named arguments")
            properties[name] = _schema(hints.get(name, Any))
            if parameter.default is parameter.empty:
                required.append(name)
            else:
                properties[name]["default"] = json.loads(json.dumps(parameter.default))
        except TypeError as error:
            raise TypeError(f"{function.__name__}, parameter {name}: {error}.") from None
    return object_schema(properties, required)


def object_schema(properties: Json, required: Iterable[str]) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _schema(hint: Any) -> Json:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if hint is Any:
        return {}
    if origin is Annotated:
        schema = _schema(inner[0])
        for note in inner[1:]:  # a description, or further keywords such as {"maximum": 10}
            if isinstance(note, str | dict):
                schema.update({"description": note} if isinstance(note, str) else note)
        return schema
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin is Literal:
        options = [_schema(kind) for kind in dict.fromkeys(map(type, inner))]
        return {**(options[0] if len(options) == 1 else {}), "enum": list(inner)}
    if origin in (Union, types.UnionType):
        return {"anyOf": [_schema(option) for option in inner]}
    if origin in (list, Sequence):
        return {"type": "array", "items": _schema(inner[0] if inner else Any)}
    if origin in (dict, Mapping) and (not inner or inner[0] is str):
        return {"type": "object", "additionalProperties": _schema(inner[1] if inner else Any)}
    if hasattr(hint, "__required_keys__"):  # a TypedDict, from typing or typing_extensions
        keys = {name: _schema(each) for name, each in get_type_hints(hint).items()}
        return object_schema(keys, [name for name in keys if name in hint.__required_keys__])
    raise TypeError(
        f"JSON does not carry {hint!r}. Use str, int, float, bool, None, Literal, list, dict, "
        "TypedDict or a union of them"
    )
