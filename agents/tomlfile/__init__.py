"""Reading a TOML file that a person wrote, so that each mistake in it names its line."""

import codecs
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from agents.errors import Invalid, TooLarge
from agents.limits import JSON_DEPTH, LABEL_FILE_BYTES
from agents.tomlfile.lines import Lines, Path

# tomllib's time and memory grow with the square of the number of parts in a dotted key.
_ENDLESS_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}"""
)


class NotToml(Invalid):
    code = "invalid_toml"


class Mistake(Invalid):
    """Something is wrong at one place in a file, such as `("cases", 0, "tool")`."""

    def __init__(self, path: Path, detail: str, *, code: str = "", **extra: object) -> None:
        super().__init__(detail, code=code, **extra)
        self.path = path


@contextmanager
def reading(data: bytes, what: str) -> Iterator[dict[str, Any]]:
    """Give the block a file's content. A `Mistake` that the block raises gains its line."""
    text = text_of(data, what)
    document = _parsed(text, what)
    with locating(Lines(text)):
        yield document


@contextmanager
def locating(lines: Lines) -> Iterator[None]:
    """Add its line to a `Mistake` that the block raises."""
    try:
        yield
    except Mistake as mistake:
        detail, line = lines.cite(mistake.detail, mistake.path), lines.find(mistake.path)
        raise Invalid(detail, code=mistake.code, line=line, **mistake.extra) from None


def text_of(data: bytes, what: str) -> str:
    """Decode a file. `what` is its kind, such as "case file"."""
    if len(data) > LABEL_FILE_BYTES:
        raise TooLarge(f"A {what} is at most {LABEL_FILE_BYTES // 2**20} MiB.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise NotToml(f"The {what} is UTF-16. Save it as UTF-8.")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise NotToml(f"Line {line} of the {what} is not UTF-8. Save it as UTF-8.") from None


def lower_keys(table: dict[str, Any], path: Path = (), where: str = "A table") -> dict[str, Any]:
    """Lower-case a table's own keys. Nested keys, which name tools and arguments, keep theirs."""
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        if key.lower() in lowered:
            twice = f"{where} has {key.lower()!r:.80} twice, in different case."
            raise Mistake((*path, key), twice)
        lowered[key.lower()] = value
    return lowered


def _parsed(text: str, what: str) -> dict[str, Any]:
    too_deep = NotToml(f"The {what} is nested too deeply.")
    if _ENDLESS_KEY.search(text):
        raise too_deep
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise NotToml(f"The {what} is not valid TOML: {error}.{_advice(text, error)}") from None
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [document]
    for _ in range(2 * JSON_DEPTH):  # room for any JSON value, below the file's own tables
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise too_deep
    return document


def _advice(text: str, error: ValueError) -> str:
    """Return a sentence that explains a common syntax error, or ""."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", str(error))):
        return ""
    line, column = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1], int(place[2]) - 1
    before, character = line[:column].rstrip(), line[column:][:1]
    if not character.isprintable():
        return f" That is the invisible U+{ord(character):04X}."
    if character in ("", "#") and before.endswith(("{", ",")):
        return " A table in { } must stay on one line."
    if str(error).startswith("Invalid value"):
        return ' Text needs straight quotes, as in "low", and true and false are in lower case.'
    return ""
