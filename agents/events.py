"""The feed of changes in calls' states, which is a view of the audit log.

Each change has an audit row, and a row gets its place in the hash chain only once it has committed.
So a reader who follows the chain misses nothing, in whatever order transactions commit. A cursor is
a place in the chain and the start of the seal there, which tells a history that a restore replaced.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db.models import Min, OuterRef, QuerySet, Subquery

from agents import limits
from agents.audit import chain
from agents.calls import locking
from agents.errors import Conflict, Invalid
from agents.models import AuditEvent, AuditHead, Call, Restore
from agents.states import State, first_state

NOW = "now"
_CURSOR = re.compile(r"evt_([0-9]{12})([0-9a-f]{8})")
_DECIDED = "call.decided"
_STATES = {f"call.{state}": state for state in State} | {"call.voided": State.QUEUED}


class Events(NamedTuple):
    events: list[dict[str, Any]]
    cursor: str
    more: bool


def read(tenant_id: str, calls: QuerySet[Call], cursor: str, limit: int) -> Events:
    """Return the events of `calls` after `cursor`, which may be empty for the start, or `NOW`.

    One read looks at a bounded stretch of the log, so it can find nothing and yet have `more`.
    """
    locking.lapse_overdue(limits.PAGE_SIZE)  # with the next line, so that no worker is needed
    chain.seal_new()
    head = AuditHead.objects.filter(tenant_id=tenant_id).first()
    if head and not chain.is_signed(head):
        raise Conflict(
            "The audit log's chain is broken, so no event can be added. An admin must verify it.",
            code="chain_broken",
        )
    end = head.sequence if head else 0
    after = end if cursor == NOW else _place(tenant_id, cursor)
    upto = min(end, after + limits.EVENT_SCAN_ROWS)
    # As a filter on `subject`, this would let the planner start from all of the reader's calls.
    run = Subquery(calls.filter(id=OuterRef("subject")).values("run"))
    rows = AuditEvent.objects.filter(
        tenant_id=tenant_id, sequence__range=(after + 1, upto), action__in=[_DECIDED, *_STATES]
    )
    found = list(rows.annotate(run=run).filter(run__isnull=False).order_by("sequence")[:limit])
    if len(found) == limit:
        upto = found[-1].sequence or 0
    return Events(_described(found), _cursor_at(tenant_id, upto), upto < end)


def latest(tenant_id: str) -> str:
    """Return the cursor of the present moment."""
    chain.seal_new()
    head = AuditHead.objects.filter(tenant_id=tenant_id).first()
    return _cursor_at(tenant_id, head.sequence if head else 0)


def _described(rows: Sequence[AuditEvent]) -> list[dict[str, Any]]:
    calls = Call.objects.filter(id__in=[row.subject for row in rows])
    columns = ("id", "executor", "run", "run__user__name", "run__metadata")
    known = {id: rest for id, *rest in calls.values_list(*columns)}
    events = []
    for row in rows:
        executor, run, user, metadata = known[row.subject]
        state = _STATES.get(row.action) or first_state(row.detail["decision"], executor)
        events.append(
            {
                "id": _cursor(row.sequence or 0, row.seal or ""),
                "type": f"call.{state}",
                "at": row.created_at.isoformat(),
                "call": row.subject,
                "run": run,
                "user": user,
                "metadata": metadata,
            }
        )
    return events


def _place(tenant_id: str, cursor: str) -> int:
    """Return a cursor's sequence number, if the log as it is now has that place."""
    if not cursor:
        return 0
    if not (match := _CURSOR.fullmatch(cursor)):
        raise Invalid(f"cursor: must be an earlier answer's cursor, an event's id, or `{NOW}`.")
    if cursor == _cursor_at(tenant_id, place := int(match[1])):
        return place
    restores = Restore.objects.filter(tenant_id=tenant_id, sequence__lt=place)
    raise Conflict(
        "The cursor is another tenant's, or from a time that a restore from backup has undone. "
        "Fetch the calls that you wait for again, and go on from this answer's `cursor`.",
        code="cursor_lost",
        cursor=_cursor_at(tenant_id, restores.aggregate(first=Min("sequence"))["first"] or 0),
    )


def _cursor_at(tenant_id: str, sequence: int) -> str:
    row = AuditEvent.objects.filter(tenant_id=tenant_id, sequence=sequence)
    seal = next(iter(row.values_list("seal", flat=True)), None)
    return _cursor(sequence, seal) if seal else _cursor(0, "0" * 8)


def _cursor(sequence: int, seal: str) -> str:
    return f"evt_{sequence:012}{seal[:8]}"
