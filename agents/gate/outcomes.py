"""The three outcomes of a test, and the spellings that a tool may take for the same."""

import unicodedata
from collections.abc import Iterable
from enum import Enum, auto

import regex

_UNSEEN = regex.compile(r"[\s\p{M}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]+")


class Outcome(Enum):
    HOLDS = auto()
    FAILS = auto()
    # The value is missing, of another type or ambiguous, so the tool might take it either way.
    UNREADABLE = auto()

    @classmethod
    def of(cls, held: bool) -> "Outcome":
        return cls.HOLDS if held else cls.FAILS

    @classmethod
    def worst(cls, outcomes: Iterable["Outcome"]) -> "Outcome":
        found = set(outcomes)
        return cls.UNREADABLE if cls.UNREADABLE in found else cls.of(cls.FAILS not in found)

    @classmethod
    def missed(cls, *, nearly: bool) -> "Outcome":
        """Return the outcome for a value that does not match exactly."""
        return cls.UNREADABLE if nearly else cls.FAILS

    def negated(self) -> "Outcome":
        return self if self is Outcome.UNREADABLE else Outcome.of(self is Outcome.FAILS)


def folded(text: str) -> str:
    """Return text without its case, spacing, accents, invisible characters and Unicode form."""
    # Marks are dropped first too, as normalising a long run of them takes quadratic time.
    plain = unicodedata.normalize("NFKD", _UNSEEN.sub("", text))
    return _UNSEEN.sub("", plain.upper().casefold())  # `upper` makes a dotless i an I
