"""Edits of a JSON file that leave the rest of its text alone: comments, order and layout."""

import json
import re
from typing import Any

from pratique_client.hook.install.files import Draft, Keys, dotted

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_read_value = json.JSONDecoder().raw_decode


def get(draft: Draft, keys: Keys, comments: bool = True) -> Any:
    """Return the value at `keys`, or None. Raises `SettingsError` unless the file is valid."""
    text = _without_comments(draft.text) if comments else draft.text
    try:
        value = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise draft.error(f"it is not valid JSON ({error})") from None
    for depth, key in enumerate(keys):
        if isinstance(key, str) and not isinstance(value, dict):
            name = f"`{dotted(keys[:depth])}`" if depth else "it"
            raise draft.error(f"{name} is not a JSON object")
        if (value := value.get(key) if isinstance(key, str) else value[key]) is None:
            break
    return value


def put(draft: Draft, keys: Keys, value: Any) -> None:
    """Set the value at `keys`, and make the objects that lead to it."""
    if get(draft, keys) == value:
        return
    *parent, key = keys
    if get(draft, tuple(parent)) is None:
        put(draft, tuple(parent), {key: value})
    elif span := _members(draft, tuple(parent))[0].get(key):
        _write(draft, *span, _dump(draft, value), _indent_at(draft.text, span[0]))
    else:
        _add_member(draft, tuple(parent), f"{json.dumps(key)}: {_dump(draft, value)}")


def append(draft: Draft, keys: Keys, value: Any) -> None:
    """Add a value to the end of the list at `keys`, which need not exist."""
    if get(draft, keys) is None:
        put(draft, keys, [value])
    else:
        _add_member(draft, keys, _dump(draft, value))


def _without_comments(text: str) -> str:
    """Return the text with spaces for its comments, so that all else keeps its position."""
    return _STRING_OR_COMMENT.sub(lambda match: match[1] or re.sub(".", " ", match[0]), text)


def _members(draft: Draft, keys: Keys) -> tuple[dict[str | int, tuple[int, int]], int]:
    """Return where each member of an object or list starts and ends, and where that itself ends."""
    if not _without_comments(draft.text).strip():
        draft.text = f"{{}}{draft.newline}{draft.text}"
    text = _without_comments(draft.text)
    start = _members(draft, keys[:-1])[0][keys[-1]][0] if keys else text.index("{")
    spans: dict[str | int, tuple[int, int]] = {}
    end = start + 1
    while text[at := _skip(text, end)] not in "]}":
        key: str | int = len(spans)
        if text[start] == "{":
            key, at = _read_value(text, at)
            at = _skip(text, at)
        end = _read_value(text, at)[1]
        spans[key] = at, end  # of two with one name, the hosts too take the last
    return spans, at


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _BETWEEN_VALUES.match(text, at)) else at


def _add_member(draft: Draft, keys: Keys, member: str) -> None:
    """Add a last member. It follows any comment, and its comma precedes it."""
    spans, closing = _members(draft, keys)
    outer, end = _indent_at(draft.text, closing), len(draft.text[:closing].rstrip())
    _write(draft, end, closing, f"\n{member}".replace("\n", f"\n{_step(draft)}") + "\n", outer)
    if spans:
        last = max(end for _, end in spans.values())
        _write(draft, last, last, ",", "")


def _write(draft: Draft, start: int, end: int, new: str, indent: str) -> None:
    draft.text = draft.text[:start] + new.replace("\n", draft.newline + indent) + draft.text[end:]


def _dump(draft: Draft, value: Any) -> str:
    return json.dumps(value, indent=_step(draft))


def _step(draft: Draft) -> str:
    """Return the file's unit of indentation."""
    return match[1] if (match := re.search(r'\n([ \t]+)"', draft.text)) else "  "


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
