"""Request bodies: JSON within the stated limits, and fields that do not coerce types."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import IO, Any, ClassVar, NoReturn

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import parsers, serializers

from agents import instants, limits
from agents.api import problems
from agents.errors import Invalid, TooLarge
from agents.text import UNSTORABLE


class JsonParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        body = stream.read(limits.BODY_BYTES + 1)
        if len(body) > limits.BODY_BYTES:
            raise TooLarge(f"A request body is at most {limits.BODY_BYTES} bytes.")
        return load_json(body)


def load_json(text: bytes | str) -> Any:
    too_deep = TooLarge(f"JSON nests at most {limits.JSON_DEPTH} deep.", code="too_deep")
    if _has_too_many_values(text if isinstance(text, bytes) else text.encode(errors="replace")):
        raise TooLarge(f"JSON holds at most {limits.JSON_VALUES:,} values.")
    try:
        value = json.loads(
            text,
            object_pairs_hook=_object,
            parse_constant=_finite,
            parse_float=_finite,
            parse_int=_whole,
        )
    except RecursionError:
        raise too_deep from None
    except UnicodeDecodeError as error:
        raise Invalid(
            f"The body is not UTF-8, at byte {error.start}.", code="parse_error"
        ) from None
    except ValueError as error:
        raise Invalid(f"The body is not JSON: {error}", code="parse_error") from None
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        level = [
            inner
            for item in level
            if isinstance(item, dict | list)
            for inner in (item.values() if isinstance(item, dict) else item)
            if isinstance(inner, dict | list)
        ]
    if level:
        raise too_deep
    return value


def _has_too_many_values(text: bytes) -> bool:
    """Count values by the commas and brackets outside strings. To parse millions takes seconds."""
    most = limits.JSON_VALUES

    def too_many(part: bytes) -> bool:
        return sum(map(part.count, (b",", b"[", b"{"))) > most

    if not too_many(text):
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * most:  # a value may have a name, and each has two marks
        return True
    return too_many(b"".join(unescaped.split(b'"')[::2]))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Parsers disagree on which duplicate wins, so the gate and the tool could read different calls.
    value = dict(pairs)
    if len(value) < len(pairs):
        raise ValueError("an object has the same key twice")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return value


def _whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:  # Python's own message tells the caller to reconfigure Python
        raise ValueError(f"a number has {len(text):,} digits, which is too many") from None


def _refuse(message: str) -> NoReturn:
    raise serializers.ValidationError(message)


class Content(serializers.CharField):
    """Text that a model has seen. Any string passes, or the gate would not learn of it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_blank": True, "trim_whitespace": False, **options})
        self.validators = [v for v in self.validators if hasattr(v, "limit_value")]

    def to_internal_value(self, data: Any) -> str:
        return data if isinstance(data, str) else _refuse("Must be a string.")


class Text(Content):
    """Any other text, of a bounded length."""

    def __init__(self, max_length: int, **options: Any) -> None:
        super().__init__(**{"max_length": max_length, "allow_blank": False, **options})

    def to_internal_value(self, data: Any) -> str:
        if UNSTORABLE.search(text := super().to_internal_value(data)):
            _refuse("May not hold NUL or a lone surrogate.")
        return text


class Id(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(limits.NAME_CHARS, **options)


class Reason(Text):
    def __init__(self, **options: Any) -> None:
        optional = "default" in options
        super().__init__(limits.REASON_CHARS, allow_blank=optional, allow_null=optional, **options)

    def run_validation(self, *args: Any, **kwargs: Any) -> Any:
        return super().run_validation(*args, **kwargs) or ""


class Instant(serializers.DateTimeField):
    """ISO 8601, or a time as the console shows it. Without an offset it is UTC."""

    def __init__(self, read: Callable[[str], datetime] = instants.start, **options: Any) -> None:
        super().__init__(**options)
        self.read = read

    def to_internal_value(self, value: Any) -> datetime:
        try:
            return self.read(value if isinstance(value, str) else "")
        except ValueError as error:
            _refuse(str(error))


@extend_schema_field(OpenApiTypes.OBJECT)
class Object(serializers.Field):  # type: ignore[type-arg]  # four parameters, all Any
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        return data if isinstance(data, dict) else _refuse("Must be a JSON object.")

    def to_representation(self, value: Any) -> Any:
        return value


@extend_schema_field(OpenApiTypes.ANY)
class AnyJson(Object):
    def to_internal_value(self, data: Any) -> Any:
        return data


class List(serializers.ListField):
    """A list whose length is checked before its items. DRF's own does that after them."""

    def run_child_validation(self, data: Any) -> list[Any]:
        if self.max_length is not None and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return list(_checked(self.child, enumerate(data)).values())


class Dict(serializers.DictField):
    def run_child_validation(self, data: Any) -> dict[str, Any]:
        return _checked(self.child, data.items())


def _checked(child: Any, items: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Validate items until there are as many faults as an answer lists. Each fault is costly."""
    values, faults = {}, {}
    for key, item in items:
        try:
            values[key] = child.run_validation(item)
        except serializers.ValidationError as error:
            faults[key] = error.detail
            if len(faults) == problems.ERRORS_LISTED:
                break
    if faults:
        raise serializers.ValidationError(faults)
    return values


class Shape(serializers.Serializer[Any]):
    # The fields of a request or an answer. A docstring would show in each OpenAPI schema.
    pass


_MISNAMED = "Missing, and a field with a name like it would be ignored. Use this name."


class Guarded(Shape):
    # Unknown fields are ignored, which fails open for some. Each of those maps to a pattern here,
    # and a body that lacks the field is refused if it has a name that matches the pattern.
    lookalikes: ClassVar[dict[str, str]]

    def to_internal_value(self, data: Any) -> Any:
        for field, pattern in self.lookalikes.items() if isinstance(data, dict) else ():
            if field not in data and any(re.search(pattern, name, re.IGNORECASE) for name in data):
                raise serializers.ValidationError({field: [_MISNAMED]})
        return super().to_internal_value(data)
