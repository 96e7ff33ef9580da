"""Moving the old part of an audit log to files.

A file holds the lines that `audit export` prints, and is named after its last entry: NUMBER-SEAL.
It starts with the last entry of the file before it, and its own last entry stays in the database.
So each file can be checked alone, and they lead back from the live log to the first entry, even if
the folder also holds files of a history that a restore replaced.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.audit import chain, export
from agents.errors import Conflict, Invalid, Problem
from agents.models import AuditEvent, DecisionTally, Horizon
from agents.worker.time_slices import Pace, run_for, time_sliced_task
from console.backup import log
from console.backup.saving import replacing, sync_folder
from memory.erasure import pruning, retention
from memory.models import Retention

logger = logging.getLogger(__name__)

ENTRIES = 20_000  # in one file, at most
GATHER = timedelta(days=1)  # so that a quiet tenant gets no more than a file a day
Anchor = tuple[int, str]  # an entry's number and seal


@time_sliced_task("console.archive_audit")
def archive_due() -> bool:
    return run_for(2, steps())


def steps() -> Iterator[None]:
    """Archive and cut each log that has entries older than its tenant keeps history."""
    policies = Retention.objects.exclude(history_days=None).select_related("tenant")
    for kept in list(policies) if settings.AUDIT_ARCHIVE else ():
        try:
            yield from _cut(kept.tenant_id)
            while _settled(kept) and (before := pruning.cutoff(kept)) and _archive(kept, before):
                yield from _cut(kept.tenant_id)
                kept.refresh_from_db()
        except (OSError, Problem) as error:
            logger.error("The audit log of %s cannot be archived: %s", kept.tenant.slug, error)


def check(path: Path) -> list[Anchor]:
    """Verify one file against its name, and return the number and seal of each entry."""
    try:
        with path.open("rb") as file:
            anchors = list(_chained(file))
    except OSError as error:
        raise Invalid(f"Cannot read {path}: {error.strerror}.") from None
    except Invalid as error:
        raise Invalid(f"{path}: {error.detail}") from None
    if not anchors or path.name != _name(anchors[-1]):
        raise Invalid(f"{path} does not end with the entry that it is named after.")
    return anchors


def archived(tenant_id: str, folder: Path) -> Iterator[Anchor]:
    """Verify the files that lead from the live log back to entry 1, and yield their entries."""
    horizon = Horizon.of(tenant_id)
    rows = AuditEvent.objects.filter(tenant_id=tenant_id, sequence=horizon.sequence)
    last = horizon.sequence, rows.values_list("seal", flat=True).first() or ""
    while last[0] > 1:
        anchors = check(folder / _name(last))
        yield from anchors
        if len(anchors) < 2:
            raise Invalid(f"The archive lacks the entries before {last[0]}.")
        last = anchors[0]


def _settled(kept: Retention) -> bool:
    """Return whether the time to correct a mistyped policy has passed."""
    sets = AuditEvent.objects.filter(subject=kept.tenant_id, action="retention.set")
    return not sets.filter(created_at__gt=timezone.now() - retention.INTERVAL).exists()


def _archive(kept: Retention, before: datetime) -> bool:
    """Write the next file if one is due, then move the horizon. Return whether it moved."""
    tenant_id, horizon = kept.tenant_id, Horizon.of(kept.tenant_id)
    tally = DecisionTally.objects.filter(tenant_id=tenant_id).first()  # the metrics' counts
    counted = (horizon.sequence, tally.sequence if tally else 0)
    rows = AuditEvent.objects.filter(tenant_id=tenant_id, sequence__range=counted)
    rows = rows.order_by("sequence")
    times = list(rows.values_list("created_at", flat=True)[:2])
    if len(times) < 2 or max(times) >= before - GATHER:
        return False
    old = list(takewhile(lambda event: event.created_at < before, rows[:ENTRIES]))
    lines = [f"{json.dumps(export.entry(event))}\n".encode() for event in old]
    first_seal = chain.link(horizon.previous_seal, chain.content(old[0]))
    if not chain.is_signed(horizon) or old[0].seal != first_seal:
        raise Conflict("Its first entry is not the one that this install left. Verify the log.")
    *_, (_, previous_seal), last = _chained(lines)
    path = _folder_of(kept.tenant.slug) / _name(last)
    with replacing(path) as file:
        file.writelines(lines)
    check(path)
    moved = Horizon(tenant_id=tenant_id, sequence=last[0], previous_seal=previous_seal)
    with transaction.atomic():
        Horizon.objects.get_or_create(tenant_id=tenant_id)
        unmoved = Horizon.objects.filter(tenant_id=tenant_id, sequence=horizon.sequence)
        signature = chain.signature(moved)
        if not unmoved.update(sequence=last[0], previous_seal=previous_seal, signature=signature):
            return False  # another worker was first
        audit.record(Actor.system(tenant_id), "audit.archived", tenant_id, file=path.name)
    return True


def _cut(tenant_id: str) -> Iterator[None]:
    """Delete the entries before the horizon."""
    horizon, pace = Horizon.of(tenant_id), Pace(most=2000)
    rows = AuditEvent.objects.filter(tenant_id=tenant_id, sequence__lt=horizon.sequence)
    while chain.is_signed(horizon) and (first := rows.order_by("sequence").first()):
        with pace.transaction() as size:
            rows.filter(sequence__lt=(first.sequence or 0) + size).delete()
        yield


def _folder_of(slug: str) -> Path:
    """Return a tenant's folder. The archive's own is never created: it may be a missing mount."""
    folder = Path(settings.HOME, settings.AUDIT_ARCHIVE, slug)
    folder.mkdir(mode=0o700, exist_ok=True)
    sync_folder(folder.parent)
    return folder


def _name(last: Anchor) -> str:
    return f"{last[0]:012}-{last[1]}.jsonl"


def _chained(lines: Iterable[bytes]) -> Iterator[Anchor]:
    """Check that each entry follows from the one before it. Only entry 1 needs none."""
    sequence, seal = 0, ""
    for number, line in enumerate(lines, 1):
        if line.strip():
            entry, claimed, covered = log.parse(number, line)
            follows = (entry.sequence, claimed) == (sequence + 1, chain.link(seal, covered))
            if not follows and (sequence or entry.sequence <= 1):
                raise Invalid(f"Entry {entry.sequence} was altered, or the one before it removed.")
            sequence, seal = entry.sequence, claimed
            yield sequence, seal
