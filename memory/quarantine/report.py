"""A case as plain data: ids, names, times and digests, and no text that an outsider wrote."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.models import Call, Role, Run, Source
from memory.models import Case, Reconciliation, Record, Snapshot
from memory.quarantine import blocked_stores, cases, graph, impact

Row = dict[str, Any]
SECTIONS = ("sources", "records", "exposed", "snapshots", *impact.STAGES)
_RULING = ("action", "by", "reason", "evidence", "records", "created_at")

# No URI, as its path can carry a payload, and no arguments, as they can repeat one.
_COLUMNS: dict[type, tuple[str, ...]] = {
    Source: ("kind", "origin", "digest", "run"),
    Record: ("kind", "state", "version", "run", "depth", "revalidated"),
    Run: ("agent__name", "user__name", "paused_at", "ended_at"),
    Snapshot: ("run",),
    Call: ("run", "tool", "state", "executor", "dispatched_at", "outcome"),
}


def rows(members: QuerySet[Any]) -> list[Row]:
    """Return the reportable columns of one group's members, in the queryset's order."""
    found = members.values("id", "created_at", *_COLUMNS[members.model])
    return [{name.removesuffix("__name"): row[name] for name in row} for row in found]


def summary(case: Case) -> Row:
    return {
        "id": case.id,
        "state": case.state,
        "propagated": cases.propagated(case),
        "target": {"kind": case.target_kind, "value": case.target},
        "since": case.since,
        "until": case.until,
        "reason": case.reason,
        "opened_by": case.opened_by,
        "reported_call": case.reported_call or None,
        "second_person": case.second_person or cases.second_person_required(case.tenant_id),
        "created_at": case.created_at,
        "ended_at": case.ended_at,
        "rulings": list(case.rulings.order_by("id").values(*_RULING)),
    }


def export(*, actor: Actor, case: Case) -> Row:
    """Return the case's full report. Its `cut` names the lists that were too long to give whole."""
    actor.require(Role.SECURITY)
    most, reach = limits.REPORT_ROWS, impact.whole(case)
    lists = {name: rows(graph.members(case, name).order_by("id")[: most + 1]) for name in SECTIONS}
    made = impact.rebuilt(reach.covers).order_by("id").values("id", "rebuilt_from")
    lists["rebuilt"] = [dict(row) for row in made[: most + 1]]
    findings = Reconciliation.objects.filter(call__in=reach.calls.values("id"))
    lists["reconciliations"] = [finding(each) for each in findings.order_by("id")[: most + 1]]
    audit.record(actor, "quarantine.exported", case.id)
    return {
        "quarantine": summary(case),
        "exported_at": timezone.now(),
        "counts": impact.counts(reach),
        "stores": [asdict(each) for each in blocked_stores.of(reach.seen)],
        "coverage": [asdict(limit) for limit in impact.coverage(reach)],
        "cut": [name for name, found in lists.items() if len(found) > most],
        **{name: found[:most] for name, found in lists.items()},
    }


def finding(reconciliation: Reconciliation) -> Row:
    names = ("outcome", "asked", "by", "evidence", "created_at")
    return {"call": reconciliation.call_id, **{n: getattr(reconciliation, n) for n in names}}
