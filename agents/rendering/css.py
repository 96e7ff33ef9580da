"""Just enough CSS to tell whether an element's text can be seen."""

import colorsys
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import tinycss2
from tinycss2.color3 import RGBA, parse_color
from tinycss2.serializer import serialize_identifier

Node = Any  # a token, declaration or rule of tinycss2, which has no type hints
Colour = tuple[float, ...] | str  # red, green, blue and alpha; or the name of an unknown colour
Style = dict[str, str]
Element = tuple[str, dict[str, str]]  # a tag and its attributes

_EDGES = ("left", "top", "right", "bottom", "margin-left", "margin-top", "text-indent")
_SIZES = ("width", "height", "max-width", "max-height")
# Keeping only these, and only short values, bounds the work per element.
_PROPERTIES = {
    *("display", "visibility", "content-visibility", "opacity", "font-size", "color"),
    *("background-color", "overflow", "clip", "clip-path", "transform", *_EDGES, *_SIZES),
}
_SHORTHANDS = {
    "font": "font-size",
    "background": "background-color",
    "background-image": "background-color",
}
_VALUE_CHARS = 100
_ALWAYS = {("media", "screen"), ("media", "all")}

# tinycss2 raises on an integer of thousands of digits, and on a surrogate in a unit.
_EXCESS_DIGITS = re.compile(r"(?<![0-9])([0-9]{100})[0-9]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]|\\0{0,2}d[89a-f][0-9a-f]{2}", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![\w.])(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?)([a-z%]*)")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "rem": 16, "vw": 10, "vh": 10, "in": 96, "cm": 38, "mm": 4}
_COLOUR = re.compile(r"#[0-9a-f]{3,8}|(?:rgb|hsl)a?\([^()]*\)|[a-z]+")
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)")

# tinycss2 takes over a second for each megabyte, so these patterns first pick out the rules that
# select nothing on the page. `_RULE` matches all text, and gives a `block` only to a rule whose
# brackets are balanced, at most two deep, and free of braces. tinycss2 gets every other rule.
_ESCAPE = r"\\[0-9a-f]{1,6}(?:\r\n|\s)?|\\\r\n|\\."
# In an escape, comment, string or unquoted URL, a bracket or brace is only a character.
_OPAQUE = rf"""{_ESCAPE} | /\*.*?(?:\*/|\Z)
    | "(?:{_ESCAPE}|[^"\n\r\f])*+"? | '(?:{_ESCAPE}|[^'\n\r\f])*+'?
    | (?<![\w#@\0\x80-\U0010ffff-])url\((?![ \t\n\r\f]*+["'])(?:\\.|[^)])*+\)?"""
_FLAT = rf"""[^{{}}()\[\]"'\\/u]++ | {_OPAQUE} | [u/]"""
_BRACKETED = rf"{_FLAT} | \[(?:{_FLAT})*+\] | \((?:{_FLAT})*+\)"
_TEXT = rf"(?:{_BRACKETED} | \((?:{_BRACKETED})*+\))*+"
_RULE = re.compile(
    rf"(?P<selectors>{_TEXT})(?:(?P<block>\{{{_TEXT}\}})|.?)",
    re.VERBOSE | re.DOTALL | re.IGNORECASE | re.ASCII,
)
_ESCAPED_FUNCTION = re.compile(r"\\.[\w\s]{0,9}\(")  # may spell `url(`, which `_RULE` would miss
_NOT_ONLY_SELECTORS = re.compile(";|<!--|-->")
_NEEDS_NORMALISING = re.compile(r"[\\/\0\ud800-\udfff]|[0-9]{100}")


class Sheet:
    """Rules whose selector is `tag`, `.class`, `#id`, `tag.class` or `tag#id`."""

    def __init__(self, sheets: Iterable[str], elements: Iterable[Element]) -> None:
        """Keep the rules for `elements`, the only ones that `style` may be asked about."""
        self._rules: dict[str, dict[str, tuple[bool, int, int, str]]] = {}
        self._inline = cache(_inline_declarations)  # a mail repeats a few styles many times
        used = {selector for element in elements for selector in _selectors_of(*element)}
        rules = (rule for sheet in sheets for rule in _rules(_without_unused_rules(sheet, used)))
        for order, (selectors, block) in enumerate(rules):
            declared = _declarations(block)
            for selector in map(str.strip, selectors.split(",")):
                weight = 100 * ("#" in selector) + 10 * ("." in selector) + selector[:1].isalpha()
                known = self._rules.setdefault(selector, {})
                for name, (important, value) in declared.items():
                    entry = (important, weight, order, value)
                    known[name] = max(entry, known.get(name, entry))

    def style(self, tag: str, attributes: dict[str, str]) -> Style:
        """Return the value that wins the cascade, for each property that is set on an element."""
        entries = [
            (entry, name)
            for selector in _selectors_of(tag, attributes)
            for name, entry in self._rules.get(selector, {}).items()
        ]
        for name, (important, value) in self._inline(attributes.get("style", "")).items():
            entries.append(((important, 1000, 0, value), name))
        old_style = {"bgcolor": "background-color", "color": "color", "text": "color"}
        style = {
            name: attributes[old][:_VALUE_CHARS].lower()
            for old, name in old_style.items()
            if old in attributes
        }
        return style | {name: entry[-1] for entry, name in sorted(entries)}


@dataclass(frozen=True)
class Look:
    """What an element hands down to its content. The defaults are a browser's."""

    gone: str = ""  # why the element is hidden, if no descendant can undo that
    visible: bool = True
    opacity: float = 1
    font_pixels: float = 16
    colour: Colour = (0, 0, 0, 1)
    background: Colour = (255, 255, 255, 1)

    def styled(self, style: Style) -> "Look":
        if not style:
            return self
        background = _colour(style.get("background-color", ""))
        if isinstance(background, tuple) and background[3] < 0.5:
            background = None
        font = _pixels(style.get("font-size", ""), em=self.font_pixels, whole=self.font_pixels)
        opacity = _pixels(style.get("opacity", ""), whole=1)
        visibility = style.get("visibility")
        return replace(
            self,
            gone=self.gone or _why_removed(style),
            visible=visibility == "visible"
            or (self.visible and visibility not in ("hidden", "collapse")),
            opacity=self.opacity * (1 if opacity is None else min(opacity, 1)),
            font_pixels=self.font_pixels if font is None else font,
            colour=_colour(style.get("color", "")) or self.colour,
            background=background or self.background,
        )

    @property
    def why_hidden(self) -> str:
        if self.gone:
            return self.gone
        if not self.visible:
            return "visibility: hidden"
        if self.opacity * (self.colour[3] if isinstance(self.colour, tuple) else 1) <= 0.1:
            return "transparent"
        if self.font_pixels < 4:
            return "tiny font"
        return "same colour as the background" if _alike(self.colour, self.background) else ""


def _why_removed(style: Style) -> str:
    if style.get("display") == "none":
        return "display: none"
    if style.get("content-visibility") == "hidden":
        return "visibility: hidden"
    transform = style.get("transform", "")
    offsets = [_pixels(style[edge]) for edge in _EDGES if edge in style]
    if transform.startswith("translate"):
        offsets.append(_pixels(transform))
    if any(offset and not -900 < offset < 5000 for offset in offsets):
        return "off-screen"
    sizes = [_pixels(style[size]) for size in _SIZES if size in style]
    no_room = any(size is not None and size <= 1 for size in sizes)
    if (
        (no_room and style.get("overflow") in ("hidden", "clip"))
        or (transform.startswith("scale") and _pixels(transform) == 0)
        or any(_CLIPPED.match(style.get(name, "")) for name in ("clip", "clip-path"))
    ):
        return "clipped to nothing"
    return ""


def _tokens(css: str) -> list[Node]:
    css = _SURROGATE.sub("\ufffd", _EXCESS_DIGITS.sub(r"\1", css))
    return list(tinycss2.parse_component_value_list(css, skip_comments=True))


def _text(tokens: list[Node]) -> str:
    """Spell tokens in one way: in lower case, with no comment and no needless escape."""
    try:
        return str(tinycss2.serialize(tokens)).replace("/**/", " ").strip().lower()
    except RecursionError:  # hundreds of nested brackets
        return ""


def _selector(prefix: str, name: str) -> str:
    return f"{prefix}{name and serialize_identifier(name)}".strip().lower()


def _selectors_of(tag: str, attributes: dict[str, str]) -> set[str]:
    names = [_selector(".", name) for name in attributes.get("class", "").split()]
    names.append(_selector("#", attributes.get("id", "")))
    return {"*", tag, *names, *(tag + name for name in names)}


def _without_unused_rules(sheet: str, used: set[str]) -> str:
    """Remove the rules that have none of the `used` selectors.

    A rule goes only if it directly follows a block. Other text before it may be part of the rule.
    """
    if _ESCAPED_FUNCTION.search(sheet):
        return sheet
    kept, follows_block = [], False
    for rule in _RULE.finditer(sheet):
        if not (follows_block and rule["block"]) or _may_select(rule["selectors"], used):
            kept.append(rule[0])
        follows_block = bool(rule["block"])
    return "".join(kept)


def _may_select(selectors: str, used: set[str]) -> bool:
    if _NOT_ONLY_SELECTORS.search(selectors):
        return True
    if _NEEDS_NORMALISING.search(selectors):
        selectors = _text(_tokens(selectors))
    return not used.isdisjoint(map(str.strip, selectors.lower().split(",")))


def _rules(sheet: str) -> Iterator[tuple[str, list[Node]]]:
    """Yield each rule's selectors and content, except rules for print or for some screens only."""
    pending = tinycss2.parse_stylesheet(_tokens(sheet))[::-1]  # a stack: nesting has no limit
    while pending:
        if (rule := pending.pop()).type == "qualified-rule":
            yield _text(rule.prelude), (block := tinycss2.parse_blocks_contents(rule.content))
            pending += reversed(block)
        elif rule.type == "at-rule" and (rule.lower_at_keyword, _text(rule.prelude)) in _ALWAYS:
            pending += reversed(tinycss2.parse_blocks_contents(rule.content or []))


def _inline_declarations(style: str) -> dict[str, tuple[bool, str]]:
    return _declarations(tinycss2.parse_blocks_contents(_tokens(style)))


def _declarations(block: list[Node]) -> dict[str, tuple[bool, str]]:
    """Return the properties that can hide text, each with its importance and its value."""
    found: dict[str, tuple[bool, str]] = {}
    for node in (each for each in block if each.type == "declaration"):
        name, important, value = node.lower_name, node.important, _text(node.value)
        if name == "font":  # skip the weight: "700 12px/1 serif"
            sizes = (size[0] for size in _NUMBER.finditer(value) if size[2] or size[1] == "0")
            value = next(sizes, "")
        name = _SHORTHANDS.get(name, name)
        if name in _PROPERTIES and (important or not found.get(name, (False,))[0]):
            found[name] = important, value[:_VALUE_CHARS]
    return found


def _pixels(value: str, *, em: float = 16, whole: float = 1000) -> float | None:
    number = _NUMBER.search(value)
    if not number or value.startswith(("var(", "calc(", "clamp(")):
        return None
    return float(number[1]) * {**_PIXELS, "em": em, "%": whole / 100}.get(number[2], 8)


def _colour(value: str) -> Colour | None:
    if "url(" in value or "gradient(" in value:
        return "a picture"
    words: list[str] = _COLOUR.findall(value)
    if not words or words[0] in ("inherit", "initial", "unset", "currentcolor", "var"):
        return None
    for word in words[:1] if "(" in value else words:  # an argument is not the colour itself
        if "(" in word:  # `parse_color` refuses forms that browsers take, such as mixed units
            return _computed_colour(word)
        if isinstance(known := parse_color(word), RGBA):
            return (*(255 * share for share in known[:3]), known.alpha)
    return None if words[0] == "none" else words[0]


def _computed_colour(name: str) -> Colour:
    if len(numbers := _NUMBER.findall(name)) not in (3, 4):
        return name
    wholes = (255, 255, 255, 1) if name.startswith("rgb") else (360, 100, 100, 1)
    one, two, three, opacity = (
        float(number) / (100 if unit == "%" else whole)
        for (number, unit), whole in zip([*numbers, ("1", "")], wholes, strict=False)
    )
    shares = (one, two, three) if name.startswith("rgb") else colorsys.hls_to_rgb(one, three, two)
    return (*(255 * share for share in shares), opacity)


def _alike(one: Colour, other: Colour) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return all(abs(a - b) <= 20 for a, b in zip(one[:3], other[:3], strict=True))
