"""Parsing an imported file's dates. Whether 03/04 is in March or April is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from dateutil import parser

from agents.errors import Invalid

ORDERS = {"dmy": "day first", "mdy": "month first"}

_NUMERIC = re.compile(r"(?<![\d:/.-])(\d\d?) ?[/. -] ?(\d\d?) ?[/. -] ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"^(\d{4}) ?[/.\u5e74] ?(\d\d?) ?[/.\u6708] ?(\d\d?)[.\u65e5]?")
# dateutil would read GMT+1 as POSIX does, an hour behind. JavaScript adds the zone's name.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$")
_SPREADSHEET_DAY_0 = datetime(1899, 12, 30, tzinfo=UTC)
_LONGEST = 80


def spelled(value: Any) -> str:
    """Return a date's tidied text, without the apostrophe that marks a spreadsheet cell as text."""
    return " ".join(str(value).split()).removeprefix("'")


def order_in(dates: Iterable[tuple[int, str]]) -> str:
    """Return the order, dmy or mdy, that a file's dates prove. Each is given with its line."""
    proofs: dict[str, str] = {}
    doubt = ""
    for line, date in dates:
        if found := _NUMERIC.search(date[:_LONGEST]):
            first, second = int(found[1]), int(found[2])
            where = f"{line}: {found[0]}"
            if min(first, second) <= 12 < max(first, second) <= 31:
                proofs.setdefault("dmy" if first > 12 else "mdy", where)
            elif first != second and max(first, second) <= 12:
                doubt = doubt or where
    if len(proofs) > 1:
        raise Invalid(
            f"Line {proofs['dmy']} has the day first, but line {proofs['mdy']} the month. "
            "Write all dates one way, such as 2025-03-14."
        )
    if doubt and not proofs:
        raise Invalid(
            f"Line {doubt} could have the day or the month first, and no date in the file "
            "settles it. Give the date order, dmy or mdy.",
            code="ambiguous_date",
        )
    return next(iter(proofs), "dmy")


def instant(line: int, date: str, order: str) -> datetime:
    """Parse a date and return it in UTC. A time that names no zone is taken as UTC."""
    with suppress(ValueError, ArithmeticError):
        if len(date) <= _LONGEST and (moment := _parse(line, date, order)).year >= 1900:
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    how = f" with the {ORDERS[order]}" if _NUMERIC.search(date[:_LONGEST]) else ""
    raise Invalid(
        f"Line {line}: {date!r:.80} is not a whole date{how}. "
        "Write it as 2025-03-14 or 2025-03-14T09:30:00Z."
    )


def _parse(line: int, date: str, order: str) -> datetime:
    if number := re.fullmatch(r"(\d{5}|\d{10}|\d{13})(?:[.,](\d+))?", date):
        amount = float(f"{number[1]}.{number[2] or 0}")
        if len(number[1]) == 5:
            return _SPREADSHEET_DAY_0 + timedelta(seconds=round(amount * 86400))
        return datetime.fromtimestamp(amount / 1000 ** (len(number[1]) == 13), UTC)
    if re.fullmatch(r"\d{6}|[\d.,]+E\+?\d+", date, re.IGNORECASE):
        raise ValueError  # 250314 has three readings, and 1.7E+12 has lost its digits

    def iso(found: re.Match[str]) -> str:
        day, month = found.group(1, 2) if order == "dmy" else found.group(2, 1)
        year = found[3] if len(found[3]) == 4 else parser.parserinfo().convertyear(int(found[3]))
        return f"{datetime(int(year), int(month), int(day), tzinfo=UTC):%Y-%m-%d}"

    def zone(name: str | None, offset: int | None) -> int:
        if name and offset is None:
            raise Invalid(
                f"Line {line}: the time zone {name} means different things in different places. "
                "Write an offset, such as -05:00."
            )
        return offset or 0

    date = _NUMERIC.sub(iso, _YEAR_FIRST.sub(r"\1-\2-\3", date), count=1)
    with suppress(ValueError):
        return datetime.fromisoformat(date)
    # dateutil fills in a missing part from a default. Two defaults reveal whether it did.
    fillings = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001 - `zone` gives the zone
    date = _NAMED_OFFSET.sub(r"\1", date)
    one, other = (parser.parse(date, default=each, tzinfos=zone) for each in fillings)
    if one != other or not isinstance(one, datetime):
        raise ValueError
    return one
