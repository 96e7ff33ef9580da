"""Turning text into search terms. After a change here, stored records need `pratique reindex`."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise

import regex
from Stemmer import Stemmer

from memory.search import arabic, english

# Scripts that put no space between words, or (Korean) between a word and its particles.
_UNSPACED = r"[[\p{L}\p{Nl}]&&[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Line_Break=SA}]]"
TIME = "@"  # starts a term for when a record was observed. No word of a text can
_YEAR = regex.compile(r"(?:19|20)\d\d")
_TOKEN = regex.compile(
    rf"(?P<unspaced>(?:{_UNSPACED}\p{{M}}*)+)"
    r"|(?P<arabic>[\p{L}&&\p{Arabic}]+)"
    rf"|(?P<word>[[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}--\p{{Arabic}}]+|\p{{ExtPict}})",
    regex.V1,
)
_LETTER = regex.compile(r"\P{M}\p{M}*")
_STOP_WORDS = english.STOP_WORDS | arabic.STOP_WORDS
_HAN = regex.compile(r"\p{Han}+")
# Accents, and Hebrew and Arabic vowel signs. Marks in Thai, kana or Devanagari are kept as
# spelling.
_OPTIONAL = regex.compile(
    r"[\u0300-\u036f\u0640\p{Default_Ignorable_Code_Point}"
    r"[\p{Mn}&&[\p{scx=Arabic}\p{scx=Hebrew}]]]",
    regex.V1,
)
_DIGIT = regex.compile(r"[\d--0-9]", regex.V1)
_PLAIN = str.maketrans(
    {"\u200b": " ", "\u2019": "'", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d"}
    | {"\N{LATIN SMALL LETTER DOTLESS I}": "i"}
    | arabic.SPELLINGS
)


def of_record(text: str) -> tuple[Counter[str], int]:
    """Return how often each term occurs, and the text's length in words."""
    terms: Counter[str] = Counter()
    length = 0
    for token in _tokens(text):
        if token.lastgroup == "unspaced":
            letters = _LETTER.findall(token[0])
            terms.update(letters + _pairs(letters))
            length += len(letters)
        else:
            terms.update(_forms(token, shortest=2))
            length += 1
    return terms, length


def of_time(at: datetime) -> list[str]:
    """Return the terms by which a query that names this month or year favours a record."""
    at = at.astimezone(UTC)
    return [f"{TIME}{english.MONTHS[at.month - 1]}", f"{TIME}{at.year}"]


def of_query(text: str) -> set[str]:
    """Return a query's terms. Stop words count only in a query that has nothing else."""
    tokens = list(_tokens(text))
    content = [token for token in tokens if token[0] not in _STOP_WORDS]
    terms: set[str] = set()
    for token in content or tokens:
        if token.lastgroup != "unspaced":
            terms.update(_forms(token, shortest=3))
            if token[0] in english.MONTHS or _YEAR.fullmatch(token[0]):
                terms.add(TIME + token[0])
            continue
        letters = _LETTER.findall(token[0])
        terms.update(_pairs(letters) or letters)
        # In a phrase, one Han character may be a whole word. Two alone are taken as one word.
        if not (len(letters) == 2 and _HAN.fullmatch(token[0])):
            terms.update(filter(_HAN.match, letters))
    return terms


def _tokens(text: str) -> Iterator[regex.Match[str]]:
    if text.isascii():
        text = text.lower()
    else:
        text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        text = _OPTIONAL.sub("", text.translate(_PLAIN))
        text = _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], digit[0])), text)
        text = unicodedata.normalize("NFC", text)
    return _TOKEN.finditer(english.CONTRACTION.sub("", text))


def _pairs(letters: list[str]) -> list[str]:
    return [first + second for first, second in pairwise(letters)]


def _forms(token: regex.Match[str], *, shortest: int) -> set[str]:
    if token.lastgroup == "arabic":
        return arabic.readings(token[0], shortest=shortest)
    return {_stem(token[0])}


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    # A stemmer is not safe to share between threads, and takes a microsecond to make.
    return str(Stemmer("english", 0).stemWord(english.BASE_FORMS.get(word, word)))
