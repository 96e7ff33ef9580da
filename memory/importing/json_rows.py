"""JSON Lines, a JSON list, and the envelopes that mem0 puts round one."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

from agents import limits
from agents.errors import Invalid, TooLarge
from memory.importing.rows import Field, Heading, Row, row_of

ENVELOPES = ("results", "memories", "items", "data")

_USER = Heading(Field.USER, 0, nested=False, name="userid")
_BETWEEN = re.compile(r"[\s\ufeff]*")  # concatenated files each bring a byte order mark
_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"|([{}\n])')
_OBJECTS = 20 * limits.IMPORT_MEMORIES  # a memory may carry metadata, and an export its history


class _Object(dict[str, Any]):
    def __init__(self, number: int, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.number = number  # counted in the order that objects end, which is the decoder's order
        self.pairs = pairs  # with any name that is repeated


def rows(text: str) -> Iterator[Row]:
    for _, group in groupby(_rows(text), key=lambda row: row.line):
        # A whole export is often one line. The caller refuses a file with more rows than this.
        together = list(islice(group, limits.IMPORT_MEMORIES + 1))
        for entry, row in enumerate(together, 1):
            yield row._replace(entry=entry) if len(together) > 1 else row


def _rows(text: str) -> Iterator[Row]:
    documents = list(_documents(text))
    lines = list(_opening_lines(text))
    for line, document in documents:
        for place, entry in enumerate(document if isinstance(document, list) else [document], 1):
            what = "it" if entry is document else f"entry {place} of the list"
            yield from _rows_in(_checked(entry, line, what), lines)


def _checked(entry: Any, line: int, what: str) -> _Object:
    if not isinstance(entry, _Object):
        raise Invalid(f'Line {line}: {what} is not an object, such as {{"text": "…"}}.')
    return entry


def _rows_in(entry: _Object, lines: list[int]) -> Iterator[Row]:
    """Yield an object as a row or, if it is an envelope with no text of its own, the rows in it."""
    lists = [pair for pair in entry.pairs if _is_envelope(*pair)]
    others = [pair for pair in entry.pairs if not _is_envelope(*pair)]
    row = row_of(lines[entry.number], others)
    inner = [each for _, listed in lists for each in listed]
    if not lists or row.text is not None:
        if _holds_memories(row.line, inner):
            raise Invalid(f"Line {row.line} has both a text and a list of memories. Remove one.")
        yield row
        return
    for name, value in others:
        if _holds_memories(row.line, value):
            raise Invalid(
                f"Line {row.line} also has memories under {name!r:.60}. Remove that list, or move "
                f"them under {lists[0][0]!r}."
            )
    retired = {name: value for name, value in row.fields.items() if name.field is Field.RETIRED}
    for place, each in enumerate(inner, start=1):
        checked = _checked(each, row.line, f"entry {place} of the list")
        own = row_of(lines[checked.number], checked.pairs)
        # The envelope's user is that of a row which names none. In OpenMemory's backup, rows name
        # their user by the `id` that the envelope gives beside the name.
        user, named = row.first(Field.USER), own.first(Field.USER)
        if user and (not named or (isinstance(user, dict) and named == user.get("id"))):
            own.fields[_USER] = user
        yield own._replace(fields=retired | own.fields)


def _is_envelope(name: str, value: Any) -> bool:
    return name.casefold() in ENVELOPES and isinstance(value, list)


def _holds_memories(line: int, value: Any) -> bool:
    entries = value if isinstance(value, list) else ()
    return any(isinstance(each, _Object) and row_of(line, each.pairs).text for each in entries)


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
