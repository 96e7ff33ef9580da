"""Saving records. Every new record goes through `store`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from agents import audit
from agents.db import locks
from agents.models import Source
from memory.models import Citation, Namespace, Record
from memory.rules.admission import Draft
from memory.rules.passages import fold
from memory.rules.witnesses import Root
from memory.search import index


@dataclass(frozen=True)
class Entry:
    """An unsaved record, with the ids that it cites and any extra text to index it by."""

    record: Record
    cites: Sequence[str] = ()
    also_found_by: str = ""

    @property
    def indexed(self) -> str:
        return f"{self.record.text}\n{self.record.about or self.also_found_by}".strip()


def lock_namespace(namespace_id: str) -> None:
    """Make a namespace's writers take turns. Take this after the tenant's and the run's locks."""
    locks.exclusive(f"namespace:{namespace_id}")


def claim_key(text: str) -> str:
    return audit.keyed(fold(text).casefold())[:32]


def root_of(source: Source) -> Root:
    return Root(source.id, audit.keyed(source.uri_key)[:16], audit.keyed(source.digest)[:16])


def roots_under(records: Iterable[Record]) -> list[Root]:
    return list(dict.fromkeys(Root(*root) for record in records for root in record.roots))


def record_from(draft: Draft, namespace: Namespace, **provenance: Any) -> Record:
    terms = draft.terms
    return Record(
        tenant_id=namespace.tenant_id,
        namespace=namespace,
        kind=draft.kind,
        state=Record.State.ACTIVE,
        authority=draft.authority,
        taints=draft.taints,
        text=draft.text,
        about=draft.about,
        claim_key=claim_key(draft.text),
        caveats=list(draft.caveats),
        claims=[claim.stored() for claim in draft.claims],
        subject=terms.subject,
        attribute=terms.attribute,
        value=terms.value,
        scope=sorted(terms.scope),
        conditions=dict(terms.conditions),
        valid_from=terms.valid_from,
        valid_until=terms.valid_until,
        follows_seen=draft.follows_seen,
        passage_start=draft.span[0],
        passage_end=draft.span[1],
        **provenance,
    )


def store(entries: Sequence[Entry]) -> None:
    """Save records with their lineage and index entries. The caller has checked eligibility."""
    Record.objects.bulk_create(entry.record for entry in entries)
    Citation.objects.bulk_create(
        Citation(record_id=entry.record.id, ref=ref) for entry in entries for ref in entry.cites
    )
    index.add([(entry.record, entry.indexed) for entry in entries])


def describe(record: Record, about: str) -> None:
    """Give an observation that has none some words to find it by."""
    record.about = about
    record.save(update_fields=["about"])
    index.remove([record.id])
    index.add([(record, Entry(record).indexed)])


def restate(ids: Sequence[str]) -> None:
    """Note that these records were stated again, so that retention counts their age from now."""
    Record.objects.filter(id__in=ids).update(restated_at=timezone.now())
