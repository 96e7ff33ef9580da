"""Whether a user's message states a preference so plainly that the user need not confirm it.

This is an allowlist. A message that it does not understand costs the user one confirmation, while a
misread message would store a preference that the user never had.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from memory.rules import attributes, grammar, passages, quotation
from memory.rules.attributes import holds, plain
from memory.rules.grammar import LIMIT, NAME, OTHER, QUOTE, VALUE
from memory.rules.passages import Span
from memory.rules.terms import Terms

_MESSAGE_CHARS = 20_000  # of the user's own words. A longer message probably holds pasted text
_SENTENCE_CHARS = 300
_PLACEHOLDER = re.compile(f"[{VALUE}{NAME}{OTHER}{LIMIT}{QUOTE}]")
_INDENTED_LINE = re.compile(r"^(?!\A \S)[^\S\r\n].*", re.MULTILINE)
_KNOWN_VALUES = {plain(value) for each in attributes.DEFAULTS.values() for value in each.values}


@dataclass(frozen=True)
class Statement:
    """The preference that a message is supposed to state."""

    terms: Terms
    listed: Sequence[str]  # every value of its attribute

    def is_made_by(self, message: str, quoted: list[Span]) -> bool:
        """Whether one sentence states the preference plainly, and no other qualifies it."""
        text = _own_words(message, quoted)
        if len(text) > _MESSAGE_CHARS:
            return False
        sentences = [_simplified(each) for each in passages.sentences(text)]
        at = self._first_mention(sentences)
        if at is None or any(map(self._names_another_value, sentences[at:])):
            return False
        clauses = grammar.CLAUSE_BREAK.split(sentences[at])
        parts = [*sentences[:at], *clauses, *sentences[at + 1 :]]
        parts = [each for each in parts if not grammar.COURTESY.fullmatch(each)]
        if (at := self._first_mention(parts)) is None:
            return False
        before = parts[:at]
        if before[1:] and QUOTE in before[-2] and before[-1].endswith("?"):
            before.pop()  # a question about a quotation, such as "Is it genuine?"
        after = [each for each in parts[at + 1 :] if not self._repeats(each)]
        return (
            self._is_plain(parts[at], alone=all(each == QUOTE for each in before))
            and all(map(self._introduces_nothing, _until_quotation(reversed(before))))
            and not (after and after[0].startswith(QUOTE))  # an unexplained quotation follows
            and all(map(_changes_the_subject, _until_quotation(after)))
            and not any(holds(each, self.terms.value) for each in after)
            and not any(map(grammar.TAKES_BACK.search, after))
        )

    def is_withdrawn_by(self, next_message: str) -> bool:
        """Whether the user's next message names another value, or takes something back."""
        text = _simplified(next_message[:_MESSAGE_CHARS])
        return self._names_another_value(text) or bool(grammar.TAKES_BACK.search(text))

    def _first_mention(self, sentences: list[str]) -> int | None:
        return next((at for at, s in enumerate(sentences) if holds(s, self.terms.value)), None)

    def _names_another_value(self, text: str) -> bool:
        value = plain(self.terms.value)
        rest = text.replace(value, VALUE)  # "British English" does not also name "English"
        others = (each for each in map(plain, self.listed) if each != value and each in text)
        return any(holds(text if value in each else rest, each) for each in others)

    def _introduces_nothing(self, sentence: str) -> bool:
        if self._is_plain(sentence):
            return True
        if len(sentence) > _SENTENCE_CHARS or not grammar.ABOUT_THE_USER.fullmatch(sentence):
            return False
        return not (grammar.INTRODUCES.search(sentence) or grammar.QUALIFIES.search(sentence))

    def _repeats(self, sentence: str) -> bool:
        return holds(sentence, self.terms.value) and self._is_plain(sentence)

    def _is_plain(self, sentence: str, *, alone: bool = False) -> bool:
        """Whether the sentence fits the grammar. A bare value ("Weekly.") must also be `alone`."""
        if len(sentence) > _SENTENCE_CHARS:
            return False
        form = grammar.RECURRING.sub(r"\1\2 reports", sentence)
        form = form.replace(plain(self.terms.value), VALUE)
        for limit in self._limits():
            form = re.sub(limit, LIMIT, form, flags=re.VERBOSE)
        form = re.sub(rf"\b{_any_of(_KNOWN_VALUES)}\b", OTHER, form)
        if self.terms.attribute not in attributes.DEFAULTS:
            name = re.findall(r"[a-z0-9]+", self.terms.attribute)
            form = re.sub(rf"\b{_any_of(name)}(?: {_any_of(name)})*\b", NAME, form)
        return not grammar.ONE_REQUEST.search(form) and bool(
            grammar.STATEMENT.fullmatch(form) or (alone and grammar.FRAGMENT.fullmatch(form))
        )

    def _limits(self) -> Iterable[str]:
        """Yield patterns for the proposal's scope, conditions and dates: "for project Cedar"."""
        terms = self.terms
        fields = [*terms.scope, *terms.conditions, *map(str, terms.conditions.values())]
        words = re.findall(r"[\w']+", _simplified(" ".join(fields)))
        if words := [each for each in words if not passages.limiting(each)]:  # such as "never"
            word, filler = _any_of(words), r"(?:the|my|is|are)"
            yield rf"""\b(?:for|in|on|when|whenever|if|while)(?:\ {filler})*\ {word}
                (?:[\ -](?:{word}|{filler}))*\b"""
        if terms.valid_from:
            yield rf"\b(?:from|starting(?:\ in|\ on)?|as\ of)(?:\ {grammar.DATE}\b)+"
        if terms.valid_until:
            yield rf"\b(?:until|till|through)(?:\ {grammar.DATE}\b)+"


def _own_words(message: str, quoted: list[Span]) -> str:
    """Return the message with QUOTE in place of each quotation and each indented line."""
    indented = (line.span() for line in _INDENTED_LINE.finditer(message) if line[0].strip())
    pieces = []
    for (start, end), is_quoted in quotation.split((0, len(message)), sorted([*quoted, *indented])):
        piece = message[start:end]
        if not is_quoted:
            pieces.append(_PLACEHOLDER.sub("\ufffd", piece))
        elif message[start - 1 : start] in ("", "\n") and message[end : end + 1] in "\r\n":
            pieces.append(f"\n\n{QUOTE}\n\n")  # whole lines are a paragraph of their own
        else:
            pieces.append(f"{QUOTE}." if piece[-2:-1] in (".", "!", "?") else QUOTE)
    return "".join(pieces)


def _simplified(text: str) -> str:
    return plain(text).replace("\u2019", "'").replace("**", "")


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(set(words), reverse=True)))})"


def _until_quotation(sentences: Iterable[str]) -> Iterable[str]:
    """Stop at the first quotation: beyond it, "this" and "says" refer to the quotation."""
    return takewhile(lambda sentence: QUOTE not in sentence, sentences)


def _changes_the_subject(sentence: str) -> bool:
    if len(sentence) > _SENTENCE_CHARS or not grammar.NEW_SUBJECT.match(sentence):
        return False
    return not (grammar.REFERS_BACK.search(sentence) or grammar.QUALIFIES.search(sentence))
