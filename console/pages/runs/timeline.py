"""All that happened in a run, in order. The number of queries does not grow with the run."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Length, Substr

from agents import access
from agents.actors import Actor
from agents.db.bulk import Among
from agents.masking.arguments import masked
from agents.models import Call, Exposure, Run, Source, TaintEvent
from agents.runs.exposures import seen_by
from agents.tools import registry
from console.pages.tools.conditions import in_words

EXCERPT_CHARS = 280
_EXPOSED = {"src": "source", "run": "other_run", "snp": "snapshot"}  # by the prefix of the id


class Moment(NamedTuple):
    at: datetime
    kind: str
    id: Any


class Entry(NamedTuple):
    at: datetime
    kind: str
    row: Any
    tainted: bool  # whether the run was tainted by then


class Moments:
    """A run's events as times and ids, for a paginator. No row past the page's end is read."""

    def __init__(self, run: Run) -> None:
        self._run, self._seen = run, _seen(run)
        self._ends = [Moment(at, kind, None) for kind, at in _ends(run).items() if at]

    def __len__(self) -> int:
        kinds: list[QuerySet[Any]] = [*self._seen, *_events(self._run).values()]
        first, *rest = (rows.order_by().values_list(Value(1)) for rows in kinds)
        return 1 + first.union(*rest, all=True).count() + len(self._ends)

    def __getitem__(self, page: slice) -> list[Moment]:
        run = self._run
        found = [Moment(run.created_at, "started", None)]
        # What the run began with is listed at its start.
        for seen in self._seen:
            for at, ref in seen.order_by("at", "id").values_list("at", "ref")[: page.stop]:
                found.append(Moment(max(at, run.created_at), _EXPOSED.get(ref[:3], "memory"), ref))
        for kind, rows in _events(run).items():
            earliest = rows.order_by("created_at", "pk").values_list("created_at", "pk")
            found += [Moment(at, kind, id) for at, id in earliest[: page.stop]]
        return sorted(found + self._ends, key=lambda moment: moment.at)[page]


def entries(
    actor: Actor, run: Run, shown: Sequence[Moment], *, tainted_at: datetime | None
) -> list[Entry]:
    sources = Source.objects.filter(tenant_id=run.tenant_id).defer("text")
    sources = sources.annotate(excerpt=Substr("text", 1, EXCERPT_CHARS), length=Length("text"))
    sources = sources.select_related("call", "run").defer("call__arguments", "call__content")
    others = Run.objects.filter(tenant_id=run.tenant_id).only("planner")
    loaded = {
        kind: rows.in_bulk([moment.id for moment in shown if moment.kind == kind])
        for kind, rows in {"source": sources, "other_run": others, **_events(run)}.items()
    }
    tools = registry.look_up(
        run.tenant_id, (row.tool for kind in ("call", "plan") for row in loaded[kind].values())
    )
    for plan in loaded["plan"].values():
        plan.rules = in_words(plan.arguments, tools[plan.tool].label)
    privacy = access.Privacy(actor)
    for source in loaded["source"].values():
        source.hidden = privacy.hides_source(source)
    for call in loaded["call"].values():
        call.hidden = privacy.hides_call(call)
        arguments = (
            None if call.hidden else masked(call.arguments, tools[call.tool].label.secret_arguments)
        )
        call.shown_arguments = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    return [
        Entry(at, kind, loaded.get(kind, {}).get(id, id), bool(tainted_at and at >= tainted_at))
        for at, kind, id in shown
    ]


def taints(run: Run) -> QuerySet[TaintEvent]:
    """Return the run's taint events in order, each with the `tool` that caused it, if any."""
    tool = Call.objects.filter(id=OuterRef("ref")).values("tool")
    return run.taint_events.annotate(tool=Subquery(tool)).order_by("id")


def _seen(run: Run) -> list[QuerySet[Any]]:
    """Return the run's own exposures, and the writers of the stores that it read, each `at` a time.

    A read is a hand-off from the store's log, whose entries name the writers.
    """
    named, is_read = seen_by(run, direct=True).exclude(ref=""), Q(ref__startswith="call_")
    reads = Exposure.objects.filter(Among(list(named.filter(is_read).values_list("id", flat=True))))
    later = reads.filter(from_log=OuterRef("log"), from_position__gte=OuterRef("position"))
    writes = Exposure.objects.filter(Exists(later), log__in=reads.values("from_log"))
    writers = writes.filter(ref__startswith="run_").exclude(ref=run.id)
    return [
        _first_of_each(named.exclude(is_read)).annotate(at=F("created_at")),
        _first_of_each(writers).annotate(
            at=Subquery(later.order_by("id").values("created_at")[:1])
        ),
    ]


def _first_of_each(rows: QuerySet[Exposure]) -> QuerySet[Exposure]:
    return Exposure.objects.filter(id__in=rows.values("ref").annotate(at=Min("id")).values("at"))


def _ends(run: Run) -> dict[str, datetime | None]:
    return {"paused": run.paused_at, "ended": run.ended_at}


def _events(run: Run) -> dict[str, QuerySet[Any]]:
    return {
        "call": run.calls.defer("content").select_related("plan__standing"),
        "plan": run.plans.filter(standing=None, grantor=""),
        "reader": run.readers.select_related("agent"),
        "taint": taints(run),
        "record": run.records.only("run", "created_at", "kind", "rule"),
        "child": run.children.select_related("agent"),
        "branch": run.branches.select_related("agent"),
        "continuation": run.continuations.select_related("agent"),
        "rebuild": run.rebuilt_by.select_related("agent"),
    }
