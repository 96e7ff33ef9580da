"""The sources, records, runs, snapshots and calls that a case touched.

An exposed run was not necessarily steered, and a proposed call did not necessarily take effect.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeVar

from django.db.models import Count, Exists, F, Model, OuterRef, Q, QuerySet, Subquery

from agents.models import Call, Exposure, Horizon, LabelVersion, Run, Source, StoreWrite
from agents.runs.exposures import exposed
from memory.eligibility import addresses, source_copies
from memory.models import Case, Cover, Reconciliation, Record, Snapshot
from memory.quarantine import cases

M = TypeVar("M", bound=Model)
State = Call.State
STAGES = {
    "proposed": Q(dispatched_at=None),  # it never left the gate
    "dispatched": Q(state__in=[State.DISPATCHED, State.FAILED]),  # no receipt of an effect
    "confirmed": Q(state=State.SUCCEEDED),
    "unknown": Q(state=State.UNKNOWN),
}
UNRECONCILED = Q(dispatched_at__isnull=False) & (
    Q(outcome=None) | Q(outcome=Reconciliation.Outcome.HAPPENED)
)
ROUTINE = Q(decision="allow", state=State.SUCCEEDED)  # a low-risk one needs no reconciling
_TALLIED = {
    **STAGES,
    "unreconciled": UNRECONCILED,
    "routine": UNRECONCILED & ROUTINE,
    "held": Q(state=State.HELD),
}

Tally = dict[str, Counter[str]]


@dataclass(frozen=True)
class Limit:
    """A gap in what the analysis covers. `count` is how many items it affects, if that is known."""

    code: str
    text: str
    count: int | None = None


@dataclass(frozen=True)
class Reach:
    """The rows that a case's figures count. `cut` names the querysets that were truncated."""

    case: Case
    covers: QuerySet[Cover]
    seen: "Seen"
    runs: QuerySet[Run]
    snapshots: QuerySet[Snapshot]
    calls: QuerySet[Call]
    cut: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Seen:
    """Who has seen what a case covers, or would cover."""

    tenant_id: str
    entries: QuerySet[Exposure]  # the exposures to what is covered
    named: QuerySet[Run]  # the runs that are covered themselves
    until: datetime | None = None  # when the case was released

    @classmethod
    def of(cls, case: Case, covers: QuerySet[Cover]) -> Self:
        standing = covers.filter(revalidated=False).values("ref")
        named = Run.objects.filter(id__in=_of_type(covers, "run").values("ref"))
        until = case.ended_at if case.state == Case.State.RELEASED else None
        return cls(case.tenant_id, Exposure.objects.filter(ref__in=standing), named, until)

    def runs(self) -> QuerySet[Run]:
        seen = self._exposed(Run)
        seen = seen.filter(created_at__lte=self.until) if self.until else seen
        return Run.objects.filter(id__in=seen.values("id").union(self.named.values("id")))

    def snapshots(self, covered: QuerySet[Snapshot]) -> QuerySet[Snapshot]:
        ids = self._exposed(Snapshot).values("id").union(covered.values("id"))
        return Snapshot.objects.filter(id__in=ids).defer("state")

    def calls(self) -> QuerySet[Call]:
        """Return the calls that were made after an exposure, or that read an exposed store.

        A read of a store that has no result yet may have gone on past its run's exposure.
        """
        labels = LabelVersion.objects.filter(tenant_id=self.tenant_id)
        readers = {
            name for name, of in labels.values_list("tool__name", "fields") if of.get("reads")
        }
        states = [State.DISPATCHED, State.UNKNOWN]
        reading = Call.objects.filter(tenant_id=self.tenant_id, state__in=states, tool__in=readers)
        still = reading.filter(result=None, run__in=self._exposed(Run)).values("id")
        # A rebuild repeats the entry for a read, but at a place that says nothing of the call.
        own = Exists(Call.objects.filter(id=OuterRef("ref"), run=OuterRef("run")))
        reads = self._exposed(Exposure).filter(own, ref__startswith="call_").values("ref")
        named = Call.objects.filter(run__in=self.named).values("id")
        return Call.objects.filter(
            id__in=self._exposed(Call).values("id").union(reads, still, named)
        )

    def writes(self) -> QuerySet[StoreWrite]:
        named = StoreWrite.objects.filter(run__in=self.named).values("id")
        return StoreWrite.objects.filter(id__in=self._exposed(StoreWrite).values("id").union(named))

    def _exposed(self, model: type[M]) -> QuerySet[M]:
        return exposed(model, self.entries, by=self.until)


def whole(case: Case) -> Reach:
    covers = case.covers.all()
    seen = Seen.of(case, covers)
    return Reach(case, covers, seen, seen.runs(), snapshots(seen, covers), calls(case, seen))


def sources(case: Case) -> QuerySet[Source]:
    return sources_of(case.covers.all())


def sources_of(covers: QuerySet[Cover]) -> QuerySet[Source]:
    return Source.objects.filter(id__in=_of_type(covers, "src").values("ref")).defer("text")


def records(case: Case) -> QuerySet[Record]:
    """Return the covered records, each annotated with its cover's `depth` and `revalidated`."""
    cover = case.covers.filter(ref=OuterRef("id"))
    return Record.objects.filter(id__in=case.covers.values("ref")).annotate(
        depth=Subquery(cover.values("depth")), revalidated=Subquery(cover.values("revalidated"))
    )


def rebuilt(covers: QuerySet[Cover]) -> QuerySet[Record]:
    """Return the rebuilt summaries that still stand in for covered ones."""
    rows = Record.objects.filter(rule="rebuilt", rebuilt_from__in=covers.values("ref"))
    return rows.exclude(superseded_by=F("rebuilt_from"))


def snapshots(seen: Seen, covers: QuerySet[Cover]) -> QuerySet[Snapshot]:
    covered = Snapshot.objects.filter(id__in=_of_type(covers, "snp").values("ref"))
    return seen.snapshots(covered).filter(run__in=seen.runs())


def calls(case: Case, seen: Seen | None = None) -> QuerySet[Call]:
    """Return the calls made after an exposure or now held, annotated with the latest `outcome`."""
    seen = seen or Seen.of(case, case.covers.all())
    held = Call.objects.filter(tenant_id=case.tenant_id, state=State.HELD).values("id")
    ids = seen.calls().values("id").union(held)
    return with_outcomes(Call.objects.filter(id__in=ids, run__in=seen.runs()))


def with_outcomes(rows: QuerySet[Call]) -> QuerySet[Call]:
    latest = Reconciliation.objects.filter(call=OuterRef("id")).order_by("-id")
    return rows.annotate(outcome=Subquery(latest.values("outcome")[:1]))


def tally(reach: Reach) -> Tally:
    """Count the calls of each stage by tool. Finding the calls is costly, so this is one query."""
    figures = {name: Count("id", filter=condition) for name, condition in _TALLIED.items()}
    rows: list[Any] = list(reach.calls.values("tool").annotate(**figures))
    return {name: +Counter({row["tool"]: row[name] for row in rows}) for name in figures}


def counts(reach: Reach, tallied: Tally | None = None) -> dict[str, int]:
    tallied = tallied or tally(reach)
    return {
        **_cover_counts(reach.covers),
        "rebuilt": rebuilt(reach.covers).count(),
        "snapshots": reach.snapshots.count(),
        "exposed": reach.runs.count(),
        **{name: tallied[name].total() for name in (*STAGES, "unreconciled")},
    }


def progress(case: Case) -> dict[str, int]:
    """Count the case's covers, cheaply enough to poll. `frontier` counts the unexpanded ones."""
    return _cover_counts(case.covers.all())


def _cover_counts(covers: QuerySet[Cover]) -> dict[str, int]:
    return covers.aggregate(
        sources=Count("id", filter=Q(ref__startswith="src_")),
        records=Count("id", filter=Q(ref__startswith="mem_")),
        frontier=Count("id", filter=Q(expanded=False)),
        revalidated=Count("id", filter=Q(revalidated=True)),
    )


def coverage(reach: Reach, most: int | None = None) -> list[Limit]:
    """List the gaps in the analysis, so that nobody takes "not traced" for "not affected".

    Counts across the whole tenant stop at `most`.
    """
    case = reach.case
    kept = Source.objects.filter(tenant_id=case.tenant_id)
    own = Record.objects.filter(tenant_id=case.tenant_id)
    counted = [
        Limit(
            "outside_window",
            "Fetches outside the window got the same text as one inside it, so that text counts "
            "as sound and they are not covered. If it is the poison, open a wider case.",
            _outside_window(reach)[:most].count(),
        ),
        Limit(
            "imported",
            "Imported records have no lineage, so none is traced unless a case names it.",
            own.exclude(batch="")[:most].count(),
        ),
        Limit(
            "erased",
            "Erasure and retention have removed the text of records. They are traced by their "
            "lineage, but cannot be read or searched.",
            own.filter(state=Record.State.ERASED)[:most].count(),
        ),
        Limit(
            "sources_erased",
            "Erasure and retention have removed the text of sources. They are still found by "
            "URI and origin, but not by a search of their text.",
            kept.filter(erased_at__isnull=False)[:most].count(),
        ),
        Limit(
            "truncated",
            "Sources were reported only in part, so the model saw text that is not on record.",
            sources_of(reach.covers).filter(truncated=True).count(),
        ),
    ]
    limits = [limit for limit in counted if limit.count]
    if not cases.propagated(case):
        limits.insert(0, Limit("untraced", "Tracing is unfinished. Each count is a lower bound."))
    if before := Horizon.of(case.tenant_id).pruned_before:
        limits.append(Limit("pruned", _PRUNED.format(before)))
    if case.target_kind == Case.Target.RECORD:
        limits.append(_RECORD_ONLY)
    return [*limits, _UNREPORTED]


_PRUNED = (
    "Retention has deleted conversations that were idle from before {:%Y-%m-%d %H:%M} UTC, unless "
    "a memory, a store or a case depended on them. Their sources and calls are not found or "
    "counted, though those calls may have had effects."
)
_RECORD_ONLY = Limit(
    "record_only",
    "The record and its twins are covered, but not what they came from, nor the runs that wrote "
    "them. If the source is poisoned, quarantine that too.",
)
_UNREPORTED = Limit(
    "unreported",
    "Only what harnesses reported is traced. Text that reached a model another way is not.",
)


def _outside_window(reach: Reach) -> QuerySet[Source]:
    """Return the fetches, before the case opened and outside its window, of a text it covers."""
    case = reach.case
    if not (inside := addresses.window(case.since, case.until)):
        return Source.objects.none()
    fetched = addresses.address(case.tenant_id, case.target_kind, case.target).sources
    before = fetched.filter(created_at__lt=case.created_at)
    # A lift can shorten the window, but the sources that were covered stay covered.
    covered = Exists(case.covers.filter(ref=OuterRef("id")))
    same = source_copies.same_text_outside(before, inside, sources_of(reach.covers))
    return same.exclude(covered)


def _of_type(covers: QuerySet[Cover], prefix: str) -> QuerySet[Cover]:
    """Filter covers by id prefix, to avoid looking for many records' ids in another table."""
    return covers.filter(ref__startswith=f"{prefix}_")
