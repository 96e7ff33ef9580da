"""The sources, records, runs, snapshots and calls that a case touched.

An exposed run was not necessarily steered, and a proposed call did not necessarily take effect.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db import models
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from agents.models import Call, Exposure, LabelVersion, Run, Source
from memory.eligibility import addresses, source_copies
from memory.models import Case, Cover, Reconciliation, Record, Snapshot
from memory.quarantine import cases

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
    exposures: QuerySet[Exposure]
    runs: QuerySet[Run]
    snapshots: QuerySet[Snapshot]
    calls: QuerySet[Call]
    cut: frozenset[str] = frozenset()


def whole(case: Case) -> Reach:
    covers = case.covers.all()
    return Reach(case, covers, exposures(case, covers), runs(case), snapshots(case), calls(case))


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


def exposures(case: Case, covers: QuerySet[Cover]) -> QuerySet[Exposure]:
    """Return the exposures to `covers`, except to revalidated records or after a release."""
    standing = covers.filter(revalidated=False).values("ref")
    return _while_binding(case, Exposure.objects.filter(ref__in=standing))


def runs(case: Case) -> QuerySet[Run]:
    """Return the runs that saw something covered, or are covered themselves."""
    covers = case.covers.all()
    return runs_of(covers, exposures(case, covers))


def runs_of(covers: QuerySet[Cover], seen: QuerySet[Exposure]) -> QuerySet[Run]:
    named = Run.objects.filter(id__in=_of_type(covers, "run").values("ref")).values("id")
    return Run.objects.filter(id__in=seen.values("run_id").union(named))


def snapshots(case: Case, among: QuerySet[Snapshot] | None = None) -> QuerySet[Snapshot]:
    covered = Exists(case.covers.filter(ref=OuterRef("id")))
    saved = Snapshot.objects.filter(run__in=runs(case)) if among is None else among
    return saved.filter(_after_exposure(case) | covered).defer("state")


def calls(case: Case, among: QuerySet[Call] | None = None) -> QuerySet[Call]:
    """Return the calls made after an exposure or now held, annotated with the latest `outcome`."""
    named = Exists(case.covers.filter(ref=OuterRef("run_id")))
    rows = Call.objects.filter(run__in=runs(case)) if among is None else among
    rows = rows.alias(cutoff=exposure_cutoff(case.tenant_id))
    rows = rows.filter(_after_exposure(case, "cutoff") | named | Q(state=State.HELD))
    latest = Reconciliation.objects.filter(call=OuterRef("id")).order_by("-id")
    return rows.annotate(outcome=Subquery(latest.values("outcome")[:1]))


def exposure_cutoff(tenant_id: str) -> models.Case:
    """Return an expression on calls: how many of its run's exposures a call may have acted on.

    That is usually the call's position. But a call that reads a store acts on the store's lineage,
    which reaches the run only after the proposal. So for such a call, exposures count up to its
    result, or without a result up to its end.
    """
    labels = LabelVersion.objects.filter(tenant_id=tenant_id).values_list("tool__name", "fields")
    readers = {name for name, fields in labels if fields.get("reads")}
    read_store = Q(tool__in=readers) & (Q(dispatched_at__isnull=False) | ~Q(content={}))
    seen = Exposure.objects.filter(run=OuterRef("run")).order_by("-position").values("position")
    by_result = Subquery(seen.filter(ref=OuterRef("result_id"))) - 1
    by_end = Subquery(seen.filter(created_at__lte=OuterRef("finished_at"))[:1])
    may_go_on = Q(finished_at=None) | Q(state=State.UNKNOWN)
    return models.Case(
        When(read_store & may_go_on, then=Coalesce(by_result, Subquery(seen[:1]), 0)),
        When(read_store, then=Coalesce(by_result, by_end, 0)),
        default=F("position"),
        output_field=models.IntegerField(),
    )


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
    if case.target_kind == Case.Target.RECORD:
        limits.append(_RECORD_ONLY)
    return [*limits, _UNREPORTED]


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


def _while_binding(case: Case, seen: QuerySet[Exposure]) -> QuerySet[Exposure]:
    return seen.filter(created_at__lte=case.ended_at) if case.state == Case.State.RELEASED else seen


def _after_exposure(case: Case, position: str = "position") -> Exists:
    """Return a condition on calls or snapshots: the run had by then seen something covered."""
    before = Exposure.objects.filter(run=OuterRef("run"), position__lte=OuterRef(position))
    covered = Exists(case.covers.filter(ref=OuterRef("ref"), revalidated=False))
    return Exists(_while_binding(case, before).filter(covered))
