"""Converting stored records into the values that the pure rules in `memory.rules` take."""

from collections.abc import Collection

from django.db.models import QuerySet

from memory.eligibility.quarantines import Quarantines
from memory.models import Record
from memory.rules.claims import Claim
from memory.rules.corrections import FOREVER, Version
from memory.rules.terms import Terms


def terms_of(record: Record) -> Terms:
    return Terms(
        record.subject,
        record.attribute,
        record.value,
        frozenset(record.scope),
        record.conditions,
        record.valid_from,
        record.valid_until,
    )


def version_of(record: Record) -> Version:
    return Version(
        id=record.id,
        kind=record.kind,
        authority=record.authority,
        terms=terms_of(record),
        observed_at=record.observed_at,
        starts=record.valid_from or record.decided_at or record.created_at,
        ends=min(record.valid_until or FOREVER, record.superseded_at or FOREVER),
        number=record.version,
        supersedes=record.supersedes,
        superseded_by=record.superseded_by,
        disputed=record.dispute_id is not None,
    )


def claims_of(record: Record) -> list[Claim]:
    """Return a summary's claims. Any other record is a single claim: its own text."""
    if record.kind == Record.Kind.SUMMARY:
        return [Claim.load(stored) for stored in record.claims]
    caveats = tuple(record.caveats)
    return [Claim(record.text, record.authority, caveats, bases=(record.id,), origin=record.id)]


def preferences(
    quarantines: Quarantines, namespace_id: str, attributes: Collection[str]
) -> list[Version]:
    """Return every eligible preference on these attributes, past and future versions included."""
    records = stored_preferences(namespace_id, attributes)
    blocked = quarantines.blocked([record.id for record in records])
    return [version_of(record) for record in records if record.id not in blocked]


def stored_preferences(namespace_id: str, attributes: Collection[str]) -> QuerySet[Record]:
    return Record.objects.filter(
        namespace_id=namespace_id,
        kind=Record.Kind.PREFERENCE,
        attribute__in=attributes,
        state=Record.State.ACTIVE,
    ).order_by("id")
