"""CSV, as people save it: any usual separator, a title, and perhaps several exports joined."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from agents.errors import Invalid
from memory.importing.rows import TEXT_NAMES, Doubt, Field, Row, heading_of, row_of, squeezed

HEADER_WITHIN = 30  # lines that are not empty

_ONE_COLUMN = "\x1f"  # a separator that never occurs, for a file with one column and bare commas
_SEPARATORS = (_ONE_COLUMN, ",", ";", "\t", "|")
_TEXT_NAME = re.compile(rf"\b(?:{'|'.join(Field.TEXT.value)})\b", re.IGNORECASE)
_NUMBER = re.compile(r"^\s*\d|\d{4}")
_READ_AS_HEADER = "read as the header of the rows below"
_MAY_BE_CUT = "the text may be cut at a separator. If so, put quotation marks round it"
_LONGEST_HEADER = 10_000
# Headings that an import ignores, but that nobody would keep as a memory.
_USUAL = {"id", "uuid", "key", "#", "index", "hash", "tags", "type", "category", "source", "title"}


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]
    spaced: bool  # a space follows each separator

    @property
    def text_column(self) -> int:
        headings = ((heading_of(cell), at) for at, cell in enumerate(self.cells))
        return min((h.rank, at) for h, at in headings if h and h.field is Field.TEXT)[1]


def rows(text: str) -> Iterator[Row | Doubt]:
    # A file that is joined to one with no last line break starts at its byte order mark.
    top = text.partition("\n")[0]
    lines = text.replace(f"\ufeff{top}\n", f"\n{top}\n").split("\n")
    header = _first_header(lines)
    while True:
        row_of(header.line, ((cell, "") for cell in header.cells))  # refuses a repeated heading
        column, width, is_empty = header.text_column, _width(header.cells), True
        if any(header.cells[:column]) and _known(header.cells) == 1:
            yield Doubt(header.line, _READ_AS_HEADER)
        for line, cells, written in _records(lines, header):
            if later := _later_header(header, line, written, cells[column : column + 1]):
                break
            if _width(cells) > len(header.cells) or len(cells) == 1 < width:
                raise Invalid(
                    f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header on "
                    f"line {header.line} has {width}. Put quotation marks round a text that holds "
                    f"{header.separator!r} or a line break, and remove any line that is no memory."
                )
            yield from _check_for_cut_text(header, column, line, cells, written)
            if "\n" in written:
                _refuse_merged_rows(header, line, cells)
                yield Doubt(line, "a quoted cell goes on over several lines")
            is_empty = False
            yield row_of(line, zip(header.cells, cells, strict=False))
        else:
            return
        if not is_empty and (width == 1) != (_width(later.cells) == 1):
            raise Invalid(
                f"Lines {header.line} and {later.line} both look like a header. Remove a title, "
                "or import each table as a file of its own."
            )
        if later.cells != header.cells:
            yield Doubt(later.line, _READ_AS_HEADER)
        header = later


def _first_header(lines: list[str]) -> _Header:
    filled = ((line, text) for line, text in enumerate(lines, 1) if text.strip(" \t,;|"))
    top = [each for _, each in zip(range(HEADER_WITHIN), filled, strict=False)]
    for at, (line, written) in enumerate(top):
        if not (header := _as_header(line, written)):
            continue
        for earlier, above in top[:at]:  # it may be a header with no text column, and this a row
            cells = [cell.strip('" ') for cell in above.split(header.separator)]
            if len(cells) == len(header.cells) and _known(cells) >= _known(header.cells):
                raise Invalid(f"The header on line {earlier} has no column named {TEXT_NAMES}.")
        return header
    raise Invalid(
        f"Line {top[0][0] if top else 1} is no header, and none follows it. A table needs a header "
        f"row with a column named {TEXT_NAMES}."
    )


def _as_header(line: int, written: str) -> _Header | None:
    """Read a line as a header, with the separator that gives the most known headings."""
    if len(written) > _LONGEST_HEADER or "\n" in written or not _TEXT_NAME.search(written):
        return None
    found = []
    for separator in _SEPARATORS:
        [cells] = csv.reader([written], delimiter=separator, skipinitialspace=True)
        fields = [heading.field for heading in map(heading_of, cells) if heading]
        if Field.TEXT in fields:
            header = _Header(line, separator, cells, f"{separator} " in written)
            found.append(((len(fields), len(cells)), header))
    return max(found, key=lambda each: each[0])[1] if found else None


def _later_header(header: _Header, line: int, written: str, text: list[str]) -> _Header | None:
    """Return a row as a header if it is one. A type called "fact" does not make it one.

    What decides is the cell that would be the row's text: in a header, that is a heading too.
    """
    if not (later := _as_header(line, written)):
        return None
    if later.separator != header.separator:  # the row is one cell, perhaps "Memory, or so"
        return later if _known(later.cells) > 1 or not later.spaced else None
    if any(map(_NUMBER.search, later.cells)) or _width(later.cells) == 1 < _width(header.cells):
        return None  # a memory whose text is "Note"
    repeated = {*map(squeezed, text)} & {*map(squeezed, header.cells)} - {""}
    return later if repeated or _known(text) else None


def _known(cells: list[str]) -> int:
    """Count the cells that are well-known headings. "Retired." is more likely a memory."""
    fields = [heading.field for heading in map(heading_of, cells) if heading]
    usual = [cell for cell in cells if squeezed(cell) in _USUAL]
    return len(usual) + sum(field not in (Field.RETIRED, Field.IN_USE) for field in fields)


def _check_for_cut_text(
    header: _Header, column: int, line: int, cells: list[str], written: str
) -> Iterator[Doubt]:
    """Refuse a row whose unquoted text goes on in the next cell, as "nuts, eggs" does.

    Where the signs are weaker, as in "45,000" or "nuts,eggs and milk", only name the line.
    """
    if column >= len(cells) or not cells[column] or header.separator == "\t":
        return
    text, separator = cells[column], header.separator
    if column + 1 >= _width(cells):
        return
    following, rest = heading_of(header.cells[column + 1]), cells[column + 1]
    if rest and not header.spaced and f"{separator} {text}{separator}{rest}" in written:
        yield Doubt(line, "a separator in an earlier cell may have moved the text")
    if following and following.field in (Field.OBSERVED, Field.EXPIRES):  # these are checked
        return
    tight = " ".join(written.split()).replace(f" {separator}", separator)
    start, seam = text + separator, f"{text[-1]}{separator}{rest}"
    spaced, unspaced = (" ".join(f"{start}{gap}{rest}".split()) in tight for gap in (" ", ""))
    if not rest or not (spaced or unspaced):  # one of the two is quoted
        return
    if (spaced and not header.spaced) or (unspaced and re.match(r"\d,\d+ \w", seam)):
        raise Invalid(
            f"Line {line}: the text may end at {start[-30:]!r}, or go on. Put quotation marks "
            "round the whole text."
        )
    in_number = unspaced and re.match(r"\d,(?:\d{3}\b|\d+[^\W\d]|\d+\.$)", seam)
    is_short = len(cells) < _width(header.cells)
    in_prose = text[-1].isalnum() and rest[0].islower() and (is_short or len(rest.split()) > 2)
    if in_number or in_prose:
        yield Doubt(line, _MAY_BE_CUT)


def _refuse_merged_rows(header: _Header, line: int, cells: list[str]) -> None:
    """Refuse a quoted cell whose lines are themselves rows, as stray quotation marks make one."""
    bare = re.compile(re.escape(header.separator) + ("" if header.spaced else "(?! )"))
    needed = max(_width(header.cells) - 1, 1)
    for cell in cells:
        inner = [each for each in cell.split("\n")[:-1] if each]
        if len(inner) == 1:  # a text of two lines may well break after a comma
            inner = [inner[0].removesuffix(header.separator)]
        if inner and all(len(bare.findall(each)) >= needed for each in inner):
            last = line + sum(each.count("\n") for each in cells)
            raise Invalid(
                f"Line {line} opens a quotation mark that line {last} closes, so these rows would "
                "become one. Put quotation marks round each text, and double those within it."
            )


def _records(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str], str]]:
    """Yield each row below a header that is not empty: its line, its cells, and it as written."""
    below = (lines[at] + "\n" for at in range(header.line, len(lines)))
    reader = csv.reader(below, delimiter=header.separator, skipinitialspace=True, strict=True)
    start = header.line
    try:
        for cells in reader:
            end = header.line + reader.line_num
            written = "\n".join(lines[start:end])
            if written.strip(" \t,;|") and _width(cells := [cell.strip() for cell in cells]):
                yield start + 1, cells, written
            start = end
    except csv.Error as error:
        if _as_header(start + 1, lines[start]):  # quoted, and with another separator
            yield start + 1, lines[start : start + 1], lines[start]
        cause = (
            "a cell is too long, or its quotation mark is never closed"
            if "field limit" in str(error)
            else "a quotation mark is never closed, or one inside a quoted cell is not doubled"
        )
        raise Invalid(f"Line {start + 1}: {cause}.") from None


def _width(cells: list[str]) -> int:
    """Count the cells up to the last one that is not empty."""
    return next((len(cells) - at for at, cell in enumerate(reversed(cells)) if cell), 0)
