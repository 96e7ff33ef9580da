"""Finding the arguments that a label names, and what they say about a call's risk."""

from collections.abc import Mapping
from typing import Any

from agents.gate.conditions import holds
from agents.gate.label import Label

_UNREADABLE = object()  # a missing or misshapen value; it meets no condition and is no known URL


def values_at(value: Any, path: str) -> list[Any]:
    """Return the values at a path. A dotted path enters objects, and a list yields its items.

    An item that lacks the value yields `_UNREADABLE`, so the other items cannot vouch for it.
    """
    if isinstance(value, list):
        return [found for item in value for found in values_at(item, path) or [_UNREADABLE]]
    if not path:
        return [] if value is None else [value]
    if not isinstance(value, Mapping):
        return [] if value is None else [_UNREADABLE]
    head, _, rest = path.partition(".")
    literal = values_at(value.get(path), "") if rest else []  # a key may itself hold a dot
    # Some decoders, such as Go's, take "URL" for "url", so the tool could use the other key.
    variants = [_UNREADABLE for key in value if key != head and key.casefold() == head.casefold()]
    nested = values_at(value.get(head), rest)
    if literal and head in value and not nested:  # a dotted key cannot vouch for a nested one
        nested = [_UNREADABLE]
    return literal + variants + nested


def urls_in(label: Label, arguments: Mapping[str, Any]) -> list[Any]:
    return [url for name in label.url_arguments for url in values_at(arguments, name)]


def secret_names(label: Label) -> set[str]:
    """Return each top-level name that is a secret argument or may contain one."""
    return {part for name in label.secret_arguments for part in (name, name.split(".")[0])}


def is_high_risk(label: Label, arguments: Mapping[str, Any]) -> bool:
    lowered = bool(label.low_risk_when) and all(
        holds(condition, values_at(arguments, name))
        for name, condition in label.low_risk_when.items()
    )
    return label.sink_risk == "high" and not lowered
