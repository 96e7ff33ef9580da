"""Reading a time that a person typed, or pasted from a page, a command's output or the API."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

EXPECTED = "Enter a valid date, such as 2026-03-02, 2026-03-02 09:15 or 2026-03-02 09:15:30 UTC."

_TIME = re.compile(
    r"""
    (?P<year>\d{4}) -? (?P<month>\d\d|(?<=-)\d(?=-)) -? (?P<day>\d\d|(?<=-)\d)
    (?: (?:T|\s+(?:at\s+)?) (?P<hour>\d\d?)
        (?: :?(?P<minute>\d\d) (?: :?(?P<second>\d\d) (?:[.,](?P<fraction>\d+))? )? )?
        (?: \s*(?P<offset>[+-]\d\d(?::?[0-5]\d)?) )?
    )?
    (?(offset)|\s*(?:Z|UTC|GMT)?)
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_UNITS = {
    "second": timedelta(seconds=1),
    "minute": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
}
_MICROSECOND = timedelta(microseconds=1)


class Period(NamedTuple):
    """The first and last instant of the smallest unit that was typed, both in UTC."""

    first: datetime
    last: datetime


def start(text: str) -> datetime:
    """Return the first instant of the day, minute or second that was typed."""
    return parse(text).first


def end(text: str) -> datetime:
    """Return the last instant, so that a time window includes all of the unit that was typed."""
    return parse(text).last


def end_so_far(text: str) -> datetime:
    """Like `end`, for a window that must be over: today, or the present minute, ends now."""
    period, now = parse(text), timezone.now()
    return now if period.first <= now < period.last else period.last


def parse(text: str) -> Period:
    """Read a year-first date or time, in UTC unless it has an offset, or raise ValueError."""
    if not (parts := _TIME.fullmatch(" ".join(text.split()))):
        raise ValueError(EXPECTED)
    if not 1900 <= int(parts["year"]) < 9000:  # the databases differ on years outside these
        raise ValueError("The year must be from 1900 to 8999.")
    spelled = "{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}.{fraction}".format(
        **parts.groupdict("0")
    )
    try:
        first = datetime.fromisoformat(spelled + (parts["offset"] or "Z")).astimezone(UTC)
    except ValueError:
        raise ValueError(EXPECTED) from None
    if digits := len(parts["fraction"] or ""):
        unit = _MICROSECOND * 10 ** max(6 - digits, 0)
    else:
        unit = next(length for name, length in _UNITS.items() if parts[name])
    return Period(first, first + unit - _MICROSECOND)
