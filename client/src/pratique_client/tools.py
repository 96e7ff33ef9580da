"""A tool: its definition for the service and the model, and the function behind it."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pratique_client.errors import InvalidCall
from pratique_client.models import Json, Request
from pratique_client.schema import parameters_of


@dataclass(frozen=True)
class Tool:
    """`function` takes the arguments by name. A tool that the service executes needs none.

    `content` takes the same arguments and returns, by name, the text that they only refer to, such
    as a draft's body. Reviewers see it, and an approval lapses if it changes.
    """

    name: str
    description: str = ""
    parameters: Json = field(default_factory=dict)
    function: Callable[..., Any] | None = None
    suggested_label: Mapping[str, Any] | None = None
    content: Callable[..., Any] | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], *, name: str | None = None, **more: Any) -> Tool:
        """Describe a function by its name, docstring and signature."""
        name = name or function.__name__
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, so its output could not be reported.")
        return cls(name, inspect.getdoc(function) or "", parameters_of(function), function, **more)

    @property
    def definition(self) -> Json:
        return {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
            "suggested_label": self.suggested_label and dict(self.suggested_label),
        }

    def with_defaults(self, arguments: Mapping[str, Any]) -> Json:
        """Add the schema's defaults at every depth, so that the reviewer sees all that will run."""
        completed: Json = _completed(dict(arguments), self.parameters, self.parameters)
        return completed

    def complete(self, arguments: Json) -> Json:
        """Check the names and add the defaults, so that the gate sees all that will run."""
        if self.function is None:
            return arguments
        signature = inspect.signature(self.function)
        try:
            signature.bind(**arguments)
        except TypeError as error:
            raise InvalidCall(f"{self.name}: {error}.") from None
        defaults = {
            name: parameter.default
            for name, parameter in signature.parameters.items()
            if parameter.default is not parameter.empty and name not in arguments
        }
        return {**arguments, **defaults}


def arguments_of(request: Request) -> Json:
    given = request.arguments
    try:
        arguments = json.loads(given or "{}") if isinstance(given, str) else dict(given)
        json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidCall(f"{request.tool}: the arguments are not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InvalidCall(f"{request.tool}: the arguments must be a JSON object.")
    return arguments


def _completed(value: Any, schema: Any, root: Json, *, in_default: bool = False) -> Any:
    """Only what is there is entered: an object that the model left out is not made up."""
    for part in _applying(value, schema, root):
        if isinstance(value, list):
            value = [_completed(v, part.get("items"), root, in_default=in_default) for v in value]
        elif isinstance(value, dict):
            given, value = value, {}
            for name, inner in _object(part.get("properties")).items():
                if name not in given and (default := _object(inner).get("default")) is not None:
                    # A default is completed once, since a schema may refer to itself.
                    value[name] = (
                        default if in_default else _completed(default, inner, root, in_default=True)
                    )
            for name, item in given.items():
                inner = _object(part.get("properties")).get(name, part.get("additionalProperties"))
                value[name] = _completed(item, inner, root, in_default=in_default)
    return value


def _applying(value: Any, schema: Any, root: Json) -> list[Json]:
    """The schema and those that it includes. Of a union, only a branch that alone can fit."""
    found: list[Json] = []
    pending = [schema] if isinstance(value, dict | list) else []
    while pending:
        if (part := _object(pending.pop())) and not any(part is each for each in found):
            found.append(part)
            pending += [_referred(part, root), *part.get("allOf", [])]
            union = part.get("anyOf") or part.get("oneOf") or []
            fitting = [each for each in union if _can_fit(value, _referred(_object(each), root))]
            pending += fitting if len(fitting) == 1 else []
    return found


def _can_fit(value: Json | list[Any], schema: Json) -> bool:
    kind = "object" if isinstance(value, dict) else "array"
    tags = {name: _object(inner) for name, inner in _object(schema.get("properties")).items()}
    return kind in schema.get("type", kind) and all(
        tags.get(name, {}).get("const", item) == item for name, item in _object(value).items()
    )


def _referred(schema: Json, root: Json) -> Json:
    """Where a `$ref` into the tool's own schema leads, or else the schema. Nothing is fetched."""
    start, *steps = str(schema.get("$ref")).split("/")
    if start != "#":
        return schema
    for step in steps:
        root = _object(root.get(step.replace("~1", "/").replace("~0", "~")))
    return root


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
