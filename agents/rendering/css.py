"""Just enough CSS to tell whether an element's text can be seen.

An attacker writes the CSS. So nothing here recurses, and each value is reduced once to a `Value` of
bounded size, which keeps the work per element constant.
"""

import colorsys
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import tinycss2
from tinycss2.color3 import RGBA, parse_color

Node = Any  # a token, declaration or rule of tinycss2, which has no type hints
Colour = tuple[float, ...] | str  # red, green, blue and alpha; or the name of an unknown colour
Number = tuple[float, str]  # with its unit
Rank = tuple[bool, int, int]  # in the cascade: importance, specificity, order

_EDGES = ("left", "top", "right", "bottom", "margin-left", "margin-top", "text-indent")
_SIZES = ("width", "height", "max-width", "max-height")
_PROPERTIES = {
    *("display", "visibility", "content-visibility", "opacity", "font-size", "color"),
    *("background-color", "overflow", "clip", "clip-path", "transform", *_EDGES, *_SIZES),
}
_SHORTHANDS = {
    "font": "font-size",
    "background": "background-color",
    "background-image": "background-color",
}
_COLOUR_ATTRIBUTES = {"bgcolor": "background-color", "color": "color", "text": "color"}
_ALWAYS = {("media", "screen"), ("media", "all")}
_NO_COLOUR = ("", "inherit", "initial", "unset", "none", "currentcolor", "var")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "rem": 16, "vw": 10, "vh": 10, "in": 96, "cm": 38, "mm": 4}
_VALUE_TOKENS = 100
# tinycss2 raises on an integer of thousands of digits, and on a surrogate in a unit.
_EXCESS_DIGITS = re.compile(r"(?<![0-9])([0-9]{100})[0-9]+")
_SURROGATE = re.compile(r"[\ud800-\udfff]|\\0{0,2}d[89a-f][0-9a-f]{2}", re.IGNORECASE)


class Value(NamedTuple):
    keyword: str = ""  # the value's only word, or the name of the function that it starts with
    numbers: tuple[Number, ...] = ()
    colour: Colour | None = None

    def pixels(self, *, em: float = 16, whole: float = 1000) -> float | None:
        """Return the first number in pixels. `whole` is the size of 100%."""
        if not self.numbers or self.keyword in ("var", "calc", "clamp"):
            return None
        number, unit = self.numbers[0]
        return number * {**_PIXELS, "em": em, "%": whole / 100}.get(unit, 8)


Style = dict[str, Value]
_UNSET = Value()


class Sheet:
    """A page's rules whose selector is `*`, `tag`, `.class`, `#id`, `tag.class` or `tag#id`."""

    def __init__(self, sheets: Iterable[str]) -> None:
        self._rules: dict[str, dict[str, tuple[Rank, Value]]] = {}
        rules = (rule for sheet in sheets for rule in _rules(sheet))
        for order, (selectors, block) in enumerate(rules):
            declared = _declarations(block)
            for selector in map(str.strip, selectors.split(",")):
                weight = 100 * ("#" in selector) + 10 * ("." in selector) + selector[:1].isalpha()
                known = self._rules.setdefault(selector, {})
                for name, (important, value) in declared.items():
                    rank = (important, weight, order)
                    if name not in known or rank > known[name][0]:
                        known[name] = rank, value

    def style(self, tag: str, attributes: dict[str, str]) -> Style:
        """Return the value that wins the cascade, for each property that is set on an element."""
        names = [f".{name}" for name in attributes.get("class", "").lower().split()]
        names.append("#" + attributes.get("id", "").lower())
        entries = [
            (rank, name, value)
            for selector in {"*", tag, *names, *(tag + name for name in names)}
            for name, (rank, value) in self._rules.get(selector, {}).items()
        ]
        if inline := attributes.get("style"):
            declared = _declarations(tinycss2.parse_blocks_contents(_tokens(inline)))
            for name, (important, value) in declared.items():
                entries.append(((important, 1000, 0), name, value))
        style = {
            name: _value(_tokens(attributes[attribute]))
            for attribute, name in _COLOUR_ATTRIBUTES.items()
            if attribute in attributes
        }
        return style | {name: value for _, name, value in sorted(entries, key=lambda e: e[0])}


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
        """Return the look of a child element that has this style."""
        if not style:
            return self
        background = style.get("background-color", _UNSET).colour
        if isinstance(background, tuple) and background[3] < 0.5:
            background = None
        font = style.get("font-size", _UNSET).pixels(em=self.font_pixels, whole=self.font_pixels)
        opacity = style.get("opacity", _UNSET).pixels(whole=1)
        visibility = style.get("visibility", _UNSET).keyword
        return replace(
            self,
            gone=self.gone or _why_removed(style),
            visible=visibility == "visible"
            or (self.visible and visibility not in ("hidden", "collapse")),
            opacity=self.opacity * (1 if opacity is None else min(opacity, 1)),
            font_pixels=self.font_pixels if font is None else font,
            colour=style.get("color", _UNSET).colour or self.colour,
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
    if style.get("display", _UNSET).keyword == "none":
        return "display: none"
    if style.get("content-visibility", _UNSET).keyword == "hidden":
        return "visibility: hidden"
    transform = style.get("transform", _UNSET)
    offsets = [style[edge].pixels() for edge in _EDGES if edge in style]
    if transform.keyword.startswith("translate"):
        offsets.append(transform.pixels())
    if any(offset and not -900 < offset < 5000 for offset in offsets):
        return "off-screen"
    sizes = [style[size].pixels() for size in _SIZES if size in style]
    no_room = any(size is not None and size <= 1 for size in sizes)
    if (
        (no_room and style.get("overflow", _UNSET).keyword in ("hidden", "clip"))
        or (transform.keyword.startswith("scale") and transform.pixels() == 0)
        or any(_is_empty_shape(style.get(name, _UNSET)) for name in ("clip", "clip-path"))
    ):
        return "clipped to nothing"
    return ""


def _is_empty_shape(shape: Value) -> bool:
    match shape.keyword, shape.numbers:
        case ("inset", [(50 | 100, "%")]) | ("circle", [(0, _)]):
            return True
        case "rect", [_, _, _, _] as edges:
            return all(size in (0, 1) and unit in ("", "px") for size, unit in edges)
    return False


def _alike(one: Colour, other: Colour) -> bool:
    if isinstance(one, str) or isinstance(other, str):
        return one == other
    return all(abs(a - b) <= 20 for a, b in zip(one[:3], other[:3], strict=True))


def _tokens(css: str) -> list[Node]:
    css = _SURROGATE.sub("\ufffd", _EXCESS_DIGITS.sub(r"\1", css))
    return list(tinycss2.parse_component_value_list(css, skip_comments=True))


def _rules(sheet: str) -> Iterator[tuple[str, list[Node]]]:
    """Yield each rule's selectors and content, except rules for print or for some screens only."""
    pending = tinycss2.parse_stylesheet(_tokens(sheet))[::-1]
    while pending:
        rule = pending.pop()
        if rule.type == "qualified-rule":
            block = tinycss2.parse_blocks_contents(rule.content)
            yield _prelude(rule), block
            pending += reversed(block)
        elif rule.type == "at-rule" and (rule.lower_at_keyword, _prelude(rule)) in _ALWAYS:
            pending += reversed(tinycss2.parse_blocks_contents(rule.content or []))


def _prelude(rule: Node) -> str:
    """Return the text before a rule's block, unescaped. A part that is not understood is "?"."""
    prefixes = {"ident": "", "literal": "", "whitespace": "", "hash": "#"}
    parts = (prefixes[t.type] + t.value if t.type in prefixes else "?" for t in rule.prelude)
    return "".join(parts).strip().lower()


def _declarations(block: list[Node]) -> dict[str, tuple[bool, Value]]:
    """Return the properties that can hide text, each with its importance and its value."""
    found: dict[str, tuple[bool, Value]] = {}
    for node in block:
        if node.type != "declaration":
            continue
        name = _SHORTHANDS.get(node.lower_name, node.lower_name)
        if name in _PROPERTIES and (node.important or not found.get(name, (False,))[0]):
            value = _value(node.value)
            if node.lower_name == "font":  # skip the weight: "700 12px/1 serif"
                value = Value(
                    numbers=tuple((n, unit) for n, unit in value.numbers if unit or not n)
                )
            found[name] = node.important, value
    return found


def _value(tokens: list[Node]) -> Value:
    tokens = [token for token in tokens if token.type != "whitespace"][:_VALUE_TOKENS]
    if not tokens:
        return _UNSET
    named = len(tokens) == 1 or tokens[0].type == "function"
    return Value(_name(tokens[0]) if named else "", _numbers(tokens), _colour(tokens))


def _name(token: Node) -> str:
    """Return the name of a keyword or a function, and "" for any other token."""
    return str(getattr(token, "lower_name", "") or getattr(token, "lower_value", ""))


def _flattened(tokens: list[Node]) -> Iterator[Node]:
    """Yield the tokens in reading order, with the arguments of functions."""
    pending = tokens[::-1]
    while pending:
        yield (token := pending.pop())
        pending += reversed(getattr(token, "arguments", ()))


def _numbers(tokens: list[Node]) -> tuple[Number, ...]:
    return tuple(
        (token.value, "%" if token.type == "percentage" else getattr(token, "lower_unit", ""))
        for token in islice(_flattened(tokens), _VALUE_TOKENS)
        if token.type in ("number", "percentage", "dimension")
    )


def _colour(tokens: list[Node]) -> Colour | None:
    if any(t.type == "url" or _name(t).endswith(("url", "gradient")) for t in _flattened(tokens)):
        return "a picture"
    for token in tokens:
        # `parse_color` refuses forms of these functions that browsers take, such as mixed units.
        if (name := _name(token)) in ("rgb", "rgba", "hsl", "hsla"):
            return _computed_colour(name, _numbers([token]))
        if isinstance(colour := parse_color(token), RGBA):
            return (*(255 * share for share in colour[:3]), colour.alpha)
    return None if (name := _name(tokens[0])) in _NO_COLOUR else name[:100]


def _computed_colour(function: str, numbers: tuple[Number, ...]) -> Colour:
    if len(numbers) not in (3, 4):
        return f"{function}{numbers}"
    is_rgb = function.startswith("rgb")
    wholes = (255, 255, 255, 1) if is_rgb else (360, 100, 100, 1)
    one, two, three, opacity = (
        number / (100 if unit == "%" else whole)
        for (number, unit), whole in zip([*numbers, (1, "")], wholes, strict=False)
    )
    shares = (one, two, three) if is_rgb else colorsys.hls_to_rgb(one, three, two)
    return (*(255 * share for share in shares), opacity)
