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
        """Add the defaults of the arguments left out, so that the gate and the reviewer see them.

        Not those inside an argument: to a tool that patches, a missing field means "leave it".
        """
        defaults = {
            name: schema["default"]
            for name, schema in self.parameters.get("properties", {}).items()
            if isinstance(schema, dict) and schema.get("default") is not None
        }
        return {**defaults, **arguments}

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
