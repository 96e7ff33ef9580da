"""Finding the values that a label names in a call's arguments, or in a tool's JSON output."""

from collections.abc import Mapping
from functools import partial
from typing import Any

UNREADABLE = object()  # a missing or misshapen value; it meets no condition and is no known URL


def values_at(
    value: Any, path: str, *, whole: bool = False, missing: Any = UNREADABLE
) -> list[Any]:
    """Return the values at a path. A dotted path enters objects, and a list yields its items.

    An item that lacks the value yields `missing`, so the other items cannot vouch for it. With
    `whole`, a list at the end of the path is one value.
    """
    enter = partial(values_at, whole=whole, missing=missing)
    if isinstance(value, list) and (path or not whole):
        return [found for item in value for found in enter(item, path) or [missing]]
    if not path:
        return [] if value is None else [value]
    if not isinstance(value, Mapping):
        return [] if value is None else [UNREADABLE]
    head, _, rest = path.partition(".")
    literal = enter(value.get(path), "") if rest else []  # a key may itself hold a dot
    # Some decoders, such as Go's, take "URL" for "url", so the tool could use the other key.
    variants = [UNREADABLE for key in value if key != head and key.casefold() == head.casefold()]
    nested = enter(value.get(head), rest)
    if literal and head in value and not nested:  # a dotted key cannot vouch for a nested one
        nested = [missing]
    return literal + variants + nested
