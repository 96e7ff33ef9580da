"""The feed of changes in calls' states, which is a view of the audit log.

Each change has an audit row, and a row gets its place in the hash chain only once it has committed.
So a reader who follows the chain misses nothing, in whatever order transactions commit. A cursor is
a place in the chain and the start of the seal there, which tells a history that a restore replaced.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Min, OuterRef, QuerySet, Subquery

from agents import limits
from agents.audit import chain
from agents.calls import locking
from agents.errors import Conflict, Invalid
from agents.models import AuditEvent, AuditHead, Call, Channel, Horizon, Restore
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
    locking.lapse_overdue(seconds=0.05, tenant_id=tenant_id)  # so that no worker is needed
    chain.seal_new()
    head = AuditHead.objects.filter(tenant_id=tenant_id).first()
    if head and not chain.is_signed(head):
        raise Conflict(
            "The audit log's chain is broken, so no event can be added. An admin must verify it.",
            code="chain_broken",
        )
    end = head.sequence if head else 0
    after = end if cursor == NOW else _place(tenant_id, cursor) if cursor else _start(tenant_id)
    upto = min(end, after + limits.EVENT_SCAN_ROWS)
    # As a filter on `subject`, this would let the planner start from all of the reader's calls.
    run = Subquery(calls.filter(id=OuterRef("subject")).values("run"))
    rows = AuditEvent.objects.filter(
        tenant_id=tenant_id, sequence__range=(after + 1, upto), action__in=[_DECIDED, *_STATES]
    )
    found = list(rows.annotate(run=run).filter(run__isnull=False).order_by("sequence")[:limit])
    if len(found) == limit:
        upto = found[-1].sequence or 0
    answer = Events(_described(found), _cursor_at(tenant_id, upto), upto < end)
    _require_kept(tenant_id, after)  # last, in case a worker deleted some meanwhile
    return answer


def oldest_unposted(tenant_id: str) -> datetime | None:
    """Return the time of the oldest audit entry that some event webhook has yet to pass."""
    cursors = Channel.objects.filter(tenant_id=tenant_id).values_list("cursor", flat=True)
    if not (places := [int(match[1]) for match in map(_CURSOR.fullmatch, cursors) if match]):
        return None
    later = AuditEvent.objects.filter(tenant_id=tenant_id, sequence__gt=min(places))
    oldest: datetime | None = later.aggregate(at=Min("created_at"))["at"]
    return oldest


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
    for row in (each for each in rows if each.subject in known):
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
    if not (match := _CURSOR.fullmatch(cursor)):
        raise Invalid(f"cursor: must be an earlier answer's cursor, an event's id, or `{NOW}`.")
    if cursor == _cursor_at(tenant_id, place := int(match[1])):
        return place
    _require_kept(tenant_id, place)
    restores = Restore.objects.filter(tenant_id=tenant_id, sequence__lt=place)
    restored = restores.aggregate(first=Min("sequence"))["first"] or 0
    raise Conflict(
        "The cursor is another tenant's, or from a time that a restore from backup has undone. "
        "Fetch the calls that you wait for again, and go on from this answer's `cursor`.",
        code="cursor_lost",
        cursor=_cursor_at(tenant_id, max(restored, _start(tenant_id))),
    )


def _start(tenant_id: str) -> int:
    """Return the place after which retention has deleted no event."""
    horizon = Horizon.of(tenant_id)
    return max(horizon.sequence, horizon.last_pruned_event)


def _require_kept(tenant_id: str, place: int) -> None:
    if place < (start := _start(tenant_id)):
        raise Conflict(
            "Retention has deleted events that came after the cursor. Fetch the calls that you "
            "wait for again, and go on from this answer's `cursor`.",
            code="cursor_lost",
            cursor=_cursor_at(tenant_id, start),
        )


def _cursor_at(tenant_id: str, sequence: int) -> str:
    row = AuditEvent.objects.filter(tenant_id=tenant_id, sequence=sequence)
    seal = next(iter(row.values_list("seal", flat=True)), None)
    return _cursor(sequence, seal) if seal else _cursor(0, "0" * 8)


def _cursor(sequence: int, seal: str) -> str:
    return f"evt_{sequence:012}{seal[:8]}"
