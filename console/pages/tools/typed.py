"""JSON values as a person types them: 1 is a number, "1" and one are texts.

The `read_` functions raise a ValueError that says what to change.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from agents import limits
from agents.gate.blanks import BLANK

_ITEM = re.compile(r'\s*("(?:[^"\\]|\\.)*"\s*(?=,|$)|[^,]+)')
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def read_value(text: str) -> Any:
    text = text.strip()
    is_json = text.startswith(('"', "[", "{")) and not text.startswith("{{")
    if not (is_json or text in ("true", "false", "null") or _NUMBER.fullmatch(text)):
        return text
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise ValueError("This is not valid JSON. If it is text, put it in quotes.") from None
    if _depth(value) > limits.JSON_DEPTH:
        raise ValueError(f"This is nested more than {limits.JSON_DEPTH} deep.")
    return value


def read_list(text: str) -> Any:
    """Read values between commas. A blank by itself stands for the whole list."""
    if text.startswith("[") or BLANK.fullmatch(text):
        return read_value(text)
    return [read_value(item) for item in _ITEM.findall(text) if item.strip()]


def read_folders(text: str) -> Any:
    found = read_list(text)
    return found[0] if len(found) == 1 and not text.startswith("[") else found


def read_commands(text: str) -> Any:
    """Read commands between commas, each as a list of words."""
    if text.startswith("[") or BLANK.fullmatch(text):
        return read_value(text)
    return [command.split() for command in text.split(",") if command.strip()]


def show(value: Any, read: Callable[[str], Any] = read_value) -> str:
    """Return the plainest text that `read` takes for exactly this value."""
    exact, plain = _json(value), [value] if isinstance(value, str) else []
    if isinstance(value, list):
        items = [" ".join(map(str, each)) if isinstance(each, list) else each for each in value]
        plain.append(", ".join(show(each, _read_item) for each in items))
    return next((text for text in plain if _means(text, exact, read)), exact)


def _read_item(text: str) -> Any:
    return None if "," in text else read_value(text)


def _means(text: str, exact: str, read: Callable[[str], Any]) -> bool:
    try:
        return bool(text) and text.isprintable() and _json(read(text.strip())) == exact
    except ValueError:
        return False


def _json(value: Any) -> str:
    """Spell out what cannot be seen, which a text box might also drop."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, list | dict)]:
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth
