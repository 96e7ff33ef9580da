"""What a call's arguments say about its risk."""

import posixpath
from collections.abc import Mapping
from typing import Any

from agents.gate.label import Label


def values_at(value: Any, path: str) -> list[Any]:
    """The values of an argument. A dotted path enters objects, and a list yields its items.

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
    # Some decoders, such as Go's, take "URL" for "url", and the tool would use that one.
    twins = [_UNREADABLE for key in value if key != head and key.casefold() == head.casefold()]
    nested = values_at(value.get(head), rest)
    if literal and head in value and not nested:  # the key with a dot cannot vouch for it either
        nested = [_UNREADABLE]
    return literal + twins + nested


_UNREADABLE = object()  # a missing or misshapen value; it meets no condition and is no known URL


def urls_in(label: Label, arguments: Mapping[str, Any]) -> list[Any]:
    return [url for name in label.url_arguments for url in values_at(arguments, name)]


def is_high_risk(label: Label, arguments: Mapping[str, Any]) -> bool:
    lowered = bool(label.low_risk_when) and all(
        _holds(condition, values_at(arguments, name))
        for name, condition in label.low_risk_when.items()
    )
    return label.sink_risk == "high" and not lowered


def _holds(condition: Mapping[str, Any], values: list[Any]) -> bool:
    if not values:
        return False  # the tool would use a default that the gate cannot see
    if "inside" in condition:
        return all(_inside(value, condition["inside"]) for value in values)
    allowed = [(type(option), option) for option in condition["one_of"]]  # True is not 1
    return all((type(value), value) in allowed for value in values)


def _inside(path: Any, folder: str) -> bool:
    # A tool may undo escapes, expand variables or take a backslash for a separator, and ".."
    # after a symbolic link leaves the folder however the path reads. None of those is low risk.
    if not isinstance(path, str) or not path.isprintable() or any(c in path for c in "\\%$`"):
        return False
    return ".." not in path.split("/") and posixpath.normpath(path).startswith(folder + "/")
