"""What the quarantines of a tenant keep out of use. Hold the tenant's lock while asking."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Length

from agents import audit, limits
from agents.bulk import chunks
from agents.compiled import compiled, insert, update
from agents.gate.decision import RUN_PAUSED, Verdict, deny
from agents.identity.actors import Actor
from agents.models import Run, Source
from agents.runs.context import seen_after
from agents.wake import wake
from memory import lineage
from memory.models import Case, Clearance, Cover, Watch
from memory.models.cases import BINDING

QUARANTINED = "quarantined"  # a case names it
NEEDS_REVALIDATION = "needs_revalidation"  # it came from something that a case names
UNVERIFIED = "unverified"  # its lineage is too large to walk; it is known once workers finish

CHECK_PENDING = deny(
    "quarantine_pending",
    "A quarantine is being traced and may affect this run. Try again shortly.",
    passing=True,
)


def binding_covers() -> QuerySet[Cover]:
    return Cover.objects.filter(case__state__in=BINDING, revalidated=False)


def watch_key(tenant_id: str, kind: str, value: str) -> str:
    """`kind` names a column of Source: digest, uri_key or origin."""
    return audit.keyed(f"{tenant_id} {kind} {value}")


def distinctive(sources: QuerySet[Source]) -> QuerySet[Source]:
    """An error or a few words from another place are no copy of these."""
    long = sources.alias(chars=Length("text")).filter(chars__gte=limits.DISTINCTIVE_CHARS)
    return long.exclude(kind=Source.Kind.TOOL_ERROR)


@dataclass(frozen=True)
class Quarantines:
    """Good for one transaction: under the tenant's lock no case opens or ends."""

    tenant_id: str
    binding: bool
    propagating: bool

    @classmethod
    def of(cls, tenant_id: str) -> Self:
        states = _states(tenant_id)
        return cls(tenant_id, binding=bool(states), propagating=True in states)

    def blocked(self, refs: Collection[str]) -> dict[str, str]:
        """Those of the sources and records `refs` that are out of use, each with the reason."""
        if not (self.binding and refs):
            return {}
        if not self.propagating:
            return _reasons(_covered(list(refs)))
        walk = lineage.walk_up(refs)
        return {
            **dict.fromkeys(() if walk.complete else refs, UNVERIFIED),
            **dict.fromkeys(walk.descended, NEEDS_REVALIDATION),
            **_reasons(walk.covered),
        }

    def objection_to(self, run: Run) -> Verdict | None:
        """Is all that this locked run has seen still eligible?"""
        if not self.binding:
            return None
        clearance = next(iter(_clearance(run.id)), None)
        cleared = clearance.position if clearance else 0
        new = seen_after(run.id, cleared) if run.position > cleared else []
        self._catch_arrivals(new)
        refs = [run.id, *seen_after(run.id, 0)] if self.propagating or run.paused_at else new
        if reasons := set(self.blocked(refs).values()):
            return CHECK_PENDING if reasons == {UNVERIFIED} else RUN_PAUSED
        if new and clearance:
            clearance.position = run.position
            update(clearance, "position")
        elif new:
            insert(Clearance(run_id=run.id, position=run.position))
        return None

    def _catch_arrivals(self, refs: list[str]) -> None:
        """Cover the sources that a standing quarantine was waiting for."""
        sources = [source for chunk in chunks(refs) for source in _arrivals(chunk)]
        by_key: dict[str, list[Source]] = {}
        for source in sources:
            for kind in _WATCHED:
                key = watch_key(self.tenant_id, kind, getattr(source, kind))
                by_key.setdefault(key, []).append(source)
        caught = {
            (watch.case_id, source.id)
            for keys in chunks(by_key)
            for watch in _watches(keys)
            for source in by_key[watch.key]
            if watch.since <= source.created_at <= (watch.until or source.created_at)
        }
        for case_id, ref in sorted(caught):
            if Cover.objects.get_or_create(case_id=case_id, ref=ref)[1]:
                audit.record(Actor.system(self.tenant_id), "quarantine.caught", case_id, source=ref)
                self._watch_for_copies(case_id, ref)
                wake("memory.propagate")

    def _watch_for_copies(self, case_id: str, source_id: str) -> None:
        """A new revision that is caught at its address is then caught anywhere."""
        rows = distinctive(Source.objects.filter(id=source_id))
        for digest, at in rows.values_list("digest", "created_at"):
            key = watch_key(self.tenant_id, "digest", digest)
            if not Watch.objects.filter(case_id=case_id, key=key).exists():
                Watch.objects.create(case_id=case_id, key=key, since=at)


_WATCHED = ("digest", "uri_key", "origin")


@compiled
def _states(tenant_id: str) -> QuerySet[Case, bool]:
    """Whether binding cases are still propagating: none, either or both of False and True."""
    cases = Case.objects.filter(tenant_id=tenant_id, state__in=BINDING)
    frontier = Cover.objects.filter(case=OuterRef("id"), expanded=False)
    return cases.values_list(Exists(frontier), flat=True).distinct()


@compiled
def _clearance(run_id: str) -> QuerySet[Clearance]:
    return Clearance.objects.filter(run_id=run_id)


@compiled
def _arrivals(refs: list[str]) -> QuerySet[Source]:
    return Source.objects.filter(id__in=refs).only(*_WATCHED, "created_at")


@compiled
def _watches(keys: list[str]) -> QuerySet[Watch]:
    return Watch.objects.filter(key__in=keys, case__state__in=BINDING)


@compiled
def _covers(refs: list[str]) -> QuerySet[Cover, tuple[str, int]]:
    return binding_covers().filter(ref__in=refs).order_by("-depth").values_list("ref", "depth")


def _covered(refs: list[str]) -> dict[str, int]:
    return {ref: depth for chunk in chunks(refs) for ref, depth in _covers(chunk)}


def _reasons(depths: dict[str, int]) -> dict[str, str]:
    return {ref: NEEDS_REVALIDATION if depth else QUARANTINED for ref, depth in depths.items()}
