"""Carrying a tool's typed arguments as JSON, which is what the gate and a reviewer see."""

import dataclasses
import json
import types
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints
from uuid import UUID

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
# The types that travel as strings, each with its format in JSON Schema.
FORMATS = {datetime: "date-time", date: "date", time: "time", UUID: "uuid", Decimal: "", Path: ""}


def is_model(hint: Any) -> bool:
    """Whether this is a Pydantic model, or its class. The client does not need Pydantic itself."""
    return hasattr(hint, "model_validate_json")


def is_enum(hint: Any) -> bool:
    return isinstance(hint, type(Enum))


def to_json(value: Any) -> Any:
    """Return a value as JSON. One of an unknown type is returned as it is."""
    if isinstance(value, Enum):
        return to_json(value.value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal | PurePath):
        return str(value)
    if isinstance(value, list | tuple):
        return [to_json(each) for each in value]
    if isinstance(value, Mapping):
        return {name: to_json(each) for name, each in value.items()}
    if is_model(type(value)):
        return value.model_dump(mode="json", by_alias=True, round_trip=True)
    if dataclasses.is_dataclass(type(value)):
        fields = (each.name for each in dataclasses.fields(value) if each.init)
        return {name: to_json(getattr(value, name)) for name in fields}
    return value


def from_json(hint: Any, value: Any) -> Any:
    """Return JSON as the hinted type, or raise `ValueError`."""
    try:
        return _convert(hint, value)
    except (ArithmeticError, KeyError, TypeError) as error:
        raise ValueError(f"it is no {getattr(hint, '__name__', hint)}: {error}") from None


def _convert(hint: Any, value: Any) -> Any:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return from_json(inner[0], value)
    if origin in (Union, types.UnionType):
        for option in inner:
            with suppress(ValueError):
                return from_json(option, value)
    elif is_model(hint):
        return hint.model_validate_json(json.dumps(value))
    elif is_enum(hint):
        return hint(value)
    elif origin in (datetime, date, time) and isinstance(value, str):
        return origin.fromisoformat(value.replace("Z", "+00:00"))  # Python 3.10 reads no Z
    elif origin in FORMATS and type(value) in (str, int, float):
        return origin(str(value))
    elif origin in (list, Sequence) and isinstance(value, list):
        return [from_json(inner[0] if inner else Any, each) for each in value]
    elif origin in (dict, Mapping) and isinstance(value, dict):
        return {name: from_json(inner[1] if inner else Any, v) for name, v in value.items()}
    elif is_record(origin) and isinstance(value, dict):
        hints = get_type_hints(origin)
        return origin(**{name: from_json(hints[name], each) for name, each in value.items()})
    elif hint in (Any, type(value)) or (hint, type(value)) == (float, int):
        return value
    elif origin is Literal and to_json(value) in (options := to_json(inner)):
        return inner[options.index(value)]
    raise ValueError(f"it is no {getattr(hint, '__name__', hint)}")


def is_record(hint: Any) -> bool:
    """Whether this is a dataclass, or a TypedDict from typing or typing_extensions."""
    return dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__")
