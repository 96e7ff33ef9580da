"""Chart geometry. Lengths are percentages, so a chart fits any width without scaling its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]

OUTCOMES = {
    "approved": "Approved",
    "changed": "Edited",
    "rejected": "Rejected",
    "undecided": "No verdict",
    "blocked": "Blocked",
}


@dataclass(frozen=True)
class Segment:
    kind: str
    start: str
    length: str


def bars(rows: list[Row], kinds: Sequence[str]) -> list[Row]:
    """Add to each row a stacked `bar` of its counts for `kinds`. The longest fills the width."""
    most = max((sum(row[kind] for kind in kinds) for row in rows), default=0)
    return [{**row, "bar": _stacked(row, kinds, most)} for row in rows]


def columns(rows: list[Row], time_format: str) -> dict[str, Any]:
    top = _round_up(max(row["stopped"] for row in rows))
    step = 100 / len(rows)
    drawn = [
        {
            **row,
            "name": f"{row['at']:{time_format}}",
            "x": _percent(step * (index + 0.125)),
            "bar": _stacked(row, list(OUTCOMES), top, upward=True),
        }
        for index, row in enumerate(rows)
    ]
    ticks = [drawn[index]["name"] for index in (0, len(drawn) // 2, -1)]
    return {
        "rows": drawn,
        "width": _percent(step * 0.75),
        "scale": (top, top // 2, 0),
        "ticks": ticks,
    }


def _stacked(row: Row, kinds: Sequence[str], most: int, *, upward: bool = False) -> list[Segment]:
    segments, reached = [], 0.0
    for kind in kinds:
        if row[kind]:
            length = 100 * row[kind] / most
            start = 100 - reached - length if upward else reached
            segments.append(Segment(kind, _percent(start), _percent(length)))
            reached += length
    return segments


def _round_up(number: int) -> int:
    """Round up to an even leading digit, so that the middle of the scale is round too."""
    unit = 10 ** (len(str(number)) - 1)
    return int(next(unit * each for each in (2, 4, 6, 8, 10) if unit * each >= number))


def _percent(value: float) -> str:
    return f"{max(value, 0):.2f}%"
