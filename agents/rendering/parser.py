"""markdown-it, changed wherever it would drop text or let a small input grow without bound."""

import html
import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph, table
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

DEPTH = 12  # quotes, lists and emphasis nested deeper are shown as typed

CSS_IMAGE = re.compile(r"""\burl\(\s*+["']?([^\s"'()]++)["']?\s*+\)""", re.IGNORECASE)
_TAG = re.compile(r"<([a-z]++)[^<>]*+>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([\w:-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]++)))?""")
_ENTITY = re.compile(r"(&)(?:(#x?)0*)?([0-9a-z]{1,32};?)", re.IGNORECASE)
_IMAGE_ATTRIBUTES = {"poster", "background"}
_IMAGE_SOURCES = {("img", "src"), ("input", "src"), ("image", "src"), ("image", "href")}


class Overgrown(Exception):
    """The formatted text would be many times the size of its source."""


class _Parser(MarkdownIt):
    """Keeps every link as written. `markdown._Writer` decides which can be followed."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def parse(markdown: str) -> list[Token]:
    return _PARSER.parse(markdown)


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a deeply nested block as a paragraph. At its own limit, markdown-it would drop it."""
    return state.level >= DEPTH and paragraph(state, start, end, silent)


def _whole_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a table. Cells beyond the header's width join the last column, so none is dropped."""
    first = len(state.tokens)
    if not table(state, start, end, silent):
        return False
    if len(state.tokens) > 4 * len(state.src) + 1000:  # short rows are padded to the header
        raise Overgrown
    cells: list[Token] = []
    for token in state.tokens[first:]:
        if token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and (lines := cells[-1].map):
            written = escapedSplit(getLine(state, lines[0]).strip(" \t").removeprefix("|"))
            if any(cell.strip() for cell in written[len(cells) :]):
                cells[-1].content = "|".join(written[len(cells) - 1 :]).strip()
            cells = []
    return True


def unescape(text: str) -> str:
    """Decode entities. Unlike `html.unescape`, it drops none and takes any number of digits."""
    return _ENTITY.sub(lambda each: html.unescape("".join(each.groups(""))) or each[0], text)


def images_in(tag: str, written: str) -> tuple[list[str], str]:
    """Return the URLs of the images that a start tag names, and its alternative text."""
    urls, alt = [], ""
    for attribute, *forms in _ATTRIBUTE.findall(written):
        name, value = attribute.lower().removeprefix("xlink:"), unescape("".join(forms))
        if name == "alt":
            alt = value
        elif name.endswith("srcset"):
            urls += [choice.split()[0] for choice in value.split(",") if choice.strip()]
        elif name in _IMAGE_ATTRIBUTES or (tag, name) in _IMAGE_SOURCES:
            urls.append(value)
        else:
            urls += CSS_IMAGE.findall(value)
    return urls, alt


def _html_image(state: StateInline, silent: bool) -> bool:
    """Parse an HTML tag that names images. It is shown as text, followed by placeholders."""
    tag = _TAG.match(state.src, state.pos, state.posMax)
    if not tag:
        return False
    urls, alt = images_in(tag[1].lower(), tag[0])
    if not urls:
        return False
    if not silent:
        token = state.push("html_image", "", 0)
        token.content, token.meta = tag[0], {"urls": urls, "alt": alt}
    state.pos = tag.end()
    return True


_PARSER = _Parser(
    "commonmark", {"html": False, "inline_definitions": True, "maxNesting": DEPTH + 3}
).enable(["table", "strikethrough"])
_PARSER.block.ruler.at("table", _whole_table, {"alt": ["paragraph", "reference"]})
_PARSER.block.ruler.before("table", "too_deep", _too_deep)
_PARSER.inline.ruler.after("autolink", "html_image", _html_image)
