"""Suggesting the nearest right spelling of a name."""

import difflib
import unicodedata
from collections.abc import Iterable

from agents.limits import NAME_CHARS


def nearest(name: str, known: Iterable[str], *, cutoff: float = 0.75) -> str:
    """Return the known name that is most like `name`, whatever its case, or "" if none is close."""
    folded = {each.lower(): each for each in known}
    typed = unicodedata.normalize("NFKC", name[:NAME_CHARS]).lower()
    close = difflib.get_close_matches(typed, folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else ""


def hint(name: str, known: Iterable[str], *, cutoff: float = 0.75) -> str:
    """Return " Did you mean …?" to end a message with, or "" if no known name is close."""
    return f" Did you mean {close}?" if (close := nearest(name, known, cutoff=cutoff)) else ""
