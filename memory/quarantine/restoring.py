"""Repairing memory when covered records return to use. Hold the tenant's lock exclusively."""

from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.db.bulk import insert_each
from memory.eligibility.quarantines import Quarantines, binding_covers
from memory.models import Case, Record
from memory.records import supersession


def after_return(actor: Actor, case: Case) -> None:
    """Undo what was done only because the case's records were out of use."""
    free = case.covers.exclude(Exists(binding_covers().filter(ref=OuterRef("ref")))).values("ref")
    active = Record.objects.filter(tenant_id=case.tenant_id, state=Record.State.ACTIVE)
    # An erased summary never returns, so what was rebuilt from it stays.
    original = Exists(active.filter(id=OuterRef("rebuilt_from")))
    rebuilt = active.filter(original, rule="rebuilt", rebuilt_from__in=free)
    _pass_on_corrections(actor, rebuilt)
    _retire(actor, case, rebuilt.filter(superseded_by=""))
    corrections = active.exclude(supersedes="", superseded_by="").filter(supersedes__in=free)
    _raise_disputes(actor, corrections.filter(superseded_by="", dispute=None))


def _pass_on_corrections(actor: Actor, rebuilt: QuerySet[Record]) -> None:
    """Where a rebuilt summary was corrected, make the correction supersede the original too."""
    for summary in rebuilt.exclude(superseded_by="").exclude(superseded_by=F("rebuilt_from")):
        original = Record.objects.get(id=summary.rebuilt_from)
        if not original.superseded_by and summary.superseded_at:
            correction = Record.objects.get(id=summary.superseded_by)
            supersession.retire(actor, [original.id], by=correction, at=summary.superseded_at)


def _retire(actor: Actor, case: Case, rebuilt: QuerySet[Record]) -> None:
    """Supersede each rebuilt summary by its original."""
    disputed = list(rebuilt.exclude(dispute=None).values_list("id", flat=True))
    supersession.withdraw_from_disputes(actor, disputed)
    event = audit.event(actor, "memory.superseded", "", case=case.id)
    if insert_each(event, "subject", rebuilt.values("id")):
        rebuilt.update(superseded_by=F("rebuilt_from"), superseded_at=timezone.now())


def _raise_disputes(actor: Actor, corrections: QuerySet[Record]) -> None:
    """Raise the disputes that were skipped while the contradicted record was quarantined.

    A preference needs no dispute: what its user said last holds.
    """
    quarantines = Quarantines.of(actor.tenant_id)
    standing = Exists(Record.objects.filter(id=OuterRef("supersedes"), superseded_by=""))
    for record in corrections.filter(standing).exclude(kind=Record.Kind.PREFERENCE):
        named = Record.objects.get(id=record.supersedes)
        placement = supersession.place(record, named, quarantines)
        if placement.disputes and named.state == Record.State.ACTIVE:
            supersession.apply(actor, record, placement)
