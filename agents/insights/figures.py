"""Counts of calls. The database does the counting, and each function is a query or two."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Count, DurationField, ExpressionWrapper, F, Max, OuterRef, Q, Subquery
from django.db.models.functions import Left, Trunc

from agents.insights import filters
from agents.insights.scope import Scope
from agents.models import Call, TaintEvent

Row = dict[str, Any]
State = Call.State

TOP = 10
TASK_CHARS = 100  # tasks are grouped by this many first characters
WAITS = {
    "Under 1 min": timedelta(minutes=1),
    "1 to 5 min": timedelta(minutes=5),
    "5 to 30 min": timedelta(minutes=30),
    "30 min to 2 h": timedelta(hours=2),
    "2 to 8 h": timedelta(hours=8),
    "Over 8 h": None,
}


def totals(scope: Scope) -> Row:
    overdue = Q(state=State.QUEUED, due_at__lte=scope.until)
    return scope.calls.aggregate(
        **_outcomes(),
        planned=_count(Q(rule__in=["planned", "granted"])),
        observed=_count(filters.OBSERVED),
        # A deadline counts from the moment that it passes, not from when a worker notices.
        expired=_count(filters.UNDECIDED & (Q(state=State.EXPIRED) | overdue)),
        waiting=_count(Q(state=State.QUEUED, due_at__gt=scope.until)),
        unused=_count(filters.DECIDED & Q(state=State.EXPIRED)),
    )


def over_time(scope: Scope, unit: str) -> list[Row]:
    """Count stopped calls for each "hour" or "day" of the period, in UTC, zeros included."""
    counts = _outcomes()
    grouped = scope.calls.filter(filters.STOPPED).values(at=Trunc("created_at", unit, tzinfo=UTC))
    found: dict[datetime, Any] = {row["at"]: row for row in grouped.annotate(**counts)}
    step = timedelta(**{f"{unit}s": 1})
    start = scope.since - (scope.since - datetime.fromtimestamp(0, UTC)) % step
    moments = (start + step * index for index in range((scope.until - start) // step + 1))
    return [found.get(at) or {"at": at, **dict.fromkeys(counts, 0)} for at in moments]


def by_tool(scope: Scope) -> list[Row]:
    rows: Any = scope.calls.values("tool").annotate(**_outcomes())
    return _top(rows.filter(stopped__gt=0), "tool")


def by_task(scope: Scope) -> list[Row]:
    tasks = scope.calls.filter(filters.STOPPED).values(task=Left("run__task", TASK_CHARS))
    rows = tasks.annotate(**_outcomes(), runs=Count("run", distinct=True), latest=Max("run"))
    return _top(rows, "task")


def by_cause(scope: Scope) -> list[Row]:
    """Count the calls that taint stopped, by what first tainted their run, or a relative."""
    events = TaintEvent.objects.filter(
        run__family=OuterRef("run__family"), created_at__lte=OuterRef("created_at")
    )
    first = events.exclude(cause=TaintEvent.Cause.RELATED_RUN).order_by("id")
    called = Subquery(Call.objects.filter(id=OuterRef("ref")).values("tool"))
    rows = scope.calls.filter(filters.STOPPED, ~filters.BY_LIMIT, tainted=True).values(
        cause=Subquery(first.values("cause")[:1]),
        source=Subquery(first.values(called=called)[:1]),
    )
    return _top(rows.annotate(stopped=Count("id")), "cause", "source")


def by_limit(scope: Scope) -> list[Row]:
    """Count the calls that one of the four limits stopped, by tool and rule."""
    rows = scope.calls.filter(filters.STOPPED, filters.BY_LIMIT).values("tool", "rule")
    return _top(rows.annotate(stopped=Count("id")), "tool", "rule")


def observed(scope: Scope) -> list[Row]:
    """Count the calls that the gate would have stopped but for observe mode."""
    rows = scope.calls.filter(filters.OBSERVED).values(
        "tool", "observed_decision", "observed_rule", agent=F("run__agent__name")
    )
    return _top(rows.annotate(stopped=Count("id"), latest=Max("id")), "agent", "tool")


def waits(scope: Scope) -> Row:
    """Summarise how long calls waited for their last approval or their rejection."""
    wait = ExpressionWrapper(F("reviewed_at") - F("created_at"), DurationField())
    decided = scope.calls.filter(filters.DECIDED).annotate(wait=wait)
    within = (Q(wait__lt=most) if most else filters.DECIDED for most in WAITS.values())
    sums = decided.aggregate(**{f"n{index}": _count(each) for index, each in enumerate(within)})
    reached = [0, *sums.values()]
    ordered = decided.order_by("wait").values_list("wait", flat=True)

    def percentile(share: float) -> timedelta | None:
        rank = max(1, math.ceil(reached[-1] * share))
        return next(iter(ordered[rank - 1 : rank]), None)

    return {
        "median": percentile(0.5),
        "slow": percentile(0.9),
        "spread": [
            {"name": name, "decided": reached[index + 1] - reached[index]}
            for index, name in enumerate(WAITS)
        ],
    }


def _outcomes() -> dict[str, Count]:
    return {
        "calls": Count("id"),
        "stopped": _count(filters.STOPPED),
        "reviews": _count(filters.REVIEWED),
        "decided": _count(filters.DECIDED),
        "approved": _count(filters.APPROVED),
        "changed": _count(filters.EDITED),
        "rejected": _count(filters.REJECTED),
        "undecided": _count(filters.UNDECIDED),
        "blocked": _count(filters.BLOCKED),
    }


def _count(condition: Q) -> Count:
    return Count("id", filter=condition)


def _top(rows: Any, *ties: str) -> list[Row]:
    return list(rows.order_by("-stopped", *ties)[:TOP])
