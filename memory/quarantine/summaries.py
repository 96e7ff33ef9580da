"""Rebuilding summaries from the parents that are still in use."""

from collections.abc import Sequence
from functools import reduce

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.gate.audience import Audience
from memory.eligibility.quarantines import Quarantines
from memory.models import Case, Citation, Cover, Record
from memory.quarantine import cases
from memory.recall.resolver import Found, Resolver
from memory.records import storing
from memory.rules import admission
from memory.rules.applicability import Situation

SUMMARIES_PER_STEP = 50
NEARBY_COVERS = 2_000


@transaction.atomic
def step(case: Case, size: int = SUMMARIES_PER_STEP) -> bool:
    """Rebuild the case's next few summaries, and return whether there was work to do."""
    case = cases.lock(case)
    if case.rebuild_after is None or case.state == Case.State.RELEASED:
        return False
    locks.share_tenant(case.tenant_id)
    if Quarantines.of(case.tenant_id).propagating:  # it is not yet known which parents are sound
        return False
    batch, case.rebuild_after = _next_batch(case, case.rebuild_after, size)
    summaries = Record.objects.filter(id__in=batch, state=Record.State.ACTIVE)
    current = summaries.exclude(superseded_at__lte=timezone.now())
    rebuild(Actor.system(case.tenant_id), list(current))
    case.save(update_fields=["rebuild_after"])
    return True


def _next_batch(case: Case, after: int, size: int) -> tuple[list[str], int | None]:
    """Return the next covered summaries with a sound parent, and the new cursor (None: done)."""
    # Two conditions, so that an index answers each without reading the cover's row.
    covered = Exists(Cover.objects.filter(case=case, ref=OuterRef("ref")))
    returned = Q(ref__in=case.covers.filter(revalidated=True).values("ref"))
    sound = Citation.objects.filter(~covered | returned, record_id=OuterRef("ref"))
    summary = Record.objects.filter(id=OuterRef("ref"), kind=Record.Kind.SUMMARY)
    due = case.covers.filter(Exists(sound), Exists(summary), depth__gt=0, revalidated=False)
    due = due.filter(id__gt=after).order_by("id")
    # Try nearby covers first: to find the first few of all that remain, the database reads all.
    for rows in (due.filter(id__lte=after + NEARBY_COVERS), due):
        if batch := dict(rows.values_list("id", "ref")[:size]):
            return list(batch.values()), max(batch)
    return [], None


def rebuild(actor: Actor, summaries: Sequence[Record]) -> None:
    """Store a new summary for each that still has a parent in use. Hold the tenant's lock.

    The new summary is those parents' own words. It keeps no word of the old summary, and no lineage
    through the old summary's run.
    """
    for namespace_id in sorted({summary.namespace_id for summary in summaries}):
        storing.lock_namespace(namespace_id)
    quarantines = Quarantines.of(actor.tenant_id)
    entries = [entry for old in summaries if (entry := _rebuilt(old, quarantines))]
    storing.store(entries)
    made = [entry.record for entry in entries]
    audit.record_all(
        [audit.event(actor, "memory.rebuilt", new.id, old=new.rebuilt_from) for new in made]
    )


def _rebuilt(old: Record, quarantines: Quarantines) -> storing.Entry | None:
    ids = list(old.citations.order_by("id").values_list("ref", flat=True))
    namespaces = set(Record.objects.filter(id__in=ids).values_list("namespace_id", flat=True))
    answers = Resolver(quarantines, namespaces, Situation(timezone.now())).resolve(ids)
    sound = {each.record.id: each for each in answers if isinstance(each, Found)}
    if not sound:
        return None
    cited_by: dict[str, list[str]] = {}
    for id, parent in sound.items():
        for claim in parent.claims:
            cited_by.setdefault(claim.text, []).append(id)
    parents = {id: admission.Parent(each.claims, each.record.taints) for id, each in sound.items()}
    proposal = admission.Summary(list(cited_by.items()), parents)
    _, draft = admission.decide(admission.Writer(False, False), proposal)
    if not draft:
        return None
    records = [each.record for each in sound.values()]
    new = storing.record_from(
        draft,
        old.namespace,
        rule="rebuilt",
        rebuilt_from=old.id,
        observed_at=max(record.observed_at for record in records),
        roots=storing.roots_under(records),
        audience=reduce(Audience.narrow, (each.audience for each in records), old.audience),
    )
    twins = Record.objects.filter(claim_key=new.claim_key, namespace_id=old.namespace_id)
    twins = twins.filter(rebuilt_from=old.id).exclude(superseded_by=old.id)
    return None if twins.exists() else storing.Entry(new, draft.cites)
