"""Digests, and text that both databases can store."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import rfc8785

from agents.errors import Invalid

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL and lone surrogates one for one, so offsets into the text still hold."""
    return UNSTORABLE.sub("\ufffd", text)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def canonical(value: Any, *, what: str) -> str:
    """Return RFC 8785 JSON, in which equal values give equal text whatever their key order."""
    if any(UNSTORABLE.search(text) for text in strings(value)):
        raise Invalid(f"{what}: text may not hold NUL or a lone surrogate.")
    try:
        return rfc8785.dumps(value).decode()
    except rfc8785.CanonicalizationError as error:
        raise Invalid(
            f"{what}: a number is outside the range that JSON carries exactly (±2^53). "
            "Send it as a string."
        ) from error


def exact(value: Any) -> str:
    """Return a text by which to tell whether a setting has changed. Python takes true for 1."""
    return json.dumps(value, sort_keys=True, default=str)


def scalars(value: Any) -> Iterator[Any]:
    """Yield every string, number and boolean in a JSON value, but no object key."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from scalars(item)
    elif value is not None:
        yield value


def strings(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value, object keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from strings(item)
