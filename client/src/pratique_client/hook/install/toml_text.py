"""Edits of a TOML file that leave the rest of its text alone.

TOML has several ways to write one table. So each way to make an edit is tried, and the first is
kept that parses to the old settings with just that change.
"""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pratique_client.hook.install.files import Draft

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def put(draft: Draft, keys: tuple[str, ...], value: str | bool, *, replace: bool = False) -> None:
    """Set the value at `keys`. Another value there is an error, unless it is to be replaced."""
    try:
        wanted = table = tomllib.loads(draft.text)
    except (ValueError, RecursionError) as error:
        raise draft.error(f"it is not valid TOML ({error})") from None
    for key in keys[:-1]:
        if not isinstance(table := table.setdefault(key, {}), dict):
            raise draft.error(f"`{key}` is not a table")
    old, table[keys[-1]] = table.get(keys[-1]), value
    if old == value:
        return
    if old is None or replace:
        for text in _edits(draft, keys, old, value):
            with suppress(ValueError):
                if tomllib.loads(text) == wanted:
                    draft.text = text
                    return
    raise draft.error(f"the hook needs `{_pair(keys, value)}`. Set that, and install it again")


def _edits(draft: Draft, keys: tuple[str, ...], old: Any, value: str | bool) -> Iterator[str]:
    text, newline = draft.text, draft.newline
    if old is not None:
        for match in re.finditer(re.escape(str(old)), text):
            yield f"{text[: match.start()]}{value}{text[match.end() :]}"
        return
    pair = _pair(keys[-1:], value)
    if table := keys[:-1]:
        name = re.escape(table[-1]) + r"""["']?[ \t]*"""
        for header in re.finditer(rf"{name}\][^\r\n]*", text):
            yield f"{text[: header.end()]}{newline}{pair}{text[header.end() :]}"
        for inline in re.finditer(rf"{name}=[ \t]*\{{(?=[ \t]*(\}})?)", text):
            yield f"{text[: inline.end()]} {pair}{'' if inline[1] else ','}{text[inline.end() :]}"
        yield f"{text}{newline}[{_dotted(table)}]{newline}{pair}{newline}"
    top = re.search(r"^(?!#)|\Z", text, re.MULTILINE)  # an editor's `#:schema` line stays first
    for at in (top.start() if top else 0, 0):
        yield f"{text[:at]}{_pair(keys, value)}{newline}{text[at:]}"


def _pair(keys: tuple[str, ...], value: str | bool) -> str:
    return f"{_dotted(keys)} = {json.dumps(value)}"


def _dotted(keys: tuple[str, ...]) -> str:
    plain = re.compile(r"[a-z_]+").fullmatch
    return ".".join(key if plain(key) else json.dumps(key, ensure_ascii=False) for key in keys)
