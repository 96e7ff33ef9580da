"""Untrusted markdown as HTML that fetches nothing and leaves nothing out."""

import re
from dataclasses import dataclass

import nh3
from django.utils.html import escape
from django.utils.safestring import SafeString
from markdown_it.token import Token

from agents import limits
from agents.errors import TooLarge
from agents.rendering import parser
from agents.rendering.neutral import fold_blank_lines, neutralise
from agents.rendering.targets import href, image_html, mismatch_html, target_html
from agents.rendering.visible import mark_html, text_html

TAGS = {
    *("p", "br", "hr", "blockquote", "pre", "code", "em", "strong", "s", "a", "span", "mark"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td"),
}
CLASSES = {
    "span": {"image-placeholder", "link-target", "link-title"},
    "p": {"link-definition", "code-info"},
    "mark": {"unseen", "misleading"},
}
_SANITISER = nh3.Cleaner(
    tags=TAGS,
    attributes={"*": set(), "a": {"href"}, "li": {"value"}, "th": {"align"}, "td": {"align"}},
    allowed_classes=CLASSES,
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
)
# Notes put into the source before it was parsed, which `text_html` has not marked.
_EARLY_NOTE = re.compile(r'(?<!"unseen">)⟦([0-9]+ blank lines|U\+0000)⟧')


@dataclass(frozen=True)
class Rendered:
    html: SafeString
    markdown: str  # for other renderers, and for plain-text mail
    images: list[str]  # each URL once, in order; `grant_image` takes the http and https ones


def render(markdown: str) -> Rendered:
    if len(markdown) > limits.RENDER_CHARS:
        raise TooLarge(
            f"The text has {len(markdown):,} characters. "
            f"At most {limits.RENDER_CHARS:,} can be rendered."
        )
    markdown = markdown.replace("\r\n", "\n").replace("\r", "\n")
    writer = _Writer(budget=4 * len(markdown) + 10_000)
    try:
        html = writer.write(parser.parse(fold_blank_lines(markdown).replace("\0", "⟦U+0000⟧")))
    except parser.Overgrown:
        notice = mark_html("shown as typed: too large once formatted")
        html = f"<p>{notice}</p><pre>{text_html(markdown)}</pre>"
    return Rendered(SafeString(_SANITISER.clean(html)), neutralise(markdown), list(writer.images))


class _Writer:
    def __init__(self, *, budget: int) -> None:
        self.images: dict[str, None] = {}
        self._budget = budget  # characters of link targets: one can be used thousands of times
        self._links: list[Token] = []
        self._words: list[str] = []  # since the last link began
        self._emphasis = 0

    def write(self, tokens: list[Token]) -> str:
        return "".join(map(self._token, tokens))

    def _token(self, token: Token) -> str:
        self._words.append(token.content)
        match token.type:
            case "inline":
                return self.write(token.children or [])
            case "text":
                urls = parser.CSS_IMAGE.findall(token.content)
                return _text(token.content) + "".join(self._image(url, "") for url in urls)
            case "softbreak" | "hardbreak":
                return "<br>\n"
            case "code_inline":
                return f"<code>{_text(token.content)}</code>"
            case "fence" | "code_block":
                info = token.info.strip() and f'<p class="code-info">{_text(token.info)}</p>'
                return f"{info}<pre><code>{_text(token.content)}</code></pre>\n"
            case "image":
                return self._image(_attr(token, "src"), token.content, _attr(token, "title"))
            case "html_image":
                images = (self._image(url, token.meta["alt"]) for url in token.meta["urls"])
                return _text(token.content) + "".join(images)
            case "link_open":
                self._links.append(token)
                self._words.clear()
                url = href(_attr(token, "href"))
                return f'<a href="{escape(url)}">' if url else ""
            case "link_close":
                return self._link_end(self._links.pop())
            case "definition":
                label, url, title = (token.meta[key] for key in ("label", "url", "title"))
                shown = f"[{_text(label)}]: {self._target(url, title)}"
                return f'<p class="link-definition">{shown}</p>\n'
            case "list_item_open" if token.info:  # renumbering would hide the numbers written
                return f'<li value="{int(token.info)}">'
            case "th_open" | "td_open" if token.attrs:  # the CSP allows no style attribute
                return f'<{token.tag} align="{_attr(token, "style").removeprefix("text-align:")}">'
            case _:
                return self._tag(token)

    def _tag(self, token: Token) -> str:
        if token.hidden:  # the paragraph of a tight list item
            return ""
        if not token.block:
            self._emphasis += token.nesting
            if self._emphasis + (token.nesting < 0) > parser.DEPTH:
                return escape(token.markup)
        if token.nesting < 0:
            return f"</{token.tag}>" + ("\n" if token.block else "")
        return f"<{token.tag}>"

    def _link_end(self, link: Token) -> str:
        url = _attr(link, "href")
        close = "</a>" if href(url) else ""
        if link.markup == "autolink" and href(url) == url:  # its text is its target
            return close
        target = self._target(url, _attr(link, "title"))
        return f"{close} {target}{mismatch_html(''.join(self._words), url)}"

    def _image(self, url: str, alt: str, title: str = "") -> str:
        self._spend(alt + url + title)
        if url:
            self.images[href(url) or url] = None
        return _with_notes(image_html(url, alt, title))

    def _target(self, url: str, title: str) -> str:
        self._spend(url + title)
        return _with_notes(target_html(url, title))

    def _spend(self, text: str) -> None:
        self._budget -= len(text)
        if self._budget < 0:
            raise parser.Overgrown


def _text(text: str) -> str:
    return _with_notes(text_html(text))


def _with_notes(html: str) -> str:
    return _EARLY_NOTE.sub(lambda note: mark_html(note[1]), html)


def _attr(token: Token, name: str) -> str:
    return str(token.attrs.get(name, ""))
