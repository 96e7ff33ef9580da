"""A function's signature as JSON Schema.

Only types that can be rebuilt from JSON are accepted: a tool runs with the arguments that come back
from the service, which a reviewer may have edited.
"""

import dataclasses
import inspect
import json
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pratique_client import values
from pratique_client.models import Json


def parameters_of(function: Callable[..., Any]) -> tuple[Json, dict[str, Any]]:
    """Return the schema of the parameters, and by name the types of those that are not JSON."""
    hints = get_type_hints(function, include_extras=True)
    properties, required, typed, shared = {}, [], {}, Json()
    for name, parameter in inspect.signature(function).parameters.items():
        describer = _Describer()
        try:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError("a tool takes only named arguments")
            properties[name] = describer.schema(hints.get(name, Any))
            if parameter.default is parameter.empty:
                required.append(name)
            else:
                default = values.to_json(parameter.default)
                properties[name]["default"] = json.loads(json.dumps(default))
        except (TypeError, RecursionError) as error:
            raise TypeError(f"{function.__name__}, parameter {name}: {error}.") from None
        shared |= describer.shared
        if not describer.is_json:
            typed[name] = hints[name]
    return object_schema(properties, required) | ({"$defs": shared} if shared else {}), typed


def object_schema(properties: Json, required: Iterable[str]) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


class _Describer:
    """Describes one parameter's type, and notes what it met on the way."""

    def __init__(self) -> None:
        self.is_json = True
        self.shared: Json = {}  # the `$defs` that models refer to

    def schema(self, hint: Any) -> Json:
        origin, inner = get_origin(hint) or hint, get_args(hint)
        if hint is Any:
            return {}
        if origin is Annotated:
            schema = self.schema(inner[0])
            for note in inner[1:]:  # a description, or further keywords such as {"maximum": 10}
                if isinstance(note, str | dict):
                    schema.update({"description": note} if isinstance(note, str) else note)
            return schema
        if origin in values.SCALARS:
            return {"type": values.SCALARS[origin]}
        if origin is Literal:
            self.is_json &= not any(values.is_enum(type(each)) for each in inner)
            return self._one_of(inner)
        if origin in (Union, types.UnionType):
            return {"anyOf": [self.schema(option) for option in inner]}
        if origin in (list, Sequence):
            return {"type": "array", "items": self.schema(inner[0] if inner else Any)}
        if origin in (dict, Mapping) and (not inner or inner[0] is str):
            each = self.schema(inner[1] if inner else Any)
            return {"type": "object", "additionalProperties": each}
        if hasattr(hint, "__required_keys__"):  # a TypedDict, from typing or typing_extensions
            keys = {name: self.schema(each) for name, each in get_type_hints(hint).items()}
            return object_schema(keys, [name for name in keys if name in hint.__required_keys__])
        self.is_json = False
        return self._converted(hint)

    def _converted(self, hint: Any) -> Json:
        if hint in values.FORMATS:
            form = values.FORMATS[hint]
            return {"type": "string", "format": form} if form else {"type": "string"}
        if values.is_enum(hint):
            return self._one_of(hint)
        if values.is_model(hint):
            prefix = "".join(filter(str.isalnum, hint.__name__)) + "."
            schema: Json = hint.model_json_schema(ref_template=f"#/$defs/{prefix}{{model}}")
            self.shared |= {prefix + name: each for name, each in schema.pop("$defs", {}).items()}
            return schema
        if dataclasses.is_dataclass(hint):
            return self._dataclass(hint)
        raise TypeError(
            f"JSON does not carry {hint!r}. Use a JSON type, Literal, TypedDict, a dataclass, an "
            "enum, a date, a Pydantic model or a union of them"
        )

    def _one_of(self, members: Iterable[Any]) -> Json:
        options = values.to_json(list(members))
        kinds = [self.schema(kind) for kind in dict.fromkeys(map(type, options))]
        return {**(kinds[0] if len(kinds) == 1 else {}), "enum": options}

    def _dataclass(self, hint: Any) -> Json:
        hints, properties, required = get_type_hints(hint, include_extras=True), {}, []
        for field in (each for each in dataclasses.fields(hint) if each.init):
            properties[field.name] = self.schema(hints[field.name])
            if field.default is not dataclasses.MISSING:
                properties[field.name]["default"] = values.to_json(field.default)
            elif field.default_factory is dataclasses.MISSING:
                required.append(field.name)
        return object_schema(properties, required)
