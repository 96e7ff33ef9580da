"""What the quarantines of a tenant keep out of use. Hold the tenant's lock while asking."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from django.db.models import Exists, Expression, OuterRef, QuerySet

from agents.db.bulk import chunks
from agents.db.compiled import compiled
from agents.gate.decision import RUN_PAUSED, Verdict, deny
from agents.models import Run
from agents.models.runs import LogPosition
from agents.runs import exposures
from memory.eligibility import lineage, watches
from memory.models import Case, Cover
from memory.models.cases import BINDING

QUARANTINED = "quarantined"  # a case names the item
NEEDS_REVALIDATION = "needs_revalidation"  # the item descends from something that a case names
UNVERIFIED = "unverified"  # the item's lineage is too large to walk until workers finish

CHECK_PENDING = deny(
    "quarantine_pending",
    "A quarantine is being traced and may affect this run. Try again shortly.",
    transient=True,
)


def binding_covers() -> QuerySet[Cover]:
    return Cover.objects.filter(case__state__in=BINDING, revalidated=False)


def none_binding() -> Expression:
    """A condition on a tenant's rows: no case of the tenant binds."""
    return ~Exists(Case.objects.filter(tenant=OuterRef("tenant"), state__in=BINDING))


def has_frontier() -> Exists:
    """A condition on cases: a worker has yet to expand some of the case's covers."""
    return Exists(Cover.objects.filter(case=OuterRef("id"), expanded=False))


@dataclass(frozen=True)
class Quarantines:
    """A tenant's quarantines, valid for one transaction: under its lock no case opens or ends."""

    tenant_id: str
    binding: bool
    propagating: bool

    @classmethod
    def of(cls, tenant_id: str) -> Self:
        states = _propagation_states(tenant_id)
        return cls(tenant_id, binding=bool(states), propagating=True in states)

    @classmethod
    def for_run(cls, run: Run) -> Self:
        """Do what `of` does, for a run that is locked in this transaction."""
        if run.no_quarantine:
            return cls(run.tenant_id, binding=False, propagating=False)
        return cls.of(run.tenant_id)

    def blocked(self, refs: Collection[str]) -> dict[str, str]:
        """Map each of `refs` that is out of use to the reason."""
        if not (self.binding and refs):
            return {}
        if not self.propagating:
            return _reasons(_cover_depths(list(refs)))
        walk = lineage.walk_up(refs)
        return {
            **dict.fromkeys(() if walk.complete else refs, UNVERIFIED),
            **dict.fromkeys(walk.descended, NEEDS_REVALIDATION),
            **_reasons(walk.covered),
        }

    def against(self, holder: LogPosition, *refs: str) -> set[str]:
        """Return the reasons why any of `refs`, or anything the holder has seen, is out of use."""
        if not self.binding:
            return set()
        seen, ends = exposures.unchecked(holder)
        watches.catch_arrivals(seen)
        if self.propagating:  # it may yet reach entries that are marked as checked
            seen = list(exposures.seen_by(holder).exclude(ref="").values_list("ref", flat=True))
        if not (reasons := set(self.blocked({*refs, *seen}).values())):
            exposures.mark_checked(ends)
        return reasons

    def denial_for(self, run: Run) -> Verdict | None:
        """Return a denial if the run has seen anything now out of use. Lock the run first."""
        itself = [run.id] if self.propagating or run.paused_at else []
        if reasons := self.against(run, *itself):
            return CHECK_PENDING if reasons == {UNVERIFIED} else RUN_PAUSED
        return None


@compiled
def _propagation_states(tenant_id: str) -> QuerySet[Case, bool]:
    """For the binding cases, return the distinct values of "is still propagating"."""
    cases = Case.objects.filter(tenant_id=tenant_id, state__in=BINDING)
    return cases.values_list(has_frontier(), flat=True).distinct()


@compiled
def _covers(refs: list[str]) -> QuerySet[Cover, tuple[str, int]]:
    return binding_covers().filter(ref__in=refs).order_by("-depth").values_list("ref", "depth")


def _cover_depths(refs: list[str]) -> dict[str, int]:
    return {ref: depth for chunk in chunks(refs) for ref, depth in _covers(chunk)}


def _reasons(depths: dict[str, int]) -> dict[str, str]:
    return {ref: NEEDS_REVALIDATION if depth else QUARANTINED for ref, depth in depths.items()}
