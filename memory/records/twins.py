"""A record's twins: other records that say the same, which recall would return in its place."""

from collections.abc import Iterable

import regex
from django.db.models import Q, QuerySet

from agents import limits
from agents.db.compiled import compiled
from agents.models import Source
from memory.models import Case, Citation, Record
from memory.models.cases import BINDING
from memory.rules.passages import fold

Kind = Record.Kind
# No other kind has twins: a user may always restate a preference, and each outcome is its own
# event.
_KINDS = (Kind.OBSERVATION, Kind.SUMMARY)
_WORDS = 6  # how many of a passage's words are used to search for wider passages
_COMPARED = ("kind", "namespace", "taints", "claim_key", "text")


def is_twin(record: Record, named: Record) -> bool:
    """Whether `record` makes the same claim as `named`, alone or inside a wider passage.

    Outside the namespace of `named`, only a passage of untrusted text counts, and only if it is too
    long to match by chance. So another person's own words and facts are never twins.
    """
    if record.kind != named.kind or named.kind not in _KINDS:
        return False
    same = record.claim_key == named.claim_key
    claim = _folded(record if same else named)  # an erased record keeps only its claim key
    passage = record.kind == Kind.OBSERVATION and len(claim) >= limits.TELLING_CHARS
    if record.namespace_id == named.namespace_id or (passage and record.taints and named.taints):
        return same or (passage and claim in _folded(record))
    return False


def stored(named: Record) -> set[Record]:
    """Find a record's stored twins.

    The tenant's agents wait while a case opens, so this does not read every record. It looks for
    wider passages only in the record's namespace, and among observations of the same page.
    """
    records = Record.objects.filter(kind=named.kind).exclude(id=named.id).only(*_COMPARED)
    places = [records.filter(claim_key=named.claim_key, tenant_id=named.tenant_id)]
    if named.kind == Kind.OBSERVATION and (words := _rare_words(named.text)):
        wider = records.filter(*(Q(text__icontains=word) for word in words))
        places.append(wider.filter(namespace_id=named.namespace_id))
        if named.source:
            page = Source.objects.filter(tenant_id=named.tenant_id, page_key=named.source.page_key)
            notes = Citation.objects.filter(ref__in=page.values("id"))
            places.append(wider.filter(id__in=notes.values("record")))
    return {each for rows in places for each in rows.iterator() if is_twin(each, named)}


def barred(tenant_id: str, namespace_id: str, new: Iterable[Record]) -> set[str]:
    """Return the claim keys of those `new` records that are twins of a quarantined record."""
    if not (new := [record for record in new if record.kind in _KINDS]):
        return set()
    named = _named_by_cases(tenant_id, namespace_id)
    return {record.claim_key for record in new if any(is_twin(record, each) for each in named)}


@compiled
def _named_by_cases(tenant_id: str, namespace_id: str) -> QuerySet[Record]:
    cases = Case.objects.filter(tenant_id=tenant_id, state__in=BINDING)
    rows = Record.objects.filter(id__in=cases.values("target")).only(*_COMPARED)
    return rows.filter(Q(namespace_id=namespace_id) | Q(taints=True))


def _rare_words(text: str) -> list[str]:
    """Return a few of the text's words, by which a query rules out nearly every other record.

    SQLite ignores case only in ASCII, so a non-ASCII word is used only if there is no other.
    """
    words = sorted(set(regex.findall(r"\w+", text)))  # in `regex`, \w includes combining marks
    words.sort(key=lambda word: (word.isalpha(), -len(word)))  # numbers, then the longest
    return [word for word in words if word.isascii()][:_WORDS] or words[:1]


def _folded(record: Record) -> str:
    return fold(record.text).casefold()
