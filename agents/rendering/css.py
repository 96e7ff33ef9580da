"""Just enough CSS to tell whether an element's text can be seen."""

import colorsys
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

Colour = tuple[float, ...] | str  # red, green, blue and alpha; or a name that is not listed below
Style = dict[str, str]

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

COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_NUMBER = re.compile(r"(?<![\w.])(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([a-z%]*)")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "rem": 16, "vw": 10, "vh": 10, "in": 96, "cm": 38, "mm": 4}
_COLOUR = re.compile(r"#[0-9a-f]{3,8}|(?:rgb|hsl)a?\([^()]*\)|[a-z]+")
_NAMED = {
    "white": "#fff",
    "snow": "#fffafa",
    "ivory": "#fffff0",
    "ghostwhite": "#f8f8ff",
    "whitesmoke": "#f5f5f5",
    "black": "#000",
    "red": "#f00",
    "blue": "#00f",
    "transparent": "#0000",
}
_CLIPPED = re.compile(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%\)|circle\(0(?:px|%)?\)")


class Sheet:
    """Rules whose selector is `tag`, `.class`, `#id`, `tag.class` or `tag#id`."""

    def __init__(self, sheets: Iterable[str]) -> None:
        self._rules: dict[str, dict[str, tuple[bool, int, int, str]]] = {}
        rules = (rule for sheet in sheets for rule in _rules(sheet))
        for order, (selectors, block) in enumerate(rules):
            declared = _declarations(block)
            for selector in map(str.strip, selectors.lower().split(",")):
                weight = 100 * ("#" in selector) + 10 * ("." in selector) + selector[:1].isalpha()
                known = self._rules.setdefault(selector, {})
                for name, (important, value) in declared.items():
                    entry = (important, weight, order, value)
                    known[name] = max(entry, known.get(name, entry))

    def style(self, tag: str, attributes: dict[str, str]) -> Style:
        names = [f".{name}" for name in attributes.get("class", "").lower().split()]
        names.append("#" + attributes.get("id", "").lower())
        entries = [
            (entry, name)
            for selector in {"*", tag, *names, *(tag + name for name in names)}
            for name, entry in self._rules.get(selector, {}).items()
        ]
        for name, (important, value) in _declarations(attributes.get("style", "")).items():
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

    gone: str = ""  # a reason that no descendant can undo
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
            gone=self.gone or _removed(style),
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


def _removed(style: Style) -> str:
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


def _rules(sheet: str) -> Iterator[tuple[str, str]]:
    """Selectors and declarations, leaving out rules that hold only in print or on some screens."""
    opened: list[tuple[str, bool]] = []
    parts = re.split(r"([{}])", COMMENT.sub("", sheet))
    for text, brace in zip(parts[::2], parts[1::2], strict=False):
        if brace == "{":
            head = text.rpartition(";")[2].strip()
            always = not head.startswith("@") or head in ("@media screen", "@media all")
            opened.append((head, always and (not opened or opened[-1][1])))
        elif opened:
            head, applies = opened.pop()
            if applies:
                yield head, text


def _declarations(block: str) -> dict[str, tuple[bool, str]]:
    found: dict[str, tuple[bool, str]] = {}
    for declaration in COMMENT.sub("", block).lower().split(";"):
        name, _, value = map(str.strip, declaration.partition(":"))
        value, important, _ = value.partition("!")
        if name == "font":  # skip the weight: "700 12px/1 serif"
            sizes = (size[0] for size in _NUMBER.finditer(value) if size[2] or size[1] == "0")
            value = next(sizes, "")
        name = _SHORTHANDS.get(name, name)
        if name in _PROPERTIES and (important or not found.get(name, (False,))[0]):
            found[name] = bool(important), value.strip()[:_VALUE_CHARS]
    return found


def _pixels(value: str, *, em: float = 16, whole: float = 1000) -> float | None:
    number = _NUMBER.search(value)
    if not number or value.startswith(("var(", "calc(", "clamp(")):
        return None
    return float(number[1]) * {**_PIXELS, "em": em, "%": whole / 100}.get(number[2], 8)


def _colour(value: str) -> Colour | None:
    if "url(" in value or "gradient(" in value:
        return "a picture"
    found = _COLOUR.search(value)
    if not found or found[0] in ("inherit", "initial", "unset", "none", "currentcolor", "var"):
        return None
    name = _NAMED.get(found[0], found[0])
    if name.startswith("#") and len(name) in (4, 5, 7, 9):
        digits = "".join(digit * 2 for digit in name[1:]) if len(name) < 7 else name[1:]
        *channels, alpha = bytes.fromhex(digits.ljust(8, "f"))
        return (*channels, alpha / 255)
    numbers = _NUMBER.findall(name)
    if len(numbers) not in (3, 4):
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
