"""Applying corrections and disputes to stored records. Hold the namespace's lock throughout."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.errors import Conflict
from agents.models import Source
from memory import versions
from memory.eligibility.quarantines import Quarantines
from memory.models import Dispute, Record
from memory.rules import corrections
from memory.rules.corrections import Placement, Version
from memory.rules.witnesses import revisions


def place(
    record: Record, named: Record | None, quarantines: Quarantines, *, confirmed: bool = False
) -> Placement:
    """Decide what `record` supersedes or disputes, and set its version. Nothing is saved."""
    others, earlier = [], []
    if record.kind == Record.Kind.PREFERENCE:
        others = versions.preferences(quarantines, record.namespace_id, [record.attribute])
        earlier = _version_numbers(record) if others or quarantines.binding else []
    if not (named or others or earlier):
        return Placement()
    rule = corrections.place_confirmed if confirmed else corrections.place
    new = _version(record)
    placement = rule(new, _version(named) if named else None, others)
    if placement.beaten_by:
        raise Conflict(
            "That record has been corrected since. Recall it, and correct the current version.",
            code="superseded",
            superseded_by=placement.beaten_by,
        )
    if named and placement.disputes == [named.id] and quarantines.blocked([named.id]):
        placement = Placement()  # a quarantined record must not block a sound one by a dispute
    if named and record.namespace.shared and (placement.retires or placement.disputes):
        same = _equivalent_records(named)
        placement = replace(
            placement,
            retires=placement.retires and [*placement.retires, *same],
            disputes=placement.disputes and [*placement.disputes, *same],
        )
    if named and record.is_fact and placement.retires:
        # Repeats of the old fact go too, and the new one takes the place of its own earlier copy.
        repeats = [each.id for old in (named, record) for each in _repeats(old)]
        placement = replace(placement, retires=[*placement.retires, *repeats])
    record.version = 1 + max([*earlier, named.version if named else 0])
    return placement


def apply(actor: Actor, record: Record, placement: Placement) -> None:
    """Supersede and dispute the records that `placement` lists. Save `record` first."""
    if placement.retires:
        retire(actor, placement.retires, by=record, at=versions.version_of(record).starts)
    if placement.disputes:
        _raise_dispute(actor, record, placement.disputes)


def retire(actor: Actor, ids: Sequence[str], *, by: Record, at: datetime) -> None:
    for old in Record.objects.filter(id__in=ids):
        old.superseded_by, old.superseded_at = by.id, min(at, old.superseded_at or at)
        old.save(update_fields=["superseded_by", "superseded_at"])
        audit.record(actor, "memory.superseded", old.id, by=by.id, version=old.version)
    if at <= timezone.now():
        withdraw_from_disputes(actor, ids, winner=by.id)
    if by.is_fact:
        _follow_successor(actor, ids, by)


def _follow_successor(actor: Actor, ids: Sequence[str], successor: Record) -> None:
    """Point the held corrections of these facts at their successor, or drop those it outdates.

    Otherwise the user would be asked about them for ever, and no yes would be accepted.
    """
    waiting = Record.objects.filter(tenant_id=successor.tenant_id).exclude(awaits="")
    waiting = waiting.filter(state=Record.State.HELD, supersedes__in=ids)
    for held in waiting.filter(kind=successor.kind, awaits=Record.Awaits.USER):
        if held.observed_at > successor.observed_at and held.claim != successor.claim:
            held.supersedes = successor.id
            held.audience = held.audience.narrow(successor.audience)
        else:
            held.state, held.awaits = Record.State.REJECTED, ""
            audit.record(actor, "memory.rejected", held.id, by=successor.id)
        held.save()


def withdraw_from_disputes(actor: Actor, ids: Sequence[str], *, winner: str = "") -> None:
    """Take these records out of their disputes, and settle any left with under two parties."""
    for dispute in Dispute.objects.filter(records__in=ids).distinct():
        dispute.records.filter(id__in=ids).update(dispute=None)
        left = list(dispute.records.values_list("id", flat=True))
        if len(left) < 2:
            dispute.records.update(dispute=None)
            dispute.winner = left[0] if left else winner
            dispute.settled_at, dispute.settled_by = timezone.now(), actor.name
            dispute.save()
            audit.record(actor, "dispute.settled", dispute.id, winner=dispute.winner)


def _raise_dispute(actor: Actor, record: Record, opponents: Sequence[str]) -> None:
    dispute = Dispute.objects.filter(records__in=opponents).first() or Dispute(
        tenant_id=record.tenant_id, namespace_id=record.namespace_id, parties=[]
    )
    dispute.parties = list(dict.fromkeys([*dispute.parties, *opponents, record.id]))
    dispute.save()
    Record.objects.filter(id__in=[*opponents, record.id], dispute=None).update(dispute=dispute)
    record.dispute = dispute
    audit.record(actor, "dispute.raised", dispute.id, record=record.id, against=list(opponents))


def _equivalent_records(named: Record) -> list[str]:
    """Return other records with the same claim and evidence, which a correction also affects."""
    return [each.id for each in _repeats(named) if revisions(each.roots) == revisions(named.roots)]


def _repeats(record: Record) -> list[Record]:
    rows = Record.objects.filter(claim_key=record.claim_key, namespace_id=record.namespace_id)
    rows = rows.filter(kind=record.kind, state=Record.State.ACTIVE, superseded_by="")
    return [each for each in rows.exclude(id=record.id) if each.claim == record.claim]


def _version_numbers(record: Record) -> list[int]:
    """Return the version numbers of the stored preferences in the record's slot.

    Quarantined ones count too, so that once released they rank as older than this record.
    """
    terms = versions.terms_of(record)
    rows = versions.stored_preferences(record.namespace_id, [record.attribute])
    return [each.version for each in rows if versions.terms_of(each).same_slot(terms)]


def _version(record: Record) -> Version:
    version = versions.version_of(record)
    if record.kind != Record.Kind.OBSERVATION or not record.source_id:
        return version
    source = Source.objects.defer("text", "sealed").get(id=record.source_id)
    version = replace(version, order=(source.created_at, record.passage_start))
    # Unrelated outsiders share one placeholder URI: that of the tool their text came through.
    anonymous = source.uri.startswith("pratique:") and not source.trusted
    return version if anonymous else replace(version, place=source.uri_key, revision=source.digest)
