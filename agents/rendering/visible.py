"""Plain text, with everything that a model reads and a person would miss made visible."""

from collections.abc import Callable, Iterator
from itertools import groupby

import regex
from django.utils.html import escape
from django.utils.safestring import SafeString

from agents.rendering import lookalikes

BLANK_LINES = 4  # runs this long are folded
SPACES = 40

# Ordinary writing needs a few invisible characters. They pass only where they change what is
# drawn, one at a time, so that they cannot spell anything.
_ORDINARY = r"""
    \p{Prepended_Concatenation_Mark}                        # Arabic number signs have a glyph
  | (?<=[0-9\#*])\uFE0F(?=\u20E3)                           # keycap
  | (?<=[\p{Extended_Pictographic}--\p{Emoji_Presentation}])\uFE0F
  | (?<=(?:\p{Emoji_Modifier_Base}|\p{Emoji_Modifier}
          |[♀♂❤🏳🏴🐕🐈🐻🐦😶😮😵🙂🍋🍄⛓👁💋🦯🦼🦽🐰])\uFE0F?)
    \u200D(?=\p{Extended_Pictographic})                     # joined emoji
  | (?<=\U0001F3F4)\U000E0067\U000E0062                     # England, Scotland, Wales
    (?:\U000E0065\U000E006E\U000E0067|\U000E0073\U000E0063\U000E0074|\U000E0077\U000E006C\U000E0073)
    \U000E007F
  | (?<=[\p{Arabic}&&\p{Joining_Type=D}])\u200C(?=\p{Arabic})  # Persian half-space
  | (?<=\p{ccc=Virama})[\u200C\u200D]                       # Indic half forms
"""
_UNSEEN = r"""
    [[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}]--[\t\n\r]]
  | \r(?!\n)
  | [\p{Noncharacter_Code_Point}\u2800\uFFFC]
  | [\u1680\u2000-\u2008\u200A\u205F]                       # rare spaces, each a possible digit
  | (?<=\p{M}{6})\p{M}                                      # a stack that paints over other lines
"""
_RUN = regex.compile(
    # The look-ahead is a fast way past ASCII.
    rf"(?=[^\x20-\x7e\n])(?:(?:{_ORDINARY})(*SKIP)(*FAIL)|(?:{_UNSEEN})++)",
    regex.VERBOSE | regex.V1,
)
_GAP = regex.compile(r"[\t\n\r\p{Zs}]{4,}+")
_WIDE = regex.compile(r"[\t\p{Zs}]{5,}+")
_TAGS = range(0xE0020, 0xE007F)  # an invisible copy of printable ASCII


def reveal(text: str) -> str:
    """Spell out invisible characters between ⟦ and ⟧. All else is left as it is."""
    return _RUN.sub(lambda run: marker(_describe(run[0])), text)


def text_html(text: str) -> SafeString:
    """Return the annotated text, escaped, for an element with `white-space: pre-wrap`."""
    return SafeString(_annotate(text, escape, mark_html))


def text_plain(text: str) -> str:
    """Return what `text_html` shows, for places that take no HTML."""
    return _annotate(text, str, marker)


def unseen_runs(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of characters that `reveal` spells out."""
    return (run.span() for run in _RUN.finditer(text))


def marker(note: str) -> str:
    return f"⟦{note}⟧"


def mark_html(note: str, kind: str = "unseen") -> str:
    return f'<mark class="{kind}">{escape(marker(note))}</mark>'


def _annotate(text: str, plain: Callable[[str], str], mark: Callable[[str], str]) -> str:
    parts, position = [], 0
    for start, end, note in sorted(_notes(text)):
        parts += [plain(text[position:start]), mark(note)]
        position = max(position, end)
    return "".join([*parts, plain(text[position:])])


def _notes(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield each span to replace, with its note. An empty span only adds the note."""
    for start, end in unseen_runs(text):
        yield start, end, _describe(text[start:end])
    for gap in _GAP.finditer(text):
        if (blank := gap[0].count("\n") - 1) >= BLANK_LINES:
            start, end = gap.start() + gap[0].index("\n") + 1, gap.start() + gap[0].rindex("\n")
            yield start, end, f"{blank} blank lines"
            yield from _wide_spaces(text, gap.start(), start)
            yield from _wide_spaces(text, end, gap.end())
        else:
            yield from _wide_spaces(text, *gap.span())
    for end, note in lookalikes.warnings(text):
        yield end, end, note


def _wide_spaces(text: str, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    for run in _WIDE.finditer(text, start, end):
        if len(run[0].expandtabs()) >= SPACES:
            yield *run.span(), f"{len(run[0])} {'tabs' if set(run[0]) == {chr(9)} else 'spaces'}"


def _describe(run: str) -> str:
    notes = []
    for tagged, group in groupby(map(ord, run), _TAGS.__contains__):
        if tagged:
            notes.append("hidden text: " + "".join(chr(code - 0xE0000) for code in group))
            continue
        for code, repeats in groupby(group):
            count = len(list(repeats))
            notes.append(f"U+{code:04X}" + (f" x{count}" if count > 1 else ""))
    return " ".join(notes)
