"""Attributes, the things that a preference may set: their default risks and allowed values."""

import re
from dataclasses import dataclass

from memory.rules.passages import normalised


@dataclass(frozen=True)
class Listing:
    risk: str  # low, confirm or permission
    values: tuple[str, ...] = ()  # a closed set, or any value if empty

    def spelling_of(self, value: str) -> str | None:
        return next((each for each in self.values if plain(each) == plain(value)), None)


_FORMATS = Listing(
    "low", ("markdown", "html", "pdf", "csv", "plain text", "table", "bullet points", "slides")
)
_LANGUAGES = Listing(
    "low",
    (
        *("Arabic", "Chinese", "Dutch", "English", "French", "German", "Hindi", "Indonesian"),
        *("Italian", "Japanese", "Korean", "Polish", "Portuguese", "Russian", "Spanish"),
        *("Swedish", "Thai", "Turkish", "Ukrainian", "Vietnamese"),
    ),
)
_UNITS = Listing("low", ("metric", "imperial"))

DEFAULTS = {
    "report.cadence": Listing("low", ("daily", "weekly", "monthly")),
    "report.format": _FORMATS,
    "report.language": _LANGUAGES,
    "report.units": _UNITS,
    "report.recipient": Listing("confirm"),
    "format": _FORMATS,
    "language": _LANGUAGES,
    "units": _UNITS,
}

NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
NAME_RULE = "up to 64 letters, digits and _ . -"
# The gate reads no preference, so a permission that slips past this pattern still permits nothing.
_PERMISSION = re.compile(
    r"permi[st]|privileg|authori[sz]|approv|bypass|skip.?(?:review|confirm)"
    r"|(?:^|[._-])(?:allow(?:ed)?|grants?|access|can|may|roles?|trust(?:ed)?|sudo|admin)(?:$|[._-])"
)
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # scripts that put no space between words


def default_listing(name: str) -> Listing:
    return DEFAULTS.get(name) or Listing("permission" if _PERMISSION.search(name) else "confirm")


def plain(text: str) -> str:
    return " ".join(normalised("NFKC", text).casefold().split())


def holds(text: str, value: str) -> bool:
    """Whether `value` is in `text` as whole words: "bi-weekly" does not hold "weekly"."""
    edge, value = rf"[^\W{_UNSPACED}]", plain(value)
    before = rf"(?<!{edge})(?<!{edge}-)" if re.match(edge, value) else ""
    after = rf"(?!-?{edge})" if re.match(edge, value[-1:]) else ""
    return bool(value and re.search(before + re.escape(value) + after, plain(text)))
