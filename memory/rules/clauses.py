"""Widening a passage of the user's own words by the clauses that limit it, and by no others.

What the model left out may be a secret, so the rest of the sentence is not kept by default. A
secret inside a clause that must be kept is cut out of it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import regex

from memory.rules import limiting_words as words
from memory.rules import passages
from memory.rules.passages import Span

GAP = " \u2026 "  # stands for words that were left out

_LINES = ("line", "item")
_STARTS = ("stop", *_LINES)
_BRIEF_WORDS = 6  # a longer clause with "joke" or "last week" is about something else
_WORD = regex.compile(r"\w+")
_WORD_START = regex.compile(r"(?r)[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}'-]*")
_WORD_END = regex.compile(r"(?:['-]?[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}])*")
_NUMBER_START = regex.compile(r"(?r)(?:\d[.,:/]?)*")
_NUMBER_END = regex.compile(r"(?:[.,:/]?\d)*")


class Clause(NamedTuple):
    start: int
    end: int
    text: str
    after: str  # the kind of break before it: see `limiting_words.BREAK`


def widen(place: Span, text: str, *, tainted: bool = False) -> tuple[list[Span], bool]:
    """Return the parts of `text` to keep, in order, and whether its sentence was within reach.

    In a `tainted` run a page may have picked the passage, such as "I have a dog" from "I have a dog
    allergy". So there the whole statement is kept.
    """
    sentence, whole = passages.widen(place, text)
    low, high = max(place[0] - passages.REACH, 0), min(place[1] + passages.REACH, len(text))
    text = text[:high].replace("\u2019", "'")
    start, end = _whole_words(place, text, low)
    clauses = list(_clauses(text, low, high))
    before = [_cut(each, text, each.start, start) for each in clauses if each.start < start]
    after = [_cut(each, text, end, each.end) for each in clauses if each.end > end]
    opening = next((each for each in clauses if each.end > start), Clause(start, end, "", "stop"))
    first, heading = _first(opening, before, text[start:end])
    last = _last(end, after)
    if tainted:
        first = min(first, _statement_start(first, clauses))
        last = _statement_end(last, clauses, text)
    if not words.ENGLISH.search(text, *sentence):  # it is not known what limits what
        near = [each for each in clauses if each.end > sentence[0] and each.start < sentence[1]]
        first = min(
            first, _edge((each for each in near[::-1] if each.start < start), opening).start
        )
        last = max(last, _edge((each for each in near if each.start >= opening.start), opening).end)
    last += text.startswith((".", "!", "?", "\u3002"), last)
    parts = [*heading, *_without_secrets(first, start, text), (start, end)]
    return _joined([*parts, *_without_secrets(end, last, text)], text), whole


def without_secrets_of(about: str, left_out: str) -> str:
    """Drop from `about` each word of a secret in `left_out`, the message less the passage."""
    secrets = " ".join(words.SECRET.findall(left_out))
    hidden = set(_WORD.findall(secrets.casefold()))
    return _WORD.sub(lambda word: "" if word[0].casefold() in hidden else word[0], about).strip()


def says_enough(text: str) -> bool:
    """Whether a text says what it is about. "Minsk" does not, so `about` would give it meaning."""
    return bool(words.FIRST_PERSON.search(text)) or len(text.split()) > 2


def statements(text: str) -> list[str]:
    """Cut a text before each sentence, each line, and each clause that opens with its subject."""
    spans: list[Span] = []
    for clause in _clauses(text.replace("\u2019", "'"), 0, len(text)):
        opens = not spans or clause.after in _STARTS or words.SUBJECT.match(clause.text)
        spans.append((clause.start if opens else spans.pop()[0], clause.end))
    return [text[start:end] for start, end in spans]


def _whole_words(place: Span, text: str, low: int) -> Span:
    """Widen a passage that starts or ends inside a word: "like" in "dislike", "can" in "can't"."""
    start, end = place
    if text[start].isalpha() and (head := _WORD_START.match(text, low, start)):
        start = head.start()
    if text[end - 1].isalpha() and (tail := _WORD_END.match(text, end)):
        end = tail.end()
    if text[start].isdigit() and (head := _NUMBER_START.match(text, low, start)):
        start = head.start()
    if text[end - 1].isdigit() and (tail := _NUMBER_END.match(text, end)):
        end = tail.end()
    return start, end


def _statement_start(start: int, clauses: Sequence[Clause]) -> int:
    """Return where the statement begins: at a clause that opens with its subject."""
    opened = False
    for clause in reversed([each for each in clauses if each.start <= start]):
        if words.SECRET.search(clause.text, 0, start - clause.start):
            break
        if opened and not words.DENIAL.fullmatch(clause.text.rpartition(" ")[2]):  # "I do not, ..."
            break
        start, opened = clause.start, bool(words.SUBJECT.match(clause.text))
        if clause.after in _STARTS:
            break
    return start


def _statement_end(end: int, clauses: Sequence[Clause], text: str) -> int:
    """Return where the statement ends: before the next subject, sentence or secret."""
    for clause in (each for each in clauses if each.end > end):
        is_next = clause.start >= end
        if is_next and (clause.after in _STARTS or words.SUBJECT.search(clause.text)):
            break
        if secret := words.SECRET.search(text, max(end, clause.start), clause.end):
            return end if is_next else secret.start()
        end = clause.end
    return end


def _clauses(text: str, low: int, high: int) -> Iterator[Clause]:
    start, after = low, "stop"
    for gap in words.BREAK.finditer(text, low, high):
        kind = gap.lastgroup or ""
        if kind == "bare" and _runs_on(text[start : gap.start()]):
            continue
        if gap.start() > start:
            yield Clause(start, gap.start(), text[start : gap.start()], after)
        if gap.start() > start or after != "stop":
            after = kind
        start = gap.end()
    if start < high:
        yield Clause(start, high, text[start:high], after)


def _cut(clause: Clause, text: str, start: int, end: int) -> Clause:
    """Return the part of a clause within these bounds. No break comes before a later part."""
    start, end = max(start, clause.start), min(end, clause.end)
    return Clause(start, end, text[start:end].strip(), clause.after * (start == clause.start))


def _edge(clauses: Iterable[Clause], own: Clause) -> Clause:
    """Return the last of `clauses` before one that holds a secret, or is a line of a list."""
    edge = own
    for clause in clauses:
        listed = clause.after == "item" or (":" in clause.text and ":" in own.text)
        if clause != own and (listed or words.SECRET.search(clause.text)):
            break
        edge = clause
    return edge


def _first(opening: Clause, before: list[Clause], passage: str) -> tuple[int, list[Span]]:
    """Return where the kept text starts, and the heading of its list if that must be kept too."""
    start, joint, lead = opening.start, opening.after, ""
    if before and before[-1].start == opening.start:  # the start of the passage's own clause
        lead = (own := before.pop()).text
        plain = words.SECRET.sub("", lead)
        if words.FILLER.fullmatch(lead) or (plain != lead and not words.LIMITER.search(plain)):
            start, lead = own.end, ""
    needs_subject = not words.FIRST_PERSON.search(f"{lead} {passage}")
    for clause in reversed(before):
        if joint == "stop":
            return clause.start if words.PRETENCE.search(clause.text) else start, []
        if joint in _LINES and (heading := _heading(before, clause, needs_subject)):
            return start, heading
        has_subject = bool(words.SUBJECT.search(clause.text))
        if _limits_what_follows(clause.text, joint, needs_subject=needs_subject):
            start = clause.start
        elif has_subject and joint != "and" and not words.FILLER.fullmatch(clause.text):
            break
        needs_subject, joint = needs_subject and not has_subject, clause.after
    return start, []


def _limits_what_follows(text: str, joint: str, *, needs_subject: bool) -> bool:
    if words.SECRET.search(text):
        return bool(words.DEPENDENT.match(text))
    if words.FILLER.fullmatch(text):
        return False
    has_subject, limits = words.SUBJECT.search(text), bool(words.LIMITER.search(text))
    if joint in _LINES:  # a heading with no colon, or a sentence that was wrapped
        return (needs_subject and limits and not has_subject) or _runs_on(text)
    if needs_subject:  # "I hate rock, pop and ...", "My son is six and ..."
        return limits or bool(has_subject and not words.SPEAKER.search(text))
    if joint != "but" and (words.FRAME.search(text) or text.endswith(":")):
        return True
    sets_scene = words.SETTING.match(text) or words.QUALIFIER.match(text)  # "On my days off, ..."
    brief = limits and not has_subject and len(text.split()) < _BRIEF_WORDS
    return joint in ("comma", "bare") and bool(sets_scene or brief)


def _runs_on(text: str) -> bool:
    return bool(words.LINK.fullmatch(text.rpartition(" ")[2]))


def _heading(before: Sequence[Clause], last: Clause, needs_subject: bool) -> list[Span]:
    """Return the line above a list, such as "Things I don't eat:", if the items depend on it."""
    earlier = [each for each in before if each.start <= last.start]
    for at in reversed(range(len(earlier))):
        if earlier[at].text.endswith(":"):
            first = max(n for n in range(at + 1) if not n or earlier[n].after in _STARTS)
            line = " ".join(each.text for each in earlier[first : at + 1])
            if (needs_subject or words.LIMITER.search(line)) and not words.SECRET.search(line):
                return [(earlier[first].start, earlier[at].end)]
            break
    return []


def _last(end: int, after: Sequence[Clause]) -> int:
    """Return where the kept text ends."""
    corrects = False  # the clause before was "no wait", and this one says what holds instead
    for clause in after:
        text = words.SECRET.split(clause.text)[0]  # what follows a secret is about the secret
        stands_alone = bool(words.SUBJECT.search(text)) or text != clause.text
        if corrects or _limits_what_precedes(text, clause.after, stands_alone=stands_alone):
            end, corrects = clause.end, bool(words.CORRECTION.fullmatch(text))
        elif clause.after and (stands_alone or clause.after in _STARTS):
            break
    return end


def _limits_what_precedes(text: str, joint: str, *, stands_alone: bool) -> bool:
    qualifies = bool(words.QUALIFIER.search(text))
    limits = qualifies or bool(words.DENIAL.search(text))
    if not joint:  # the rest of the passage's own clause
        return limits or text.endswith("?")
    if words.DEPENDENT.match(text):  # "If ..., ..." may open a statement of its own
        return not (stands_alone and joint in (*_STARTS, "and"))
    if words.RETRACTION.search(text) and len(text.split()) <= _BRIEF_WORDS:
        return True
    if joint == "but" or words.CONTRAST.match(text):
        denies_it = words.DENIAL.search(" ".join(text.split()[-2:]))  # "..., but I don't"
        return qualifies or bool(denies_it) if stands_alone else limits
    return joint in ("comma", "bare") and not stands_alone and (limits or text.endswith("?"))


def _without_secrets(start: int, end: int, text: str) -> Iterator[Span]:
    for secret in words.SECRET.finditer(text, start, end):
        yield start, secret.start()
        start = secret.end()
    yield start, end


def _joined(parts: Sequence[Span], text: str) -> list[Span]:
    """Join the parts that touch, trim them, and drop those that hold no word."""
    joined: list[Span] = []
    for start, end in parts:
        touches = joined and joined[-1][1] == start
        joined.append((joined.pop()[0] if touches else start, end))
    trimmed = []
    for start, end in joined:
        part = text[start:end]
        if _WORD.search(part) or len(joined) == 1:
            trimmed.append((end - len(part.lstrip()), start + len(part.rstrip())))
    return trimmed or joined
