"""Finding a passage in its source, and widening it so that it cannot be cut to mislead."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import Literal

import regex

Span = tuple[int, int]

_MOST_PLACES = 50  # the most occurrences of one passage that are considered
REACH = 600  # the most characters by which a passage is widened on each side
# Characters that a model retypes as others. Each maps to one character, so offsets stay valid.
_RETYPED = str.maketrans(
    dict.fromkeys('"`\u00ab\u00b4\u00bb\u02bc\u2018\u2019\u201a\u201c\u201d\u201e', "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\u0130": "i", "\u0131": "i", "\u03a3": "\u03c3", "\u03c2": "\u03c3"}
)
_TOKEN = regex.compile(r"[!-~]+|\S\p{M}*")
# Normalising sorts a run of marks in quadratic time. No language needs more than 30 in a row.
_MARK_RUN = regex.compile(r"[\p{M}\uff9e\uff9f]{30}")
_BOUNDARY = regex.compile(
    r"""
      (?<!\b(?:\p{Lu}|e\.g|i\.e|vs|cf|approx|incl|excl|max|min|No|Mr|Mrs|Ms|Dr|St|Inc|Ltd|Co))
      [.!?]["'\u201d\u2019)\]]{0,3}(?P<gap>(?=[\s<]|\Z))
    | [\u3002\uff01\uff1f\u061f\u0964][\u300d\u300f\u201d\uff09]{0,3}(?P<gap>)
    | (?<![:\r])(?P<gap>\r?\n[ \t]{0,80}\r?\n)
    | (?P<gap></?(?i:p|div|li|h[1-6]|tr|title|body|section|article|blockquote)\b[^<>]{0,300}>)
    """,
    regex.VERBOSE,
)
_QUALIFIER = re.compile(
    r"\s*(?:however|but|unless|except|only|provided|subject to"
    r"|(?:this|that|it) (?:is |applies |holds )?only|(?:this|that) (?:applies|depends|excludes))\b",
    re.IGNORECASE,
)
# Sentences that a summary must carry along. A miss costs little: a paraphrase supports no action.
_UNIT = re.compile(r"(?<=\d)\s?([A-Za-z]{1,2})\b")
_LIMITING = re.compile(
    r"""\b(?:if|unless|until|till|only|except\w*|exclud\w+|provided|providing|subject\ to|pending
    |condition\w*|contingent|depend\w*|assuming|as\ long\ as|so\ long\ as|once|when\w*|while|before
    |after|within|up\ to|at\ (?:most|least)|limit\w*|cap(?:ped)?|max\w*|min(?:imum)?|requir\w+|must
    |expir\w+|valid|temporar\w+|provisional\w*|but|however|not|no|never|cannot|without|\w+n't
    |si|sauf|seulement|jusqu\w*|solo|s\u00f3lo|salvo|hasta|wenn|falls|sofern|nur|bis|au\u00dfer
    |se|apenas|soltanto|если|только|إذا|فقط)\b
    |如果|除非|仅|只有|前提|場合|のみ|限り|ただし|경우|ถ้า|หาก|เท่านั้น""",
    re.IGNORECASE | re.VERBOSE,
)


def fold(text: str) -> str:
    """Return a form for comparison that ignores white space and Unicode normal form."""
    return "".join(normalised("NFKD", text).split())


def wording(text: str) -> tuple[str, ...]:
    """Return a form that is equal only for texts which say the same, whatever their case.

    `fold` is too coarse to call one text a repeat of another: "1 1/2" is not "11/2", "10²" is not
    "102", and "5 mW" is not "5 MW".
    """
    text = normalised("NFC", text)
    return (*text.casefold().split(), *_UNIT.findall(text))


def normalised(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Normalise in linear time, by putting a space into any very long run of combining marks."""
    return text if text.isascii() else unicodedata.normalize(form, _MARK_RUN.sub(r"\g<0> ", text))


def find(passage: str, text: str) -> list[Span]:
    """Return the spans where `text` holds `passage`, ignoring what `fold` ignores."""
    if not (wanted := fold(passage)):
        return []
    if exact := _places(passage.strip(), text):
        return exact
    places = _places(wanted, fold(text))
    return _unfold(places, text)


def as_written(passage: str, text: str) -> str:
    """Return the words of `text` that `passage` quotes, or "" if there are none.

    A model may change case, quotation marks, apostrophes and dashes, and add a full stop.
    """
    if find(passage, text):
        return passage
    wanted, plain = (each.translate(_RETYPED).lower() for each in (passage, text))
    places = find(wanted, plain) or find(wanted.rstrip().removesuffix("."), plain)
    return text[slice(*places[0])] if places else ""


def widen(span: Span, text: str) -> tuple[Span, bool]:
    """Widen `span` to whole sentences. Also return whether both ends were within `REACH`.

    A line end is no boundary, as wrapped text breaks anywhere. A sentence that begins by qualifying
    the one before ("However, ...") is kept with that one.
    """
    low, high = max(span[0] - REACH, 0), min(span[1] + REACH, len(text))
    gaps = [found.span("gap") for found in _BOUNDARY.finditer(text, low, high + 1)]
    starts = [end for _, end in gaps if end <= span[0]] or ([] if low else [0])
    ends = [start for start, _ in gaps if span[1] <= start <= high]
    ends += [high] if high == len(text) else []
    start = starts[-1] if starts else max(low, text.rfind("\n", low, span[0]) + 1)
    line_end = text.find("\n", span[1], high)
    fallback = ends[-1] if ends else high if line_end < 0 else line_end
    end = next((at for at in ends if not _QUALIFIER.match(text, at, at + 80)), fallback)
    part = text[start:end]
    start, end = start + len(part) - len(part.lstrip()), start + len(part.rstrip())
    return (start, end), bool(starts and ends)


def sentences(text: str) -> Iterator[str]:
    at = 0
    for start, end in [*(gap.span("gap") for gap in _BOUNDARY.finditer(text)), (len(text), 0)]:
        if sentence := text[at:start].strip():
            yield sentence
        at = end


def limiting(text: str) -> list[str]:
    """Return the sentences of `text` that state a condition, a limit or a denial."""
    return [each for each in sentences(text) if _LIMITING.search(each.replace("\u2019", "'"))]


def _places(wanted: str, text: str) -> list[Span]:
    return [found.span() for found in islice(re.finditer(re.escape(wanted), text), _MOST_PLACES)]


def _unfold(places: list[Span], text: str) -> list[Span]:
    """Convert spans of `fold(text)`, which must be in order, to spans of `text`."""
    if not places:
        return []
    offsets, tokens, length = [], [], 0
    for token in _TOKEN.finditer(text):
        if length >= places[-1][1]:
            break
        offsets.append(length)
        tokens.append(token)
        length += len(fold(token[0]))

    def character(at: int) -> Span:
        index = bisect_right(offsets, at) - 1
        token = tokens[index]
        inside = token.start() + at - offsets[index]
        return (inside, inside + 1) if token[0].isascii() else token.span()

    return [(character(start)[0], character(end - 1)[1]) for start, end in places]
