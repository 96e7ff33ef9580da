"""All that happened in a run, in order. The number of queries does not grow with the run."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Length, Substr

from agents.calls.masking import masked
from agents.models import Call, Run, Source, TaintEvent
from agents.tools import registry
from console.pages.plans.wording import in_words

EXCERPT_CHARS = 280
_EXPOSED = {"src": "source", "run": "answer"}  # by the prefix of the id


class Moment(NamedTuple):
    at: datetime
    kind: str
    id: Any


class Entry(NamedTuple):
    at: datetime
    kind: str
    row: Any
    tainted: bool  # the run was, by then


def moments(run: Run) -> list[Moment]:
    """Times and ids only, so that a long run can be paged before its text is read."""
    found = [Moment(run.created_at, "started", None)]
    # What came from a related run or a store stands where it arrived, not where it was written.
    for at, ref in run.exposures.order_by("position").values_list("created_at", "ref"):
        found.append(Moment(at, _EXPOSED.get(ref[:3], "memory"), ref))
    for kind, rows in _events(run).items():
        found += [Moment(at, kind, id) for at, id in rows.values_list("created_at", "pk")]
    found += [Moment(at, kind, None) for kind, at in _ends(run).items() if at]
    return sorted(found, key=lambda moment: moment.at)


def entries(run: Run, shown: Sequence[Moment], *, tainted_at: datetime | None) -> list[Entry]:
    sources = Source.objects.filter(tenant_id=run.tenant_id).defer("text")
    sources = sources.annotate(excerpt=Substr("text", 1, EXCERPT_CHARS), length=Length("text"))
    loaded = {
        kind: rows.in_bulk([moment.id for moment in shown if moment.kind == kind])
        for kind, rows in {"source": sources, **_events(run)}.items()
    }
    tools = registry.look_up(
        run.tenant_id, (row.tool for kind in ("call", "plan") for row in loaded[kind].values())
    )
    for plan in loaded["plan"].values():
        plan.rules = in_words(plan.arguments, tools[plan.tool].label)
    for call in loaded["call"].values():
        arguments = masked(call.arguments, tools[call.tool].label.secret_arguments)
        call.shown_arguments = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    return [
        Entry(at, kind, loaded.get(kind, {}).get(id, id), bool(tainted_at and at >= tainted_at))
        for at, kind, id in shown
    ]


def taints(run: Run) -> QuerySet[TaintEvent]:
    """In order, each with the `tool` whose call caused it, if one did."""
    tool = Call.objects.filter(id=OuterRef("ref")).values("tool")
    return run.taint_events.annotate(tool=Subquery(tool)).order_by("id")


def _ends(run: Run) -> dict[str, datetime | None]:
    return {"paused": run.paused_at, "ended": run.ended_at}


def _events(run: Run) -> dict[str, QuerySet[Any]]:
    return {
        "call": run.calls.defer("content").select_related("plan__standing"),
        "plan": run.plans.filter(standing=None),
        "reader": run.readers.select_related("agent"),
        "taint": taints(run),
        "record": run.records.only("run", "created_at", "kind", "rule"),
        "child": run.children.select_related("agent"),
        "continuation": run.continuations.select_related("agent"),
        "rebuild": run.rebuilt_by.select_related("agent"),
    }
