"""Loads a tenant's recent calls and runs for a replay, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce, Length
from django.utils import timezone

from agents import limits
from agents.db.bulk import Among
from agents.gate.arguments import urls_in
from agents.gate.context import Context
from agents.gate.label import Label
from agents.ids import first_id
from agents.insights.replay import reported
from agents.models import (
    AuditEvent,
    Call,
    Edit,
    KnownUrl,
    Plan,
    Run,
    StoreWrite,
)
from agents.models.runs import CONTEXT_FIELDS
from agents.runs import exposures
from agents.runs.places import Place
from agents.text import digest

_CALL_FIELDS = (
    *("id", "run_id", "previous_id", "tool", "created_at", "dispatched_at", "finished_at"),
    *(
        "decision",
        "rule",
        "observed_decision",
        "state",
        "edited",
        "reviewed_at",
        "erased_at",
        "executor",
    ),
    *("tainted", "private", "audience", "arguments", "proposed", "carries", "has_handles"),
)
_RUN_FIELDS = (
    *("id", "created_at", "ended_at", "conversation", "draws_on", "family", "lock", "has_task"),
    *("agent__name", "unattended", "user_id", "user__name", "addresses"),
    *("parent_id", "continues_id", "branch_of_id", "planner_id", "rebuilds_id"),
)


@dataclass(frozen=True)
class History:
    tenant_id: str
    since: datetime
    cut: bool  # there was too much to load, so `since` was moved later
    calls: list[Any]  # named tuples of _CALL_FIELDS, oldest first
    runs: dict[str, Any]  # named tuples of _RUN_FIELDS, by id, oldest first
    plan_values: dict[str, dict[str, Any]]  # by a conversation's first run
    plans: list[Any]  # declared or granted, each with how many waiting calls it `settled`
    gains: list[reported.Gain]
    messages: list[reported.Message]
    results: dict[str, reported.Result]  # by call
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
    origins = {run.conversation for run in runs.values()}
    ours = Q(run__in={*runs, *origins}) | Q(grantor__gt="", run__conversation__in=origins)
    plans = declared.filter(ours, expires_at__gt=since).annotate(
        conversation=F("run__conversation"),
        settled=Count("calls", filter=Q(grantor__gt="", calls__reviewed_at__isnull=False)),
    )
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
        gains=list(reported.gains(list(runs), since)),
        messages=reported.messages(list(runs), since),
        results=reported.results(list(runs), since),
        outputs=reported.outputs(with_output.filter(created_at__gte=since)),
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
