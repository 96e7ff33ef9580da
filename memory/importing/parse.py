"""From a file's bytes to checked memories, or to an error that names the cause and the line."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.text import UNSTORABLE
from memory.importing import csv_rows, dates, json_rows, owners
from memory.importing.rows import OUT_OF_USE, TEXT_NAMES, Doubt, Field, Row, is_blank, squeezed

# What spreadsheets save as plain CSV, by the language of the machine.
ENCODINGS = {
    "windows-1252": "Western European",
    "windows-1250": "Central European",
    "windows-1251": "Cyrillic",
    "windows-1253": "Greek",
    "windows-1254": "Turkish",
    "windows-1255": "Hebrew",
    "windows-1256": "Arabic",
    "windows-1257": "Baltic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
    "mac-roman": "Western European, older Macs",
}
_MARKS = {codecs.BOM_UTF8: "UTF-8", codecs.BOM_UTF16_LE: "UTF-16", codecs.BOM_UTF16_BE: "UTF-16"}
_NOT_TEXT = {
    b"PK\x03\x04": "is a zip archive or a workbook. Import the memories.json in it, or save the "
    "sheet as CSV UTF-8",
    b"\x1f\x8b": "is compressed. Unpack it first",
}
_FALSE = re.compile(
    r"false|f|no?|0(?:[.,]0)?|falsch|faux|fals[oe]|onwaar|nein|non|(?:0001-01-01|0000-00-00).*"
)
_RETIRED = re.compile(rf"{OUT_OF_USE}(?:by\w+)?")
_IN_USE = re.compile("active|current|valid|enabled|live|ok|add(?:ed)?|created?|updated?")
_LINES_NAMED = 10


class Memory(NamedTuple):
    """One memory as read from a file. The times are ISO 8601, or empty."""

    text: str
    observed_at: str
    valid_until: str
    user: str = ""  # its user's name in the file, which is replaced by an id when queued


@dataclass(frozen=True)
class Contents:
    """A file's rows. Each is a memory, or is in one of the three counts."""

    memories: list[Memory]
    blank: int
    inactive: int
    of_others: int
    notes: list[str]  # what to check, by line. They repeat nothing of the file


def read(
    data: bytes,
    *,
    name: str,
    user: str = "",
    only_user: str = "",
    date_order: str = "",
    encoding: str = "",
) -> Contents:
    """Parse a file. `user` gets the memories; `only_user` is their name in the file."""
    if date_order and date_order not in dates.ORDERS:
        raise Invalid("The date order is dmy or mdy.")
    rows, doubts = _rows(_text(data, encoding), name)
    chosen = owners.of_one_user(rows, user, only_user)
    active = [row for row in chosen if not _is_retired(row)]
    filled = [row for row in active if row.text not in (None, "")]
    order = date_order or dates.order_in(
        (row.line, dates.spelled(value))
        for row in rows
        for value in (*row.values(Field.OBSERVED), *row.values(Field.EXPIRES))
    )
    doubts += _doubts_about(active)
    return Contents(
        [_memory(row, order) for row in filled],
        blank=len(active) - len(filled),
        inactive=len(chosen) - len(active),
        of_others=len(rows) - len(chosen),
        notes=_notes(doubts),
    )


def _text(data: bytes, encoding: str) -> str:
    if len(data) > limits.IMPORT_BYTES:
        raise TooLarge(f"A file is at most {limits.IMPORT_BYTES // 2**20} MiB. Split it.")
    for mark, problem in _NOT_TEXT.items():
        if data.startswith(mark):
            raise Invalid(f"The file {problem}.")
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), encoding)
    try:
        text = data.decode(encoding or "UTF-8")
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise Invalid(
            f"Line {line} is not {encoding or 'UTF-8'}. Save the file as UTF-8, or give its "
            "encoding: a spreadsheet's plain CSV is often windows-1252.",
            code="which_encoding",
        ) from None
    except (LookupError, ValueError):
        raise Invalid(f"The encoding is one of {', '.join(ENCODINGS)}.") from None
    # Files that were joined each bring a byte order mark, and Windows' `copy` adds a Ctrl-Z.
    text = text.removesuffix("\x1a")
    text = re.sub(r"\r\n?", "\n", text).replace("\n\ufeff", "\n").removeprefix("\ufeff")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise Invalid(f"Line {line} holds a NUL character. Save the file as UTF-8.")
    return text


def _rows(text: str, name: str) -> tuple[list[Row], list[Doubt]]:
    if not text.strip():
        raise Invalid("The file is empty.")
    opens_as_json = re.match(r'\s*(\{\s*["}]|\[\s*[\]\[{"])', text)
    is_json = opens_as_json or name.lower().endswith((".json", ".jsonl", ".ndjson"))
    rows: list[Row] = []
    doubts: list[Doubt] = []
    for each in json_rows.rows(text) if is_json else csv_rows.rows(text):
        if isinstance(each, Doubt):
            doubts.append(each)
        else:
            rows.append(each)
        if len(rows) > limits.IMPORT_MEMORIES:
            raise TooLarge(f"A file holds at most {limits.IMPORT_MEMORIES:,} memories. Split it.")
    if not rows:
        raise Invalid("The file holds no memories.")
    if all(row.text in (None, "") for row in rows):
        raise Invalid(f"Line {rows[0].line} has no text. It belongs under {TEXT_NAMES}.")
    return rows, doubts


def _is_retired(row: Row) -> bool:
    """Whether the system that exported the row had taken it out of use."""
    return (
        any(_RETIRED.fullmatch(squeezed(str(each))) for each in row.values(Field.STATE))
        or any(not is_blank(each) and not _is_false(each) for each in row.values(Field.RETIRED))
        or any(map(_is_false, row.values(Field.IN_USE)))
    )


def _is_false(value: object) -> bool:
    return bool(_FALSE.fullmatch(str(value).casefold()))


def _doubts_about(rows: Iterable[Row]) -> Iterator[Doubt]:
    for row in rows:
        states = (each for each in row.values(Field.STATE) if not is_blank(each))
        if row.text in (None, ""):
            yield Doubt(row.line, "no text, so left out", row.entry)
        elif not all(_IN_USE.fullmatch(squeezed(str(each))) for each in states):
            what = "a state that is not known, and is taken to mean in use"
            yield Doubt(row.line, what, row.entry)


def _notes(doubts: Iterable[Doubt]) -> list[str]:
    """Return a sentence for each kind of doubt, with its first lines."""
    lines: dict[str, list[str]] = {}
    for line, what, entry in doubts:
        lines.setdefault(what, []).append(f"{line} (entry {entry})" if entry else str(line))
    notes = []
    for what, numbers in lines.items():
        named, more = ", ".join(numbers[:_LINES_NAMED]), len(numbers[_LINES_NAMED:])
        rest = f" and {more:,} more" if more else ""
        notes.append(f"Line{'s' * (len(numbers) > 1)} {named}{rest}: {what}.")
    return notes


def _memory(row: Row, order: str) -> Memory:
    if not isinstance(text := row.text, str):
        raise Invalid(f"Line {row.line}: the memory's text is not a string.")
    if len(text) > limits.PASSAGE_CHARS:
        raise TooLarge(
            f"Line {row.line}: the text has {len(text):,} characters, and a memory at most "
            f"{limits.PASSAGE_CHARS:,}. Split it."
        )
    if UNSTORABLE.search(text):
        raise Invalid(f"Line {row.line}: the text holds NUL or half of a surrogate pair.")
    observed, expires = (_instant(row, field, order) for field in (Field.OBSERVED, Field.EXPIRES))
    if expires and ":" not in str(row.first(Field.EXPIRES)) and expires.time() == time.min:
        expires += timedelta(days=expires.year < 9999)  # valid through that day, as in mem0
    observed_at, valid_until = (each.isoformat() if each else "" for each in (observed, expires))
    return Memory(text, observed_at, valid_until, owners.owner_of(row))


def _instant(row: Row, field: Field, order: str) -> datetime | None:
    spelled = (dates.spelled(value) for value in row.values(field))
    return next((dates.instant(row.line, d, order) for d in spelled if not is_blank(d)), None)
