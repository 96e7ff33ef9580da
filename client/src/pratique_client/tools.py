"""A tool: its definition for the service and the model, and the function behind it."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pratique_client import values
from pratique_client.errors import InvalidCall
from pratique_client.models import Json, Request
from pratique_client.schema import parameters_of


@dataclass(frozen=True)
class Tool:
    """A tool's definition, and the `function` that runs it with the arguments by name.

    A tool that the service executes needs no function. `content` takes the same arguments and
    returns, by name, the text that they only refer to, such as a draft's body. Reviewers see that
    text, and an approval lapses if it changes. `types` has the type of each parameter that is
    sent as JSON and converted back, such as a date.
    """

    name: str
    description: str = ""
    parameters: Json = field(default_factory=dict)
    function: Callable[..., Any] | None = None
    suggested_label: Mapping[str, Any] | None = None
    content: Callable[..., Any] | None = None
    types: Mapping[str, Any] = field(default_factory=dict)
    given: Mapping[str, Any] = field(default_factory=dict, repr=False)  # see `typed`

    @classmethod
    def of(cls, function: Callable[..., Any], *, name: str | None = None, **more: Any) -> Tool:
        """Describe a function by its name, docstring and signature."""
        name = name or function.__name__
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{name} is a generator, so its output could not be reported.")
        parameters, types = parameters_of(function)
        return cls(name, inspect.getdoc(function) or "", parameters, function, types=types, **more)

    @property
    def definition(self) -> Json:
        return {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
            "suggested_label": self.suggested_label and dict(self.suggested_label),
        }

    @property
    def function_defaults(self) -> Json:
        """The default of each of the function's parameters that has a default."""
        parameters = inspect.signature(self.function).parameters.values() if self.function else ()
        return self.as_json({p.name: p.default for p in parameters if p.default is not p.empty})

    def as_json(self, arguments: Mapping[str, Any]) -> Json:
        """Return arguments that have the parameters' own types as the service takes them."""
        return {n: values.to_json(v) if n in self.types else v for n, v in arguments.items()}

    def typed(self, arguments: Mapping[str, Any]) -> Json:
        """Return JSON arguments in the parameters' own types, or raise `InvalidCall`.

        `given` holds one caller's arguments. An object among them that still matches the JSON is
        used as it is, since JSON leaves out such things as a secret, and which fields were set.
        """
        converted = dict(arguments)
        for name in self.types.keys() & arguments.keys():
            value, own = arguments[name], self.given.get(name)
            try:
                same = own != value == values.to_json(own)
                converted[name] = own if same else values.from_json(self.types[name], value)
            except ValueError as error:
                raise InvalidCall(f"{self.name}, argument {name}: {error}.") from None
        return converted

    def with_defaults(self, arguments: Mapping[str, Any]) -> Json:
        """Return the arguments plus the schema's defaults, for the gate and the reviewer to see.

        Defaults nested inside an argument are not added: to a tool that patches a record, a missing
        field means "leave it unchanged".
        """
        defaults = {
            name: schema["default"]
            for name, schema in self.parameters.get("properties", {}).items()
            if isinstance(schema, dict) and schema.get("default") is not None
        }
        return {**defaults, **arguments}

    def complete(self, arguments: Json) -> Json:
        """Check the arguments' names and `types`, and add the defaults so the gate sees all."""
        if self.function is None:
            return arguments
        try:
            inspect.signature(self.function).bind(**arguments)
        except TypeError as error:
            raise InvalidCall(f"{self.name}: {error}.") from None
        self.typed(arguments)
        missing = {name: v for name, v in self.function_defaults.items() if name not in arguments}
        return {**arguments, **missing}


@dataclass(frozen=True)
class Offer:
    """A tool to show the model this turn. `mode` says whether its calls would need review."""

    tool: Tool
    mode: Literal["direct", "review"]


def arguments_of(request: Request) -> Json:
    """Return a request's arguments as a JSON object, or raise `InvalidCall`."""
    given = request.arguments
    try:
        arguments = json.loads(given or "{}") if isinstance(given, str) else dict(given)
        json.dumps(arguments, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidCall(f"{request.tool}: the arguments are not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InvalidCall(f"{request.tool}: the arguments must be a JSON object.")
    return arguments
