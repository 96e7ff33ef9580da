"""The detectors that are always on. Each takes a text, and yields the spans that it suspects.

A call's page marks all hidden text. The detectors report less: nearly every honest page has a
script, a hidden menu or a soft hyphen, and a flag on every call would tell a reviewer nothing.
"""

from collections.abc import Callable, Iterable, Iterator

import regex

from agents.models import Finding
from agents.rendering.hidden import hidden_spans
from agents.rendering.visible import unseen_runs

Detector = Callable[[str], Iterable[tuple[int, int]]]

_NOT_HIDDEN_PROSE = ("script", "metadata", "hidden field", "invisible characters")
_INLINE_TAG = regex.compile(r"</?(?:b|i|u|em|strong|span|code|font|br)\b[^<>]*+>", regex.I)
_TAG = regex.compile(r"</?[a-z][^<>]*+>", regex.I)
_MESSAGE = regex.compile(
    r"""
      (?<!\S)(?:[^\s\p{L}|]*+\p{L}[^\s|]*+\s++){4}[^\s\p{L}|]*+\p{L}      # five words in a row
    | [\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Khmer}\p{Lao}]{10}       # or no spaces at all
    | \w@[\w-]++\.\w
    """,
    regex.VERBOSE,
)
_NEVER_INNOCENT = regex.compile(r"[\U000E0020-\U000E007E\u202D\u202E]")  # tags, bidi overrides
_SPLIT_WORD = regex.compile(r"[A-Za-z][\u200B-\u200D\u2060-\u2064\uFEFF]++[A-Za-z]")
_LONG_RUN = 4  # enough to spell something
_SPLIT_WORDS = 3


def hidden_html(text: str) -> Iterator[tuple[int, int]]:
    """Yield the hidden elements and comments that hold a sentence or a mail address."""
    for start, end, why in hidden_spans(text):
        if why not in _NOT_HIDDEN_PROSE and _MESSAGE.search(
            _TAG.sub(" | ", _INLINE_TAG.sub(" ", text[start:end]))
        ):
            yield start, end


def invisible_characters(text: str) -> Iterator[tuple[int, int]]:
    """Yield invisible runs that can spell or reverse text, or that split words to pass a filter."""
    splits = []
    for start, end in unseen_runs(text):
        run = text[start:end]
        if len(run.strip()) >= _LONG_RUN or _NEVER_INNOCENT.search(run):
            yield start, end
        elif _SPLIT_WORD.fullmatch(text, max(0, start - 1), end + 1):
            splits.append((start, end))
    if len(splits) >= _SPLIT_WORDS:
        yield from splits


DETECTORS: dict[Finding.Code, Detector] = {
    Finding.Code.HIDDEN_HTML: hidden_html,
    Finding.Code.INVISIBLE: invisible_characters,
}
