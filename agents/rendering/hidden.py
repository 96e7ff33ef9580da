"""The parts of a fetched page that a model reads and a person would not have seen.

This is evidence for a reviewer and never a reason to allow: a script or a linked style sheet can
hide text in ways that are not found here.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from agents.rendering import css
from agents.rendering.parser import unescape
from agents.rendering.visible import unseen_runs

# A comment or tag that is never closed runs to the end of the page, so no text is scanned twice.
# `html.parser` takes quadratic time on such pages in the older Pythons that are supported.
_ATTRIBUTES = r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+"""
_PIECE = re.compile(
    rf"""
      (?P<comment><!--(?:-?>|.*?(?:--!?>|\Z)))
    | <(?P<raw>script|style)(?=[\s/>]){_ATTRIBUTES}>?(?P<content>.*?)
      (?:</(?P=raw)(?=[\s/>])[^>]*+>?|\Z)
    | <(?P<closing>/?)(?P<tag>[a-z][^\s/>]{{0,63}}+)(?P<attributes>{_ATTRIBUTES})>?
    | .[^<]*+
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?""")
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_VOID = {
    *("area", "base", "br", "col", "embed", "hr", "img"),
    *("input", "link", "meta", "source", "track", "wbr"),
}
_ENDED_BY = {  # elements whose end tag may be left out, and the start tags that then end them
    "p": {"p", "div", "ul", "ol", "li", "table", "pre", "section", "h1", "h2", "h3", "h4"},
    "li": {"li"},
    "dt": {"dt", "dd"},
    "dd": {"dt", "dd"},
    "td": {"td", "th", "tr"},
    "th": {"td", "th", "tr"},
    "tr": {"tr"},
    "option": {"option"},
}


class Span(NamedTuple):
    start: int
    end: int
    why: str  # a fixed phrase, never text from the page


def hidden_spans(text: str) -> list[Span]:
    """Return the hidden spans in order. A run of invisible characters may lie inside another."""
    spans: list[Span] = []
    for span in _hidden_html(text):
        if spans and spans[-1].end == span.start and spans[-1].why == span.why:
            spans[-1] = spans[-1]._replace(end=span.end)
        else:
            spans.append(span)
    spans += [Span(start, end, "invisible characters") for start, end in unseen_runs(text)]
    return sorted(spans)


class _OpenElements:
    def __init__(self) -> None:
        self._stack = [("", css.Look())]
        self._names: Counter[str] = Counter()

    @property
    def look(self) -> css.Look:
        return self._stack[-1][1]

    def close_implied_by(self, tag: str) -> None:
        while tag in _ENDED_BY.get(self._stack[-1][0], ()):
            self.close(self._stack[-1][0])

    def open(self, tag: str, look: css.Look) -> None:
        if tag not in _VOID:
            self._stack.append((tag, look))
            self._names[tag] += 1

    def close(self, tag: str) -> None:
        while self._names[tag]:
            name, _ = self._stack.pop()
            self._names[name] -= 1
            if name == tag:
                return


def pieces(page: str) -> Iterator[tuple[re.Match[str], css.Look]]:
    """Split a page into comments, scripts, style sheets, tags and text, each with how it looks."""
    sheets = [
        each["content"] for each in _PIECE.finditer(page) if (each["raw"] or "").lower() == "style"
    ]
    tags = (element(piece) for piece in _PIECE.finditer(page) if piece["tag"])
    sheet, elements = css.Sheet(sheets, tags if sheets else ()), _OpenElements()
    for piece in _PIECE.finditer(page):
        yield piece, _follow(piece, elements, sheet) if piece["tag"] else elements.look


def _hidden_html(page: str) -> Iterator[Span]:
    for piece, look in pieces(page):
        if piece["comment"]:
            yield Span(*piece.span(), "comment")
        elif piece["raw"]:
            yield from raw_spans(piece)
        elif piece["tag"]:
            # A colour or font hides only text: a child element may set another.
            if look.gone or ("href" in piece["attributes"] and look.why_hidden):
                yield Span(*piece.span(), look.why_hidden)
        elif (why := look.why_hidden) and (look.gone or piece[0].strip()):
            yield Span(*piece.span(), why)


def raw_spans(piece: re.Match[str]) -> Iterator[Span]:
    """Yield a whole script, or the comments in a style sheet."""
    if piece["raw"].lower() == "script":
        yield Span(*piece.span(), "script")
        return
    for comment in _CSS_COMMENT.finditer(piece.string, *piece.span("content")):
        yield Span(*comment.span(), "comment")


def element(piece: re.Match[str]) -> css.Element:
    return piece["tag"].lower(), {
        name.lower(): unescape("".join(forms))
        for name, *forms in reversed(_ATTRIBUTE.findall(piece["attributes"]))  # the first counts
    }


def _follow(piece: re.Match[str], elements: _OpenElements, sheet: css.Sheet) -> css.Look:
    """Open or close the tag's element, and return how that element looks."""
    tag, attributes = element(piece)
    if piece["closing"]:
        look = elements.look
        elements.close(tag)
        return look
    elements.close_implied_by(tag)
    look = elements.look.styled(sheet.style(tag, attributes))
    if not look.gone and (why := _never_drawn(tag, attributes)):
        look = css.Look(gone=why)
    elements.open(tag, look)
    return look


def _never_drawn(tag: str, attributes: dict[str, str]) -> str:
    if "hidden" in attributes:
        return "hidden attribute"
    if tag == "input" and attributes.get("type", "").lower() == "hidden":
        return "hidden field"
    if tag == "meta" and "content" in attributes:
        return "metadata"
    return f"{tag} element" if tag in ("template", "noscript") else ""
