"""Returning a case's descendant records to use, by a person's decision."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.expressions import RawSQL

from agents import audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import insert_each
from agents.errors import Conflict, Invalid, TooLarge
from agents.models import Role
from memory.models import Case, Citation, Cover, Record, Ruling
from memory.quarantine import cases, ending, held_calls, restoring

_RESTS_ON_ROOT = """
    WITH RECURSIVE resting(ref) AS (
        SELECT ref FROM memory_cover WHERE case_id = %s AND depth = 0
        UNION SELECT c.record_id FROM resting CROSS JOIN memory_citation c WHERE c.ref = resting.ref
    ) SELECT ref FROM resting
"""


def candidates(case: Case) -> QuerySet[Cover]:
    """Return the covers of descendants that cite, even indirectly, nothing the case names."""
    resting = RawSQL(_RESTS_ON_ROOT, [case.id])  # noqa: S611 - a constant, with a parameter
    # EXCEPT, as PostgreSQL runs a large NOT IN as a scan for each row.
    citing = case.covers.filter(ref__in=resting).values("ref")
    return case.covers.filter(ref__in=_descendants(case).values("ref").difference(citing))


@transaction.atomic
def revalidate(
    *, actor: Actor, case: Case, records: Sequence[str] | None, reason: str, evidence: str
) -> int:
    """Return `records` to use, or with None all `candidates`. Other cases' covers still bind."""
    actor.require(Role.SECURITY)
    case = cases.lock(case)
    if case.state == Case.State.RELEASED:
        raise Conflict("The quarantine is released.", code="wrong_state", state=case.state)
    ending.require_propagated(case)
    covers = candidates(case) if records is None else _chosen(case, set(records))
    event = audit.event(actor, "memory.revalidated", "", case=case.id)
    count = insert_each(event, "subject", covers.values("ref"))
    cases.rule(actor, case, Ruling.Action.REVALIDATED, reason, evidence, count)
    covers.update(revalidated=True)
    locks.exclusive(case.tenant_id)
    restoring.after_return(actor, case)
    held_calls.begin(case)
    return count


def _descendants(case: Case) -> QuerySet[Cover]:
    is_record = Exists(Record.objects.filter(id=OuterRef("ref")))
    return case.covers.filter(is_record, depth__gt=0, revalidated=False)


def _chosen(case: Case, ids: set[str]) -> QuerySet[Cover]:
    if not ids:
        raise Invalid("Choose at least one record.")
    if len(ids) > limits.REVALIDATED_RECORDS:
        raise TooLarge(f"Name at most {limits.REVALIDATED_RECORDS} records at a time.")
    covers = _descendants(case).filter(ref__in=ids)
    if others := sorted(ids - set(covers.values_list("ref", flat=True))):
        raise Conflict(
            "Only a descendant that awaits revalidation can have it. What the quarantine names "
            "returns by a release.",
            code="not_a_descendant",
            records=others,
        )
    covered = case.covers.filter(ref=OuterRef("ref"), revalidated=False)
    resting = Citation.objects.filter(Exists(covered), record_id__in=ids).exclude(ref__in=ids)
    if stuck := sorted(set(resting.values_list("record_id", flat=True))):
        raise Conflict(
            f"{stuck[0]} cites something that stays under this quarantine.",
            code="cites_quarantined",
            records=stuck,
        )
    return covers
