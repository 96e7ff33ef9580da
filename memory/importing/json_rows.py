"""JSON Lines, a JSON list, and the envelopes that mem0 puts round one."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agents import limits
from agents.errors import Invalid, TooLarge
from memory.importing.rows import Row, row_of

ENVELOPES = ("results", "memories", "items", "data")

_BETWEEN = re.compile(r"[\s\ufeff]*")  # concatenated files each bring a byte order mark
_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"|([{}\n])')
_OBJECTS = 20 * limits.IMPORT_MEMORIES  # a memory may carry metadata, and an export its history


class _Object(NamedTuple):
    number: int  # counted in the order that objects end, which is the decoder's order
    pairs: list[tuple[str, Any]]


def rows(text: str) -> Iterator[Row]:
    documents = list(_documents(text))
    lines = list(_opening_lines(text))
    for line, document in documents:
        entries = _entries(document)
        for place, entry in enumerate(entries, start=1):
            if not isinstance(entry, _Object):
                what = "it" if entry is document else f"entry {place} of the list"
                raise Invalid(f'Line {line}: {what} is not an object, such as {{"text": "…"}}.')
            if entry.pairs:
                yield row_of(lines[entry.number], entry.pairs)


def _entries(document: Any) -> list[Any]:
    if isinstance(document, _Object):
        for name, value in document.pairs:
            if name.casefold() in ENVELOPES and isinstance(value, list):
                return value
    return document if isinstance(document, list) else [document]


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value in the text, with the line that it starts on."""
    numbers = iter(range(_OBJECTS))

    def numbered(pairs: list[tuple[str, Any]]) -> _Object:
        if (number := next(numbers, None)) is None:
            raise TooLarge(f"The file holds over {_OBJECTS:,} JSON objects. Split it.")
        return _Object(number, pairs)

    decoder = json.JSONDecoder(object_pairs_hook=numbered)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            within = f" It is part of what starts on line {line}." if error.lineno > line else ""
            raise Invalid(
                f"Line {error.lineno} is not valid JSON: {error.msg.removesuffix(' at')} "
                f"at column {error.colno}.{within}"
            ) from None
        except (RecursionError, ValueError):
            raise Invalid(f"Line {line} is nested too deeply, or holds a huge number.") from None
        yield line, document
        if not isinstance(document, _Object | list):
            return  # `rows` refuses this value, so the rest need not be read


def _opening_lines(text: str) -> Iterator[int]:
    """Yield the line that each object starts on, in `number` order. The decoder gives no lines."""
    line, opened = 1, []
    for token in _BRACE.finditer(text):
        if token[1] == "\n":
            line += 1
        elif token[1] == "{":
            opened.append(line)
        elif token[1] and opened:
            yield opened.pop()
