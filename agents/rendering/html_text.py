"""Untrusted HTML as the words that its reader would see, with what they would miss marked.

No tag, class or style of the input reaches the output, which is flat text in our own few elements.
So a mail cannot fetch anything, draw over the page, or pass its words off as one of our marks.
"""

import re
from collections import Counter
from itertools import groupby

from agents.rendering import css, hidden
from agents.rendering.parser import CSS_IMAGE, images_in, unescape
from agents.rendering.targets import image_html, mismatch_html, target_html
from agents.rendering.visible import BLANK_LINES, mark_html, text_html

_CELL = ' <span class="cell"></span> '
_GAPS = ("", " ", _CELL, "\n", "\n\n")  # where two meet, the later one in this list is kept
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_GAP_AT = {
    **dict.fromkeys(("td", "th"), _CELL),
    **dict.fromkeys(("br", "div", "tr", "li", "dt", "dd", "caption", "center", "title"), "\n"),
    **dict.fromkeys(("section", "article", "header", "footer", "main", "address"), "\n"),
    **dict.fromkeys(("p", "hr", "table", "ul", "ol", "dl", "blockquote", "pre"), "\n\n"),
    **dict.fromkeys(_HEADINGS, "\n\n"),
}
_EMPHASIS = {
    **dict.fromkeys(("b", "strong", "th", *_HEADINGS), "strong"),
    **dict.fromkeys(("i", "em"), "em"),
    **dict.fromkeys(("s", "del", "strike"), "s"),
}
# Any other tag, such as a form, a field or a frame, is shown as it was typed.
_KNOWN = {
    *_GAP_AT,
    *_EMPHASIS,
    *("html", "head", "body", "meta", "thead", "tbody", "tfoot", "col", "colgroup", "a", "img"),
    *("span", "font", "u", "small", "big", "sub", "sup", "code", "mark", "ins", "wbr"),
}
# Any other attribute is marked as hidden text.
_USUAL = re.compile(
    r"(?:style|class|id|width|height|v?align|border|cell(?:padding|spacing)|(?:bg)?color|role|lang"
    r"|dir|face|size|(?:col|row)span|target|rel|hidden|charset|xmlns(?::.)?)=.*"
    r"|name=viewport|http-equiv=(?:content-type|x-ua-compatible)|content=(?:width=|text/html|ie=).*",
    re.IGNORECASE | re.DOTALL,
)
_SHOWN = {("a", "href"), ("img", "src"), ("img", "alt")}
_DECLARATION = re.compile(r"<(?:(?P<doctype>!doctype\s)|[!?/])[^>]*+>?", re.IGNORECASE)
# A style sheet that adds words to the page, or that a mail program may take to end sooner.
_MAY_BE_DRAWN = re.compile(r"""(?<![\w-])content\s*+:[^;}"':]*+["'][^"']|</""", re.IGNORECASE)
# Styles that can name a URL in a way that `CSS_IMAGE` does not find, such as with an escape.
_MAY_FETCH = re.compile(r"@import|image-set\(|\\", re.IGNORECASE)
_SPACE = re.compile(r"[ \t\r\n\f]+")


def render_html(page: str) -> tuple[str, list[str]]:
    """Return HTML for an element with `white-space: pre-wrap`, and the markup that is not drawn."""
    writer = _Writer()
    for piece, look in hidden.pieces(page):
        writer.take(piece, look)
    return writer.finish(), list(writer.markup)


class _Writer:
    def __init__(self) -> None:
        self.markup: dict[str, None] = {}  # style sheets and tags with attributes, each once
        self._parts: list[tuple[str, str]] = []  # why it is hidden, if it is, and the HTML
        self._gap = ""
        self._breaks = 0  # line breaks in the gap
        self._open: Counter[str] = Counter()
        self._link: tuple[str, str] | None = None  # its target, and why it is hidden
        self._words: list[str] = []  # that can be seen, since the last link began

    def take(self, piece: re.Match[str], look: css.Look) -> None:
        if piece["comment"]:
            self._write(text_html(piece[0]), "comment")
        elif piece["raw"]:
            self.markup[piece[0]] = None
            odd = _MAY_BE_DRAWN.search(piece["content"]) or _MAY_FETCH.search(piece["content"])
            if odd and piece["raw"].lower() == "style":
                self._write(text_html(piece[0]), "markup")
            else:
                for start, end, why in hidden.raw_spans(piece):
                    self._write(text_html(piece.string[start:end]), why)
            self._images(CSS_IMAGE.findall(piece["content"]), "", "")
        elif piece["tag"]:
            self._tag(piece, look)
        elif declaration := _DECLARATION.match(piece[0]):
            if declaration["doctype"]:
                self.markup[declaration[0]] = None
            else:
                self._write(text_html(declaration[0]), "comment")
            self._text(piece[0][declaration.end() :], look)
        else:
            self._text(piece[0], look)

    def finish(self) -> str:
        self._end_link()
        runs = groupby(self._parts, key=lambda part: part[0])
        return "".join(_passage(why, "".join(html for _, html in run)) for why, run in runs)

    def _tag(self, piece: re.Match[str], look: css.Look) -> None:
        (tag, attributes), closing = hidden.element(piece), bool(piece["closing"])
        if tag == "a":
            self._end_link()
        self._widen_gap(_GAP_AT.get(tag, ""))
        self._breaks += tag == "br"
        name = _EMPHASIS.get(tag, tag)
        self._open[name] = max(0, self._open[name] + (-1 if closing else 1))
        if piece["attributes"].strip(" /"):
            self.markup[piece[0]] = None
        # A mail program may end the tag at that ">", and draw the rest.
        if tag not in _KNOWN or (closing and attributes) or ">" in piece["attributes"]:
            self._write(text_html(piece[0]), "markup")
        else:
            for key, value in attributes.items():
                usual = _USUAL.fullmatch(f"{key}={value}") and not _MAY_FETCH.search(value)
                if not (usual or (tag, key) in _SHOWN):
                    self._write(text_html(f"{key}={value} "), "attribute")
        if closing:
            return
        urls, alt = images_in(tag, piece[0])
        self._images(urls or [""] * (tag == "img"), alt, look.gone)
        if tag == "li":
            self._write("• ", look.gone)
        if tag == "a" and "href" in attributes:
            self._link, self._words = (attributes["href"].strip(), look.gone), []

    def _text(self, written: str, look: css.Look) -> None:
        text = unescape(written) if self._open["pre"] else _SPACE.sub(" ", unescape(written))
        why = look.why_hidden or "title" * bool(self._open["title"])
        self._words.append("" if why else text)
        self._widen_gap(" " * text[:1].isspace())
        if words := text.strip(" ") if text.strip(" \xa0") else "":
            html: str = text_html(words)
            for name in ("strong", "em", "s"):
                html = f"<{name}>{html}</{name}>" if self._open[name] else html
            self._write(f"<u>{html}</u>" if self._link else html, why)
            self._widen_gap(" " * text.endswith(" "))

    def _images(self, urls: list[str], alt: str, why: str) -> None:
        self._words.append(f" {alt} " if alt else "")
        for index, url in enumerate(urls):
            self._write(image_html(url, "" if index else alt), why)

    def _end_link(self) -> None:
        if self._link:
            (url, why), self._link = self._link, None
            gap, self._gap = self._gap, " "
            self._write(target_html(url) + mismatch_html("".join(self._words), url), why)
            self._gap = gap

    def _widen_gap(self, gap: str) -> None:
        self._gap = max(self._gap, gap, key=_GAPS.index)

    def _write(self, html: str, why: str) -> None:
        if self._breaks > BLANK_LINES:
            html = f"{mark_html(f'{self._breaks - 1} blank lines')}\n{html}"
        if self._parts and self._gap:
            self._parts.append((why if self._parts[-1][0] == why else "", self._gap))
        self._parts.append((why, html))
        self._gap, self._breaks = "", 0


def _passage(why: str, html: str) -> str:
    return f'<mark class="passage" data-why="hidden: {why}">{html}</mark>' if why else html
