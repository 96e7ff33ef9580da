"""Telling a repeat of a forgotten record from another fact that has some of the same words."""

from collections.abc import Collection, Iterator

import regex
from django.db.models import Q, QuerySet

from memory.erasure import phrase_rules
from memory.erasure.redaction import Phrases, Redactor
from memory.models import Record
from memory.rules import clauses, passages
from memory.rules.authority import USER

# A number or a sign, with its unit. Here spacing, punctuation and case change the meaning.
_FIGURE = regex.compile(
    r"((?:(?<!\w)-)?[\p{N}\p{Sm}\p{Sc}#%]+(?:[.,/:]\p{N}+)*)(?:\s?([A-Za-z]{1,2})\b)?"
)


def repeats(record: Record, alike: QuerySet[Record]) -> set[str]:
    """Return those of `alike` that state what the record does, or no longer have a text."""
    made, rows = _statements(record.text), alike.values_list("id", "text")
    return {id for id, text in rows if not text or _statements(text) == made}


def sentences(
    records: QuerySet[Record], forgotten: Collection[Record], phrases: Phrases
) -> Iterator[str]:
    """Yield the sentences that hold any of the phrases, of the facts and imports that are to stay.

    One stays unless it makes all of a forgotten record's statements, or shares its passage.
    """
    said = [_statements(each.text) for each in forgotten]
    facts = records.filter(Q(authority=USER) | ~Q(batch=""), kind=Record.Kind.OBSERVATION)
    facts = facts.filter(state__in=(Record.State.ACTIVE, Record.State.HELD))
    search = Redactor(phrases).search
    for fact in facts.only("text", "source", "passage_start", "passage_end").iterator():
        if not search(fact.text)[1] or any(_overlap(fact, each) for each in forgotten):
            continue
        made = _statements(fact.text)
        if not any(each and each <= made for each in said):
            yield from filter(None, (each.rstrip(".!") for each in passages.sentences(fact.text)))


def _statements(text: str) -> set[tuple[object, ...]]:
    """Return a text's statements, in a form that is equal for two spellings of the same one."""
    return {
        (_letters(each), *_FIGURE.findall(each))
        for sentence in passages.sentences(text)
        for each in clauses.statements(sentence)
    }


def _letters(text: str) -> str:
    return "".join(phrase_rules.folded(word[0]) for word in phrase_rules.words_in(text))


def _overlap(one: Record, other: Record) -> bool:
    """Whether two records quote some of the same words of one source."""
    start = max(one.passage_start, other.passage_start)
    return one.source_id == other.source_id and start < min(one.passage_end, other.passage_end)
