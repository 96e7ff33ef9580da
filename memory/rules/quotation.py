"""Finding the parts of a user's message that quote someone else. Doubtful parts count as quoted."""

import re
from collections.abc import Iterable, Iterator

from memory.rules.passages import Span

_CLOSERS = {
    "\u201e": '\u201c\u201d"',
    "\u00ab": "\u00bb",
    "\u00bb": "\u00ab",
    "\u2039": "\u203a",
    "\u300c": "\u300d",
    "\u300e": "\u300f",
    "\uff02": "\uff02",
    "`": "`",
}
# Each alternative that opens also runs to the end if it is never closed, so the scan is linear.
_QUOTATION = re.compile(
    r"""
      ^[ \t]{0,40}(?:-{2,40}[ ]?(?:forwarded|original|weitergeleitete|message|mensaje)
                   | begin[ ]forwarded | forwarded[ ]message | fwd?: | from:[ ]
                   | on[ ][^\n]{0,200}wrote:).*
    | ^[ \t]{0,40}(?P<fence>`{3,40}|~{3,40}).*?(?:^[ \t]{0,40}(?P=fence)|\Z)
    | ```.*?(?:```|\Z)
    | ^[ \t]{0,40}>[^\n]*+
    | <(?P<tag>blockquote|q|pre|code)\b.*?(?:</(?P=tag)>|\Z)
    | (?<!\w)['\u2018](?=\w)(?![0-9]0s\b)  # but not "the '90s"
      .*?(?:['\u2019](?!\w)|\Z)
    | (?!(?<=[0-9])"(?!\w))["\u201c]  # but not inches
      (?:(?<=\s)["\u201c](?=\w)[^"\u201d]*+.? | [^"\u201d])*+.?  # with any quotation inside it
    | """
    + "|".join(f"{opener}[^{closers}]*+.?" for opener, closers in _CLOSERS.items()),
    re.IGNORECASE | re.MULTILINE | re.DOTALL | re.VERBOSE,
)
# As in Markdown, a line is a block when it is indented by a tab or by four spaces.
_INDENTED = re.compile(r"^(?:[^\S\r\n]{0,3}\t|[^\S\r\n]{4})[^\r\n]*+", re.MULTILINE)


def quoted_spans(text: str, marked: Iterable[Span] = ()) -> list[Span]:
    """Return the spans of blocks, fences, quotation marks and forwarded mail, plus `marked`."""
    found = [*_QUOTATION.finditer(text), *_INDENTED.finditer(text)]
    return sorted([*marked, *(each.span() for each in found)])


def split(span: Span, quoted: Iterable[Span]) -> Iterator[tuple[Span, bool]]:
    """Cut `span` into parts, each with whether it is quotation. `quoted` is in order."""
    at, stop = span
    for start, end in quoted:
        if start < stop and end > at < stop:
            if start > at:
                yield (at, start), False
            yield (max(start, at), min(end, stop)), True
            at = min(end, stop)
    if at < stop:
        yield (at, stop), False
