"""Loads a tenant's recent calls and runs for a replay, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Exists, Min, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Length
from django.utils import timezone

from agents import limits
from agents.db.bulk import Among
from agents.gate.arguments import urls_in
from agents.gate.audience import Entries
from agents.gate.context import PRIVATE, TAINTED, Context
from agents.gate.label import Label
from agents.ids import first_id
from agents.models import (
    AuditEvent,
    Call,
    Edit,
    Exposure,
    KnownUrl,
    Plan,
    Run,
    Source,
    StoreWrite,
    TaintEvent,
)
from agents.models.runs import CONTEXT_FIELDS
from agents.runs import exposures
from agents.runs.places import Place
from agents.text import digest

Cause = TaintEvent.Cause
# The causes of taint that depend on labels, which a replay therefore works out again.
_DERIVED = (Cause.SOURCE_CALL, Cause.RELATED_RUN, Cause.CONTINUED_RUN, Cause.STORE)
_CALL_FIELDS = (
    *("id", "run_id", "previous_id", "tool", "created_at", "dispatched_at", "finished_at"),
    *("decision", "rule", "state", "edited", "reviewed_at", "erased_at", "executor"),
    *("tainted", "private", "audience", "arguments", "proposed", "carries", "has_handles"),
)
_RUN_FIELDS = (
    *("id", "created_at", "ended_at", "conversation", "family", "lock", "has_task"),
    *("agent__name", "unattended", "user_id", "user__name", "addresses"),
    *("parent_id", "continues_id", "branch_of_id", "planner_id", "rebuilds_id"),
)


class Report(NamedTuple):
    """The first message or result of its kind that a harness reported to a run."""

    run: str
    at: datetime
    private: bool
    readers: Entries | None  # the audience that it stated


@dataclass(frozen=True)
class History:
    tenant_id: str
    since: datetime
    cut: bool  # there was too much to load, so `since` was moved later
    calls: list[Any]  # named tuples of _CALL_FIELDS, oldest first
    runs: dict[str, Any]  # named tuples of _RUN_FIELDS, by id, oldest first
    plan_values: dict[str, dict[str, Any]]  # by a conversation's first run
    plans: list[Plan]  # declared by runs, so no standing plans
    gains: list[tuple[str, datetime, Context]]  # what runs gained that no policy changes
    messages: list[Report]
    results: dict[str, list[Report]]  # by call
    outputs: dict[str, Any]  # by call, for those whose output a prerequisite tests
    stores: list[tuple[Place, Context]]  # as at `since`
    emptied: list[tuple[Place, datetime]]
    known_urls: dict[str, set[str]]  # by call


def calls_since(tenant_id: str, since: datetime) -> QuerySet[Call]:
    """Select a tenant's calls. Listing every state lets the (tenant, state, id) index serve."""
    rows = Call.objects.filter(tenant_id=tenant_id, state__in=Call.State.values)
    return rows.filter(id__gte=_first_id_since("call", since), created_at__gte=since)


def as_proposed() -> Coalesce:
    """Return an expression for a call's arguments before any reviewer edited them."""
    first_edit = Edit.objects.filter(call=OuterRef("id")).order_by("version")
    return Coalesce(Subquery(first_edit.values("before")[:1]), "arguments")


def load(tenant_id: str, labels: Collection[tuple[str, Label]]) -> History:
    """Load the history. `labels` are all those to be replayed: they say what else is needed."""
    earliest = timezone.now() - timedelta(days=limits.REPLAY_DAYS)
    all_runs = Run.objects.filter(tenant_id=tenant_id)
    declared = Plan.objects.filter(tenant_id=tenant_id, standing=None)
    tested = {each.tool for _, label in labels for each in label.requires if each.result}
    with_output = calls_since(tenant_id, earliest).filter(tool__in=tested).exclude(result=None)
    cutoffs = [
        *_cutoff(with_output, "result__text"),
        *_cutoff(calls_since(tenant_id, earliest), "arguments"),
        *_cutoff(all_runs.filter(id__gte=_first_id_since("run", earliest)), "plan_values"),
        *_cutoff(declared.filter(id__gte=_first_id_since("pln", earliest)), "arguments"),
    ]
    since = max(cutoffs, default=earliest)
    described = calls_since(tenant_id, since).annotate(
        proposed=as_proposed(), carries=~Q(content={}), has_handles=Q(as_written__isnull=False)
    )
    newest = described.order_by("-id").values_list(*_CALL_FIELDS, named=True)
    calls: list[Any] = list(newest[: limits.REPLAY_ROWS])[::-1]
    begun = all_runs.filter(id__gte=_first_id_since("run", since), created_at__gte=since)
    wanted = {*begun.values_list("id", flat=True), *(call.run_id for call in calls)}
    rows: Any = all_runs.filter(id__in=wanted).annotate(has_task=~Q(task="")).order_by("id")
    runs = {run.id: run for run in rows.values_list(*_RUN_FIELDS, named=True)}
    reports = _reports(list(runs), since)
    outputs = with_output.filter(created_at__gte=since).values_list("id", "result__text")
    origins = {run.conversation for run in runs.values()}
    plans = declared.filter(run__in={*runs, *origins}, expires_at__gt=since)
    written = StoreWrite.objects.filter(tenant_id=tenant_id, created_at__lt=since)
    left = written.values_list("store", "user", "item", *CONTEXT_FIELDS).distinct()
    emptied = AuditEvent.objects.filter(
        tenant_id=tenant_id, subject=tenant_id, action="store.emptied", created_at__gte=since
    )
    return History(
        tenant_id=tenant_id,
        since=since,
        cut=bool(cutoffs),
        calls=calls,
        runs=runs,
        plan_values=dict(all_runs.filter(id__in=origins).values_list("id", "plan_values")),
        plans=list(plans.order_by("-id")[: limits.REPLAY_ROWS])[::-1],
        gains=[*_first_taints(list(runs)), *_remembered(list(runs))],
        messages=reports.pop(None, []),
        results={id: found for id, found in reports.items() if id},
        outputs={id: _parsed(text) for id, text in outputs},
        stores=[(Place(*row[:3]), Context(*row[3:])) for row in left],
        emptied=[
            (Place(each.detail["store"], each.detail.get("user", "")), each.created_at)
            for each in emptied[: limits.REPLAY_ROWS]
        ],
        known_urls=_known_urls(calls, labels),
    )


def _first_id_since(prefix: str, since: datetime) -> str:
    return first_id(prefix, since - timedelta(seconds=1))  # a row gets its id before its time


def _cutoff(rows: QuerySet[Any], field: str) -> list[datetime]:
    """Return the time from which `rows` fit a replay's limits, in a list. Empty if all fit."""
    newest = rows.order_by("-id").values_list("created_at", Length(field))
    total = 0
    for index, (moment, size) in enumerate(newest[: limits.REPLAY_ROWS + 1]):
        total += size
        if index == limits.REPLAY_ROWS or total > limits.REPLAY_CHARS:
            return [moment + timedelta(microseconds=1)]
    return []


def _first_for_each_run(rows: QuerySet[Any]) -> list[tuple[str, datetime]]:
    return list(rows.values("run").annotate(at=Min("created_at")).values_list("run", "at"))


def _reports(runs: list[str], since: datetime) -> dict[str | None, list[Report]]:
    """Return the runs' results by call, and under None their messages and other content."""
    rows = Source.objects.filter(run__in=runs, created_at__gte=since)
    kinds = rows.exclude(kind=Source.Kind.READER_ANSWER).values_list(
        "call", "run", "private", "own_audience"
    )
    found = defaultdict(list)
    for call, run, private, own, at in kinds.annotate(at=Min("created_at")):
        found[call].append(Report(run, at, private, None if own is None else frozenset(own)))
    return found


def _parsed(text: str) -> Any:
    from agents.insights.replay.cases import _parsed

    return _parsed(text)


def _first_taints(runs: list[str]) -> list[tuple[str, datetime, Context]]:
    """Return when each run was first tainted by anything but a label."""
    # A child's user message with nothing pasted is untrusted only because the child was tainted.
    relayed = Source.objects.filter(
        id=OuterRef("ref"), kind=Source.Kind.USER_MESSAGE, pasted=[], erased_at=None
    )
    derived = Q(cause__in=_DERIVED) | Q(Exists(relayed), cause=Cause.PASTE)
    events = TaintEvent.objects.filter(run__in=runs).exclude(derived)
    return [(run, at, TAINTED) for run, at in _first_for_each_run(events)]


def _remembered(runs: list[str]) -> list[tuple[str, datetime, Context]]:
    remembered = Q(ref__startswith="mem_", indirect=False) | Q(ref__startswith="snp_")
    logs = Run.objects.filter(id__in=runs).values("log")
    moments = [
        *_first_for_each_run(TaintEvent.objects.filter(run__in=runs, cause=Cause.REFUSED_REPORT)),
        *_first_for_each_run(Exposure.objects.filter(remembered, log__in=logs)),
    ]
    return [(run, at, PRIVATE) for run, at in moments]


def _known_urls(calls: list[Any], labels: Iterable[tuple[str, Label]]) -> dict[str, set[str]]:
    fetchers: dict[str, set[str]] = defaultdict(set)
    for tool, label in labels:
        fetchers[tool].update(label.url_arguments)
    urls: dict[str, str] = {}
    fetching = set()
    for call in reversed(calls):
        for url in urls_in(Label(url_arguments=tuple(fetchers[call.tool])), call.proposed):
            if isinstance(url, str) and len(urls) < 4 * limits.REPLAY_ROWS:
                urls[digest(url)] = url
                fetching.add(call.id)
    rows = Call.objects.filter(Among(sorted(fetching)))
    shown = exposures.seen_by(rows, direct=True).values("ref")
    by_source = defaultdict(list)
    listed = KnownUrl.objects.filter(digest__in=urls, source__in=shown)
    for source, key in listed.values_list("source", "digest"):
        by_source[source].append(urls[key])
    known = defaultdict(set)
    for call_id, source in exposures.each_among(rows, by_source, shown=True):
        known[call_id].update(by_source[source])
    return known
