"""Finding secret values in a text, however a tool has escaped or encoded them."""

import html
import json
import re
import string
from array import array
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

DOT = "•"
_LAYERS = 3  # of escaping, such as a URL inside JSON inside JSON
_SHORT = 4  # a value with fewer characters counts only where it stands alone
_LONG = 12  # a word with this many is a secret by itself, like the token in "Bearer TOKEN"
_WORK = 10**9  # spellings times characters, or about a second. A larger search masks all the text
_ESCAPE = re.compile(
    r"""
      %[0-7][0-9a-f] | %[c-f][0-9a-f](?:%[89ab][0-9a-f]){1,3}        # a character in a URL
    | \\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2} | \\u[0-9a-f]{4}     # JSON
    | \\x[0-9a-f]{2} | \\(?-i:[bfnrt"'/\\])                          # JSON, or Python's repr
    | &\#?[a-z0-9]{2,8};                                             # HTML
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# Case does not matter, and a form writes a space as +. Every character keeps its offset.
_FOLD = str.maketrans(string.ascii_uppercase + "+", string.ascii_lowercase + " ")


class Secrets:
    """A set of secret values. Call it on a JSON value to mask them in its strings and numbers."""

    def __init__(self, values: Iterable[str]) -> None:
        spellings = {each for value in values for each in _spellings(value.strip()) if each}
        self._needles = {text for each in spellings for text, _ in _unescaped(each)}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(name): self(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        text = masked = str(value)
        if stretches := self.find(text):
            masked = overwritten(text, {start: DOT * len(each) for start, each in stretches})
        return value if masked == text else masked

    def find(self, text: str) -> list[tuple[int, str]]:
        """Return each stretch of `text` that spells a secret, with its offset. None overlap."""
        if not self._needles:
            return []
        if len(self._needles) * len(text) > _WORK:
            return [(0, text)]
        secret = bytearray(len(text))
        for layer, offsets in _unescaped(text):
            for needle in self._needles:
                for at in _occurrences(needle, layer):
                    start, end = offsets[at], offsets[at + len(needle)]
                    secret[start:end] = b"\1" * (end - start)
        return [(each.start(), text[slice(*each.span())]) for each in re.finditer(b"\1+", secret)]


def overwritten(text: str, pieces: dict[int, str]) -> str:
    """Return `text` with each piece written over it, from the piece's offset."""
    parts, at = [], 0
    for start, piece in sorted(pieces.items()):
        parts += [text[at:start], piece]
        at = start + len(piece)
    return "".join([*parts, text[at:]])


def _spellings(value: str) -> Iterator[str]:
    yield value
    yield from (word for word in value.split() if len(word) >= _LONG)
    if len(data := value.encode()) < 2 * _SHORT:
        return
    # Base64 takes three bytes at a time, so the spelling depends on what comes before the value.
    for skipped in range(3):
        whole_groups = data[skipped : len(data) - (len(data) - skipped) % 3]
        yield from (encode(whole_groups).decode() for encode in (b64encode, urlsafe_b64encode))
    yield b64encode(data).decode()


def _occurrences(needle: str, text: str) -> Iterator[int]:
    end = 0
    while (start := text.find(needle, end)) >= 0:
        end = start + len(needle)
        joined = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if len(needle) >= _SHORT or not joined:
            yield start


def _unescaped(text: str) -> Iterator[tuple[str, "array[int]"]]:
    """Yield the case-folded text, and then again with one more layer of escapes undone each time.

    Each comes with the offset, in the original text, of each of its characters and of its end.
    """
    offsets = array("I", range(len(text) + 1))
    yield text.translate(_FOLD), offsets
    for _ in range(_LAYERS):
        parts, moved, at = [], array("I"), 0
        for escape in _ESCAPE.finditer(text):
            if len(character := _character(escape[0])) == 1:
                parts += [text[at : escape.start()], character]
                moved += offsets[at : escape.start() + 1]
                at = escape.end()
        if not parts:
            return
        text, offsets = "".join([*parts, text[at:]]), moved + offsets[at:]
        yield text.translate(_FOLD), offsets


def _character(escape: str) -> str:
    if escape[0] != "\\":
        return unquote(escape) if escape[0] == "%" else html.unescape(escape)
    as_json = escape.lower().replace("\\x", "\\u00").replace("\\'", "'")
    return str(json.loads(f'"{as_json}"'))
