"""Writing TOML as people do, with small tables and short lists on one line."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

_WIDTH = 100


def table(path: tuple[str, ...], fields: Mapping[str, Any]) -> str:
    """Write a table under its header. A value that is too long gets a line for each item."""
    lines = (line for name, value in fields.items() for line in _lines(_key(name), value))
    return "\n".join([f"[{'.'.join(map(_key, path))}]", *lines, ""])


def pairs(fields: Mapping[str, Any]) -> list[str]:
    return [f"{_key(name)} = {inline(value)}" for name, value in fields.items()]


def inline(value: Any) -> str:
    """Write a value on one line. TOML has no null, so `nan` stands for it."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(pairs(value))} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    text = "nan" if value is None else json.dumps(value, ensure_ascii=False)
    # An invisible character is escaped, so that whoever reviews the file can see it.
    return text if text.isprintable() else "".join(map(_visible, text))


def _lines(key: str, value: Any) -> list[str]:
    line = f"{key} = {inline(value)}"
    rows = isinstance(value, list) and len(value) > 1 and isinstance(value[0], Mapping)
    if not (value and (rows or len(line) > _WIDTH)):
        return [line]
    if isinstance(value, Mapping):
        return [each for name in value for each in _lines(f"{key}.{_key(name)}", value[name])]
    if isinstance(value, list | tuple):
        return [f"{key} = [", *(f"    {inline(item)}," for item in value), "]"]
    return [line]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else inline(name)


def _visible(character: str) -> str:
    code = ord(character)
    if character.isprintable():
        return character
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
