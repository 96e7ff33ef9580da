"""From a file's bytes to checked memories, or to an error that names the cause and the line."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import islice
from typing import NamedTuple

from agents import limits
from agents.errors import Invalid, TooLarge
from agents.text import UNSTORABLE
from memory.importing import csv_rows, dates, json_rows
from memory.importing.rows import EXPIRES, OBSERVED, STATE, TEXT, TEXT_NAMES, USER, Row
from memory.rules.attributes import plain

_INACTIVE = ("deleted", "archived", "paused")  # OpenMemory exports these too
_NOT_TEXT = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16. Save it as UTF-8",
    (b"PK\x03\x04",): "is a zip archive or a workbook. Import the memories.json in it, or save "
    "the sheet as CSV UTF-8",
    (b"\x1f\x8b",): "is compressed. Unpack it first",
}


class Memory(NamedTuple):
    """One memory as read from a file. The times are ISO 8601, or empty."""

    text: str
    observed_at: str
    valid_until: str
    user: str = ""  # its user's name in the file, which is replaced by an id when queued


@dataclass(frozen=True)
class Contents:
    memories: list[Memory]
    inactive: int
    of_others: int


def read(
    data: bytes, *, name: str, user: str = "", only_user: str = "", date_order: str = ""
) -> Contents:
    """Parse a file. `user` gets the memories; `only_user` is their name in the file."""
    if date_order and date_order not in dates.ORDERS:
        raise Invalid("The date order is dmy or mdy.")
    rows = list(islice(_rows(_text(data), name), limits.IMPORT_MEMORIES + 1))
    if len(rows) > limits.IMPORT_MEMORIES:
        raise TooLarge(f"A file holds at most {limits.IMPORT_MEMORIES:,} memories. Split it.")
    if not rows:
        raise Invalid("The file holds no memories.")
    chosen = _of_one_user(rows, user, only_user)
    active = [row for row in chosen if str(row.first(STATE)).casefold() not in _INACTIVE]
    order = date_order or dates.order_in(
        (row.line, dates.spelled(value))
        for row in rows
        for name, value in row.fields.items()
        if name in OBSERVED or name in EXPIRES
    )
    memories = [_memory(row, order) for row in active]
    return Contents(memories, len(chosen) - len(active), len(rows) - len(chosen))


def _text(data: bytes) -> str:
    if len(data) > limits.IMPORT_BYTES:
        raise TooLarge(f"A file is at most {limits.IMPORT_BYTES // 2**20} MiB. Split it.")
    for marks, problem in _NOT_TEXT.items():
        if data.startswith(marks):
            raise Invalid(f"The file {problem}.")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise Invalid(f"Line {line} holds a NUL character. Save the file as UTF-8.")
    return text


def _rows(text: str, name: str) -> Iterator[Row]:
    if not text.strip():
        raise Invalid("The file is empty.")
    opens_as_json = re.match(r'\s*(\{\s*["}]|\[\s*[\]\[{"])', text)
    is_json = opens_as_json or name.lower().endswith((".json", ".jsonl", ".ndjson"))
    return json_rows.rows(text) if is_json else csv_rows.rows(text)


def _of_one_user(rows: list[Row], user: str, only_user: str) -> list[Row]:
    """Keep only one user's rows, so that a whole store's export does not land in one namespace."""
    owners = [_composed(row.first(USER)) for row in rows]
    named = [owner for owner in dict.fromkeys(owners) if owner]
    if not only_user and (not user or len(named) < 2):
        return rows
    if (wanted := _composed(only_user or user)) not in named:
        lines = (f"{each!r:.60} (line {rows[owners.index(each)].line})" for each in named[:3])
        others = f"{', '.join(lines) or 'no user'}{' and more' * (len(named) > 3)}"
        raise Invalid(
            f"The file has no memory of the user {wanted!r:.60}. It names {others}. "
            "Say which one user of the file to import.",
            code="which_user",
        )
    alike = [each for each in named if plain(each).strip(".") == plain(wanted).strip(".")]
    if not only_user and (other := next((each for each in alike if each != wanted), None)):
        raise Invalid(
            f"Line {rows[owners.index(other)].line} names the user {other!r:.60}, who may or may "
            f"not be {wanted!r:.60}. Spell them alike, or say which user of the file to import.",
            code="which_user",
        )
    return [row for row, owner in zip(rows, owners, strict=True) if owner == wanted]


def _composed(name: object) -> str:
    return "" if name is None else unicodedata.normalize("NFC", str(name))


def _memory(row: Row, order: str) -> Memory:
    text = row.first(TEXT)
    if text is None:
        raise Invalid(f"Line {row.line} has no text. It belongs under {TEXT_NAMES}.")
    if not isinstance(text, str):
        raise Invalid(f"Line {row.line}: the memory's text is not a string.")
    if len(text) > limits.PASSAGE_CHARS:
        raise TooLarge(
            f"Line {row.line}: the text has {len(text):,} characters, and a memory at most "
            f"{limits.PASSAGE_CHARS:,}. Split it."
        )
    if UNSTORABLE.search(text):
        raise Invalid(f"Line {row.line}: the text holds NUL or half of a surrogate pair.")
    observed, expires = (_instant(row, names, order) for names in (OBSERVED, EXPIRES))
    if expires and ":" not in str(row.first(EXPIRES)) and expires.time() == time.min:
        expires += timedelta(days=expires.year < 9999)  # valid through that day, as in mem0
    user = _composed(row.first(USER))
    if len(user) > limits.USER_CHARS or UNSTORABLE.search(user):
        raise Invalid(
            f"Line {row.line}: a user's name is text of up to {limits.USER_CHARS} characters."
        )
    observed_at, valid_until = (each.isoformat() if each else "" for each in (observed, expires))
    return Memory(text, observed_at, valid_until, user)


def _instant(row: Row, names: tuple[str, ...], order: str) -> datetime | None:
    value = row.first(names)
    date = "" if value is None else dates.spelled(value)
    if date.casefold() in ("", "-", "n/a", "na", "nan", "nat", "none", "null"):
        return _instant(row, names[1:], order) if date else None
    return dates.instant(row.line, date, order)
