"""Stripping the conjunctions, prepositions, articles and pronouns that Arabic joins to a word."""

# ruff: noqa: RUF001, SIM905 - these letters are meant to be Arabic, and read best as plain words

# Letters that writers interchange. Hamza decomposes into a mark, and is dropped with the others.
SPELLINGS = {"ٱ": "ا", "ى": "ي", "ی": "ي", "ک": "ك", "ة": "ه"}

STOP_WORDS = frozenset("في من الي عن مع هل ما ماذا متي اين كيف هو هي هذا هذه ان او و".split())

_PREFIXES = [
    conjunction + rest
    for conjunction in ("", "و", "ف")
    for rest in ("", *"ب ك ل س ال بال كال لل".split())
]
_PRONOUNS = "ي ك ه ها نا كم هم هن هما".split()
_SUFFIXES = [
    *("", "ان", "ون", "ين", "ات", "يه"),
    *(ending + pronoun for ending in ("", "ت", "ات") for pronoun in _PRONOUNS),
]


def readings(word: str, *, shortest: int) -> set[str]:
    """Return the word with and without each affix that it may have.

    Only a dictionary could tell a prefix from a word's own first letter, so every reading is kept.
    A stem needs `shortest` letters, or just two after the article, which is seldom in doubt.
    """
    found = {word}
    for prefix in filter(word.startswith, _PREFIXES):
        rest = word.removeprefix(prefix)
        if len(rest) >= 2 and prefix.endswith(("ال", "لل")):
            found.add(rest)
        stems = (rest.removesuffix(suffix) for suffix in _SUFFIXES)
        found.update(stem for stem in stems if len(stem) >= shortest)
    return found
