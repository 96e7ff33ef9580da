"""The ways in which a recipient may see a text: as HTML, as Markdown, or as it was typed."""

import re
from collections import Counter
from dataclasses import dataclass

import nh3
from django.utils.safestring import SafeString

from agents import limits
from agents.gate.sentences import joined
from agents.rendering import markdown
from agents.rendering.html_text import render_html
from agents.rendering.visible import mark_html, text_html

_HTML = re.compile(r"<!--|</[a-z]|<(?:br|hr)/?>|<[a-z]++[\s/](?:[^<>=]*+=|hidden)", re.IGNORECASE)
_MARKDOWN = re.compile(r"\]\(|\]:|\*\*|^(?:#{1,6} |```)", re.MULTILINE)
# With no `a` and no attribute that holds a URL, there is nothing to fetch or to follow.
_SANITISER = nh3.Cleaner(
    tags=markdown.TAGS - {"a"} | {"u"},
    attributes={"*": set(), "mark": {"data-why"}, "li": {"value"}},
    allowed_classes={
        "span": {*markdown.CLASSES["span"], "cell"},
        "p": markdown.CLASSES["p"],
        "mark": {*markdown.CLASSES["mark"], "passage"},
    },
    link_rel=None,
)
_MARKS = {  # by class
    "passage": "hidden passage",
    "misleading": "misleading link",
    "unseen": "marked spot",
    "image-placeholder": "image",
}
_CLASS = re.compile(r'<\w+ class="([\w-]+)"')
_TAG = re.compile(r"<[^>]*+>")
_ENTITY = re.compile(r"&#?\w+;")
_TOKEN = re.compile(r"<(?P<closing>/?)(?P<tag>\w+)[^>]*+>|(?:&#?\w+;|[^<\s]){1,200}|\s")
_LINE = 40  # characters, about as on a phone
_UNFOLDED = 12 * _LINE
_LEAST_FOLDED = 4 * _LINE


@dataclass(frozen=True)
class View:
    """One way to show a text, as sanitised HTML. The end of a long one is folded away."""

    format: str  # "HTML", "Markdown", or "" for the text as it was typed
    start: SafeString
    folded: SafeString
    marks: Counter[str]  # by noun, in the whole text
    markup: str = ""  # the styles and attributes, which are not drawn

    @property
    def folded_length(self) -> int:
        return _length(self.folded)

    @property
    def folded_marks(self) -> Counter[str]:
        return _marks(self.folded)


def views(text: str, *, formatted: bool) -> list[View]:
    """Return each view that a text has. The one as typed is last if `formatted`, or else first."""
    typed, found = text_html(text), []
    is_html, is_markdown = _HTML.search(text), _MARKDOWN.search(text)
    if len(text) > limits.RENDER_CHARS and (is_html or is_markdown):
        return [_view("", f"{mark_html('too long to format or to check')}\n{typed}")]
    if is_html:
        shown, markup = render_html(text)
        found.append(_view("HTML", _SANITISER.clean(shown), "\n".join(markup)))
    if is_markdown:
        place = len(found) if text.lstrip().startswith("<") else 0
        found.insert(place, _view("Markdown", _SANITISER.clean(markdown.render(text).html)))
    found.insert(len(found) if formatted else 0, _view("", typed))
    return found


def counted(marks: Counter[str]) -> str:
    """Return words such as "2 images and 1 misleading link"."""
    return joined(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in marks.items())


def _view(format: str, safe: str, markup: str = "") -> View:
    start, folded = _fold(safe)
    return View(format, SafeString(start), SafeString(folded), _marks(safe), markup)


def _marks(safe: str) -> Counter[str]:
    """Count the marks. A text cannot forge one, as its own angle brackets are escaped."""
    classes = Counter(_CLASS.findall(safe))
    return Counter({noun: classes[name] for name, noun in _MARKS.items() if classes[name]})


def _length(safe: str) -> int:
    return len(_ENTITY.sub("&", _TAG.sub("", safe)))


def _fold(safe: str) -> tuple[str, str]:
    """Split sanitised HTML between two words. Elements that are open there open again after it."""
    opened: list[re.Match[str]] = []
    used = 0
    for token in _TOKEN.finditer(safe):
        if token["closing"]:
            opened.pop()
        elif token["tag"] and token["tag"] not in ("br", "hr"):
            opened.append(token)
        elif used < _UNFOLDED or (used < 2 * _UNFOLDED and (opened or token[0] != "\n")):
            used += _LINE - used % _LINE if token[0] == "\n" else _length(token[0])
        else:
            rest = safe[token.start() :].lstrip("\n")
            if _length(rest) + _LINE * rest.count("\n") < _LEAST_FOLDED:
                break
            closed = "".join(f"</{each['tag']}>" for each in reversed(opened))
            return safe[: token.start()] + closed, "".join(each[0] for each in opened) + rest
    return safe, ""
