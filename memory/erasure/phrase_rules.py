"""Cutting erased text into the phrases by which a copy of it is recognised.

A phrase is a run of whole words, kept as their letters and digits alone. So it is found whatever
its case, spacing and punctuation: "079 555 01 34" matches "0795550134".
"""

import html
import re
from collections.abc import Iterator
from enum import IntEnum

import regex

from memory.erasure.common_words import COMMON_WORDS
from memory.rules import limiting_words, passages

REDACTED = "\u2588"


class Strength(IntEnum):
    """How surely a phrase that appears in other text is a copy."""

    WEAK = 1  # a pleasantry or a passing name: counts only beside a stronger phrase
    VALUE = 2  # a word or two, a date or a link: counts alone if `Redactor.short` is set
    NAME = 3  # a value that is a capitalised word of a short fact
    PART = 4  # an address, a long number, a code, a short statement, or several uncommon words
    WHOLE = 5  # a sentence
    SECRET = 6  # a forgotten PIN or address: counts even inside a sentence that is spared


Rated = Iterator[tuple[str, Strength]]  # phrases, each with its strength
Word = re.Match[str] | regex.Match[str]

_SHORTEST = 3  # letters
_PART_LETTERS, _VALUE_LETTERS, _SENTENCE_LETTERS = 7, 8, 16  # shorter phrases appear by chance
_PLEASANTRY_LETTERS = 48  # a longer sentence is distinctive even if all its words are common
_NUMBER_DIGITS, _CODE_LETTERS = 7, 6
_RUN_WEIGHT, _RUN_WORDS = 4, 24  # a distinctive run has 4 uncommon words among at most 24
_PAIR_WEIGHT = 1.5  # two uncommon words, of which one may be short
_FACT_CHARS = 500  # a longer text has too many words for each to count by itself

_PAD = "\u00ad"  # a soft hyphen, which may stand inside a word and is dropped from it
_UNSPACED = r"[\p{L}&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]]"  # each letter is a word
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}]"
_WORD = regex.compile(
    rf"{_UNSPACED}[\p{{M}}{_PAD}]*|{_LETTER}[{_LETTER}\p{{M}}{_PAD}]*",
    regex.V1,
)
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_IS_UNSPACED = regex.compile(_UNSPACED, regex.V1)
_ACCENTS = re.compile(f"[\u0300-\u036f{_PAD}]")
_ESCAPE = re.compile(
    r"(?<!\\)\\++(?:u(?P<json>[0-9a-fA-F]{4})|[nrt])"
    r"|(?P<url>(?:%[0-9a-fA-F]{2})+)|(?P<html>&#?\w{2,8};)"
)
# What separates the values of a listing, a form or JSON. A JSON object's keys are nobody's words.
_BETWEEN_VALUES = re.compile(r'"\w{1,40}"\s*:|["|\t\n{}\[\]]|</?\w[^<>]{0,300}>')
_ID = re.compile(r"\b[a-z]{3,4}_[0-9a-v]{24}\b")  # one of Pratique's own
_URL = re.compile(r'https?://[^\s"<>]+')
_MAIL_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_DATE = re.compile(r"\b(?:\d{4}-\d\d-\d\d(?:[T ][\d:.]+Z?)?|\d\d?[./]\d\d?[./]\d{4})")
_AMOUNT = re.compile(r"\b\d{1,3}(?:[,.']\d{3})+\b")
_YEAR = re.compile(r"20\d\d")
_NUMBER = re.compile(r"\d+(?:[ ()./-]{1,2}\d+){0,9}")
_QUANTITY = re.compile(r"\d+[a-z]{1,4}")  # "1000mg" is no code
_SECRET_VALUE = re.compile(r"\w*\d[\w -]*$|(?:(?<=\bis )|(?<=: ))\S+")
_STREET_ADDRESS = re.compile(
    r"""\b\d{1,5}[a-z]?,?\ (?:[^\W\d]+\ ){1,3}
        (?:street|st|road|rd|avenue|ave|lane|boulevard|blvd|(?-i:Drive|Way|Place|Court|Square))\b
    | \b\w{2,30}[ -]?(?:stra(?:ss|\u00df)e|str\.|weg|gasse|platz|allee|straat)\ \d{1,5}[a-z]?\b
    | \b\d{1,5},?\ rue(?:\ \w{1,3}\b){0,2}\ \w+
    | \b(?:calle|avenida|rua|(?-i:Via))(?:\ [^\W\d]+){1,4},?\ \d{1,5}\b""",
    re.IGNORECASE | re.VERBOSE,
)


def unescaped(text: str) -> str:
    """Undo JSON, URL and HTML escapes. The result is padded to keep every offset the same."""

    def plain(escape: re.Match[str]) -> str:
        if escape["url"]:
            letters = bytes.fromhex(escape["url"].replace("%", "")).decode(errors="replace")
        else:
            letters = chr(int(escape["json"], 16)) if escape["json"] else "\n"
            letters = html.unescape(escape["html"]) if escape["html"] else letters
        return letters.ljust(len(escape[0]), _PAD)

    return _ESCAPE.sub(plain, text)


def words_in(text: str) -> Iterator[Word]:
    return (_ASCII_WORD if text.isascii() else _WORD).finditer(text)


def folded(word: str) -> str:
    """Return the word in lower case, without accents."""
    if word.isascii():
        return word.lower()
    return _ACCENTS.sub("", passages.normalised("NFKD", word).casefold())


def of_text(text: str, *, parts: bool = True) -> Rated:
    """Yield a text's phrases. Without `parts`, only sentences, addresses, numbers and codes."""
    for piece in unescaped(text).split(REDACTED):  # a phrase must not span an earlier redaction
        for sentence in passages.sentences(piece):
            yield from _sentence(sentence)
            yield from _identifiers(sentence)
            for value in _BETWEEN_VALUES.split(sentence) if parts else ():
                yield from _sentence(value, strength=Strength.PART)
                written = _prose(value)
                runs = _runs([folded(word) for word in written], _RUN_WEIGHT)
                yield from (("".join(run), Strength.PART) for run in runs)
                yield from _names(written, Strength.WEAK)


def of_value(text: str) -> Rated:
    """Yield the phrases of a text that staff chose to erase. It counts whole, however common."""
    words = _words(text)
    if _letters(words) >= _VALUE_LETTERS:
        yield from _in_pieces(words, Strength.WHOLE)
    elif any(map(_weight, words)) and len(whole := "".join(words)) >= _SHORTEST:
        yield whole, Strength.NAME
    yield from of_text(text)
    if len(text) <= _FACT_CHARS:
        yield from _details(unescaped(text))


def of_secrets(text: str) -> Rated:
    """Yield each street or mail address, long number, code, PIN and password in a text."""
    codes = (each for each, strength in _identifiers(text) if strength == Strength.PART)
    found = _STREET_ADDRESS.findall(text) + [c for c in codes if not _QUANTITY.fullmatch(c)]
    for secret in limiting_words.SECRET.findall(text):
        if secret[0].isalpha():  # it starts with its name: a bare number may be an amount
            found += _SECRET_VALUE.findall(secret)
    for phrase in {"".join(_words(each)) for each in found} - COMMON_WORDS:
        if len(phrase) > _SHORTEST:
            yield phrase, Strength.SECRET


def of_user_name(name: str) -> Iterator[str]:
    """Yield the phrases of a user's name: the name, and of a mail address the part before the @."""
    whole, local = ("".join(_words(form)) for form in (name, name.partition("@")[0]))
    forms = {whole} | ({local} - COMMON_WORDS)
    return (form for form in forms if len(form) > 1)


def strength_of_name(form: str) -> Strength:
    """Rate a name that is a common word as weak, or erasing "Will" would redact every "will"."""
    return Strength.WEAK if form in COMMON_WORDS else Strength.PART


def _words(text: str) -> list[str]:
    return [folded(word[0]) for word in words_in(unescaped(text))]


def _prose(text: str) -> list[str]:
    """Return the words as written, leaving out links, ids and dates."""
    return [word[0] for word in words_in(_URL.sub(" ", _ID.sub(" ", _DATE.sub(" ", text))))]


def _weight(word: str) -> float:
    """Rate how distinctive a word is. In most languages the short words are the common ones."""
    if word in COMMON_WORDS:
        return 0
    if not word.isascii() and _IS_UNSPACED.match(word):
        return 0.5
    return 1 if len(word) > 3 else 0.5


def _letters(words: list[str]) -> int:
    """Count the words' letters. A letter of Chinese, Japanese or Thai counts as two."""
    return sum(len(word) + (not word.isascii() and len(word) == 1) for word in words)


def _sentence(text: str, strength: Strength = Strength.WHOLE) -> Rated:
    words, prose = _words(text), [folded(word) for word in _prose(text)]
    letters, uncommon = _letters(prose), any(map(_weight, prose))
    if letters >= _PLEASANTRY_LETTERS or (uncommon and letters >= _SENTENCE_LETTERS):
        yield from _in_pieces(words, strength)
    elif letters >= _PART_LETTERS and uncommon and (len(prose) > 2 or _has_name_and_number(prose)):
        yield from _in_pieces(words, Strength.PART)
    elif uncommon and _is_value("".join(words)):
        yield from _in_pieces(words, Strength.VALUE)
    elif len(prose) > 2:
        yield from _in_pieces(words, Strength.WEAK)


def _is_value(letters: str) -> bool:
    """Whether this can be a phrase. Short words, small numbers and recent years are everywhere."""
    if letters.isdigit():
        return len(letters) > _SHORTEST and not _YEAR.fullmatch(letters)
    return len(letters) >= _SHORTEST


def _details(fact: str) -> Rated:
    """Yield each name, uncommon word, pair of uncommon words and amount in a short text."""
    for piece in fact.split(REDACTED):
        for value in (v for each in passages.sentences(piece) for v in _BETWEEN_VALUES.split(each)):
            written = _prose(value)
            words = [folded(word) for word in written]
            singles = [
                *filter(_weight, words),
                *("".join(_words(n)) for n in _AMOUNT.findall(value)),
            ]
            yield from ((each, Strength.VALUE) for each in singles if _is_value(each))
            for run in _runs(words, _PAIR_WEIGHT):
                distinctive = _letters(run) >= _PART_LETTERS and _has_name_and_number(run)
                yield "".join(run), Strength.PART if distinctive else Strength.VALUE
            yield from _names(written, Strength.NAME)


def _has_name_and_number(words: list[str]) -> bool:
    return any(map(str.isdigit, words)) and any(_weight(w) for w in words if w.isalpha())


def _in_pieces(words: list[str], strength: Strength) -> Rated:
    """Cut a long sentence into phrases of equal length. The last overlaps the one before."""
    for at in range(0, len(words), _RUN_WORDS):
        start = max(min(at, len(words) - _RUN_WORDS), 0)
        yield "".join(words[start : start + _RUN_WORDS]), strength


def _identifiers(text: str) -> Rated:
    """Yield dates, links, mail addresses, codes, and long numbers with and without a prefix."""
    for value in (*_DATE.findall(text), *_URL.findall(text)):
        yield from _in_pieces(_words(value), Strength.VALUE)
    text = _DATE.sub(",", _ID.sub(",", text))
    for address in _MAIL_ADDRESS.findall(text.replace(_PAD, "")):
        yield "".join(_words(address)), Strength.PART
    for code in _ASCII_WORD.findall(text):
        if len(code) >= _CODE_LETTERS and not (code.isalpha() or code.isdigit()):
            yield code.lower(), Strength.PART
    for number in _NUMBER.findall(text):
        groups = _words(number)
        endings = ("".join(groups[at:]) for at in range(len(groups)))
        yield from ((digits, Strength.PART) for digits in endings if len(digits) >= _NUMBER_DIGITS)


def _runs(words: list[str], least: float) -> Iterator[list[str]]:
    """Yield from each uncommon word the shortest run of words whose weights reach `least`."""
    weights = [_weight(word) for word in words]
    for start in (at for at, weight in enumerate(weights) if weight):
        total = 0.0
        for end, weight in enumerate(weights[start : start + _RUN_WORDS], start + 1):
            if (total := total + weight) >= least:
                yield words[start:end]
                break


def _names(written: list[str], strength: Strength) -> Rated:
    """Yield capitalised words, and runs of them with a number, which may be a street address."""
    words = [folded(word) for word in written]
    named = [w[0].isupper() and f not in COMMON_WORDS for w, f in zip(written, words, strict=True)]
    for at, word in enumerate(words):
        if named[at] and at and len(word) >= _SHORTEST:  # any word is capitalised at the start
            yield word, strength
        for end in range(at + 2, min(at + 4, len(words)) + 1):
            numbers = sum(each[0].isdigit() for each in words[at:end])
            is_address = 0 < numbers < end - at == numbers + sum(named[at:end])
            if is_address and _letters(words[at:end]) >= _VALUE_LETTERS:
                yield "".join(words[at:end]), Strength.PART
