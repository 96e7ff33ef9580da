"""Finding and redacting erased phrases in a text, in time linear in the text and the phrases."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from memory.erasure import phrase_rules
from memory.erasure.phrase_rules import REDACTED, Strength, Word
from memory.rules.passages import Span

_PREFIXES = (2, 4, 10)  # a phrase is indexed by the longest of these prefixes that it has
_NEAR = 2  # words that may stand between a weak phrase and the redaction that it joins
_VALUE_EDGE = re.compile(r'["|\t\n{}\[\]<>:=;,]')  # ends a value in JSON, a form or a table
_KEY_END = re.compile(r'\\*"\s*:')
_STRUCTURE = re.compile(r'["{}\[\]<>]')  # kept between words, so JSON in a string still parses


class _Match(NamedTuple):
    start: int  # the first word
    end: int  # the word after the last
    phrase: str


class Phrases:
    """The phrases of an erased text, each with its strength, indexed for searching.

    Inside the exact words of a `spared` sentence, only a secret counts as a phrase.
    """

    def __init__(
        self, phrases: Iterable[tuple[str, Strength]] = (), spared: Iterable[str] = ()
    ) -> None:
        self.spared = sorted(spared, key=len, reverse=True)
        self.strength: dict[str, Strength] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        self.add(phrases)

    def add(self, phrases: Iterable[tuple[str, Strength]]) -> None:
        for phrase, strength in phrases:
            self.strength[phrase] = max(strength, self.strength.get(phrase, strength))
            prefix = max((each for each in _PREFIXES if each <= len(phrase)), default=1)
            self._lengths[phrase[:prefix]].add(len(phrase))

    def at_least(self, strength: Strength, among: Iterable[str]) -> set[str]:
        return {phrase for phrase in among if self.strength[phrase] >= strength}

    def spared_in(self, text: str) -> dict[int, int]:
        """Map each offset that is inside a spared sentence to the end of that sentence."""
        if not (held := "|".join(re.escape(each) for each in self.spared if each in text)):
            return {}
        found = re.finditer(rf"(?<![\w-])(?:{held})(?![\w+#%])", text, re.ASCII)
        return {at: each.end() for each in found for at in range(*each.span())}

    def matches(self, written: list[str]) -> Iterator[_Match]:
        """Yield each run of whole words that spells a phrase, in the order of their starts."""
        words = [phrase_rules.folded(word) for word in written]
        letters, offsets = "".join(words), [0, *accumulate(map(len, words))]
        word_at = {offset: index for index, offset in enumerate(offsets)}
        for start, at in enumerate(offsets[:-1]):
            for prefix in _PREFIXES:
                for length in self._lengths.get(letters[at : at + prefix], ()):
                    if at + length in word_at and letters[at : at + length] in self.strength:
                        yield _Match(start, word_at[at + length], letters[at : at + length])


@dataclass(frozen=True)
class Redactor:
    """Finds and redacts the phrases in any JSON value. Call it to get the redacted value."""

    phrases: Phrases
    only: Collection[str] | None = None  # the phrases to look for. None: all
    # If set, a VALUE phrase counts without a stronger one beside it, unless it is a single word in
    # running text. A capitalised NAME counts even there.
    short: bool = False

    def found(self, value: Any) -> set[str]:
        """Return the phrases in `value` that would be redacted even with no other beside them."""
        return self.search(value)[0]

    def search(self, value: Any) -> tuple[set[str], set[str]]:
        """Return what `found` does, and also all the phrases in `value`, however weak."""
        sure, weak = set[str](), set[str]()
        for text, is_key in texts_in(value):
            words = list(phrase_rules.words_in(phrase_rules.unescaped(text)))
            matches = self._matches(text, words, is_key)
            sure.update(match.phrase for match in matches[0])
            weak.update(match.phrase for match in matches[1])
        return sure, sure | weak

    def __call__(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, dict):
            left: dict[str, Any] = {}
            for key, item in value.items():
                redacted = self.text(key, is_key=True)
                while redacted in left:  # two keys that differed only in erased words
                    redacted += REDACTED
                left[redacted] = self(item)
            return left
        for text, _ in texts_in(value):
            if (redacted := self.text(text)) != text:
                return redacted
        return value

    def text(self, text: str, spans: Iterable[Span] = (), *, is_key: bool = False) -> str:
        """Redact the phrases and `spans`. The length is kept, so stored offsets stay valid."""
        words = list(phrase_rules.words_in(phrase_rules.unescaped(text)))
        places = list(spans)
        matches = _with_neighbours(*self._matches(text, words, is_key))
        for start, end in _merged((match.start, match.end) for match in matches):
            places += [word.span() for word in words[start:end]]
            gaps = [(one.end(), other.start()) for one, other in pairwise(words[start:end])]
            places += [gap for gap in gaps if not _STRUCTURE.search(text, *gap)]
        parts, at = [], 0
        for start, end in _merged(places):
            parts += [text[at:start], REDACTED * len(text[start:end])]
            at = end
        return "".join([*parts, text[at:]])

    def _matches(
        self, text: str, words: list[Word], is_key: bool
    ) -> tuple[list[_Match], list[_Match]]:
        """Return the matches that count alone, and those that count only beside such a one."""
        sure: list[_Match] = []
        weak: list[_Match] = []
        spared = self.phrases.spared_in(text)
        for match in self.phrases.matches([word[0] for word in words]):
            if self.only is not None and match.phrase not in self.only:
                continue
            strength, last = self.phrases.strength[match.phrase], words[match.end - 1]
            is_spared = last.end() <= spared.get(words[match.start].start(), 0)
            if is_spared and strength < Strength.SECRET:
                continue
            if strength >= Strength.PART:
                sure.append(match)
            elif not is_key and not _KEY_END.match(last.string, last.end()):  # keys are the tool's
                counts = self.short and _stands_out(match, strength, words)
                (sure if counts else weak).append(match)
        return sure, weak


def _stands_out(match: _Match, strength: Strength, words: list[Word]) -> bool:
    """Whether a short phrase is several words, a capitalised name, or a whole value."""
    word = words[match.start]
    if strength == Strength.WEAK:
        return False
    if match.end - match.start > 1 or (strength == Strength.NAME and word[0].istitle()):
        return True
    gaps = pairwise(words[max(match.start - 1, 0) : match.end + 1])
    return all(_VALUE_EDGE.search(word.string, one.end(), other.start()) for one, other in gaps)


def _with_neighbours(sure: list[_Match], weak: list[_Match]) -> list[_Match]:
    """Return the sure matches, plus weak ones near them, directly or through other weak ones."""
    found, covered = [*sure], {at for match in sure for at in range(match.start, match.end)}
    for match in (*weak, *reversed(weak)):
        if not covered.isdisjoint(range(match.start - _NEAR - 1, match.end + _NEAR + 1)):
            covered.update(range(match.start, match.end))
            found.append(match)
    return found


def texts_in(value: Any) -> Iterator[tuple[str, bool]]:
    """Yield every string, key and integer in a JSON value, with whether it is a key."""
    if isinstance(value, dict):
        yield from ((key, True) for key in value)
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value), False


def _merged(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with overlapping ones joined."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
