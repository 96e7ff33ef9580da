"""CSV, as spreadsheets save it: any usual separator, and perhaps a title above the header."""

import csv
import io
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from agents.errors import Invalid
from memory.importing.rows import TEXT, TEXT_NAMES, Row, known_name, row_of

HEADER_WITHIN = 30  # rows that are not empty

_ONE_COLUMN = "\x1f"  # a separator that never occurs, for a file with one column and bare commas
_SEPARATORS = (_ONE_COLUMN, ",", ";", "\t", "|")


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def rows(text: str) -> Iterator[Row]:
    header = _header(text)
    row_of(header.line, ((cell, "") for cell in header.cells))  # refuses a repeated heading
    width = _width(header.cells)
    for line, cells in _cells(text, header.separator, after=header.line):
        if cells == header.cells:  # files joined end to end
            continue
        if _width(cells) > len(header.cells) or len(cells) == 1 < width:
            raise Invalid(
                f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header on "
                f"line {header.line} has {width}. Put quotation marks round a text that holds "
                f"{header.separator!r} or a line break, and remove any line that is no memory."
            )
        yield row_of(line, zip(header.cells, cells, strict=False))


def _header(text: str) -> _Header:
    """Find the row and separator most like a header. A title can also look like one: "Memory"."""
    found: list[tuple[tuple[int, int, int], _Header]] = []
    for separator in _SEPARATORS:
        top: list[tuple[int, list[str]]] = []
        try:
            top.extend(islice(_cells(text, separator, strict=False), HEADER_WITHIN))
        except Invalid:  # the pass that reads the rows reports it
            top.append((0, []))
        for (line, cells), (_, below) in pairwise([*top, (0, [])]):
            names = set(map(known_name, cells)) - {None}
            if names.intersection(TEXT):
                columns = _width(cells) if len(below) == len(cells) else 1
                found.append(((len(names), columns, -line), _Header(line, separator, cells)))
    if not found:
        line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
        raise Invalid(
            f"Line {line} is no header, and none follows it. A table needs a header row with a "
            f"column named {TEXT_NAMES}."
        )
    return max(found, key=lambda each: each[0])[1]


def _cells(
    text: str, separator: str, *, after: int = 0, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line that it starts on."""
    lines = islice(io.StringIO(text), after, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = after + 1
    try:
        for cells in reader:
            if _width(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = after + reader.line_num + 1
    except csv.Error as error:
        cause = (
            "a cell is too long, or its quotation mark is never closed"
            if "field limit" in str(error)
            else "a quotation mark is never closed, or one inside a quoted cell is not doubled"
        )
        raise Invalid(f"Line {line}: {cause}.") from None


def _width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not empty."""
    return next((len(cells) - at for at, cell in enumerate(reversed(cells)) if cell), 0)
