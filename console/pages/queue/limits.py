"""The limits that a waiting call breaks, for its card and for its row in the queue."""

from collections.abc import Iterator
from typing import Any

from django.db.models import F

from agents import limits
from agents.calls import requirements, routing
from agents.calls.facts import Facts
from agents.gate.audience import EVERYONE
from agents.gate.decision import LIMITS, Requirement
from agents.gate.sentences import joined
from agents.models import Call, Source, Tool
from agents.runs.exposures import seen_by
from console.pages.common.base import PageRequest
from console.pages.common.links import link_to
from console.pages.tools.faults import Reading, faults
from memory.evidence.seen_text import order_of
from memory.models import Record


def rules_of(call: Call) -> list[str]:
    """Return the rule that decided a call, and any others that asked for its review."""
    asked = (Requirement.parse(each).rule for each in call.review_rules)
    return list(dict.fromkeys([call.rule, *asked]))


def names_of(call: Call) -> list[str]:
    return [LIMITS[rule] for rule in rules_of(call) if rule in LIMITS]


def for_card(request: PageRequest, call: Call, tool: Tool) -> dict[str, Any]:
    """Judge a waiting call again: its approval will be, and totals and audiences change."""
    if call.state != Call.State.QUEUED:
        return {}
    facts = Facts.load(call, tool)
    read, by_rules = _read(request, call), routing.follows_rules(call)
    awaited = requirements.awaited(call) if by_rules else []
    return {
        "faults": faults(facts.situation, call.tool, facts.label, call.arguments, read),
        "awaited": joined(group.name for group in awaited),
    }


def _read(request: PageRequest, call: Call) -> Iterator[Reading]:
    """Yield the texts with an audience that the run has seen, the oldest first."""
    seen = {"tenant_id": call.tenant_id, "id__in": seen_by(call).values("ref")}
    sources, records = (
        model.objects.filter(**seen).exclude(audience=EVERYONE).order_by("id")
        for model in (Source, Record)
    )
    columns, most = ("created_at", "id", "audience"), limits.EVIDENCE_SOURCES
    rows = [
        *sources.values(*columns, "kind", tool=F("call__tool"))[:most],
        *records.values(*columns)[:most],
    ]
    shown = order_of(call)
    # What the run read itself comes first: a memory's source, for one, stands behind the memory.
    for row in sorted(rows, key=lambda row: (shown.get(row["id"], len(shown)), row["created_at"])):
        if row["id"] in shown:
            yield Reading(_words(row), row["audience"], link_to(request, row["id"]))
        else:
            yield Reading(f"{_words(row)}, which came through a store or a reader", row["audience"])


def _words(row: dict[str, Any]) -> str:
    if "kind" not in row:
        return "a recalled memory"
    if row["tool"]:
        return f"what {row['tool']} returned"
    return f"a text that the agent reported ({Source.Kind(row['kind']).label.lower()})"
