"""Erasing in short transactions what is too large for one.

From its commit the erasure holds the tenant (see `agents.erasure_hold`). A worker searches without
any lock and stores the changes as parts, so that another can go on if it dies. It searches again,
for what agents wrote meanwhile, before it ends the hold and before it ends the erasure.
"""

import logging
import time
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import Among, chunks
from agents.ids import new_id
from agents.models import EndUser, Tenant
from agents.worker.time_slices import Pace, run_for
from agents.worker.wake import wake
from memory.erasure import actions, ending, erasure_report, row_redaction, targets
from memory.erasure.reach import Reach
from memory.models import Erasure, ErasurePart, Record

TASK = "memory.erase"
PART = 500  # items in one row, and the most in one transaction
LEASE = timedelta(seconds=20)  # if it runs out on a live worker, work is repeated but not lost
TURN_SECONDS = 1  # then the next erasure has its turn
# How long after an erasure falls due a waiting request does the work: before and after a worker
# first took it up. A search in the web process slows every request, so the second is long.
PATIENCE = (timedelta(seconds=5), timedelta(minutes=5))
_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)
_under_way: dict[str, Iterator[None]] = {}  # this worker's erasures, each with its search in memory


def hold(erasure: Erasure, *, on: bool) -> None:
    """Begin or end the erasure's hold on its tenant. Hold the tenant's lock exclusively."""
    Erasure.objects.filter(id=erasure.id).update(holds=on)
    holding = _unfinished().filter(tenant_id=erasure.tenant_id, holds=True).exists()
    Tenant.objects.filter(id=erasure.tenant_id).update(erasing=holding)
    wake(TASK)


def advance_all() -> bool:
    """Give each erasure a turn, taking up any that is due. Return whether work is left."""
    for erasure in list(_ready().exclude(id__in=_under_way)):
        if _claim(erasure):
            _under_way[erasure.id] = steps(erasure)
    for id, rest in list(_under_way.items()):
        try:
            if run_for(TURN_SECONDS, rest):
                continue
        except Exception:
            logger.exception("Erasure %s could not go on. A later sweep tries again.", id)
        del _under_way[id]
    return bool(_under_way)


def wait_for(erasure: Erasure) -> Erasure:
    """Return the erasure once it has ended. If no worker does the work, it is done here."""
    while not (erasure := Erasure.objects.get(id=erasure.id)).ended_at:
        abandoned = timezone.now() >= erasure.due_at + PATIENCE[bool(erasure.worker)]
        if abandoned and _claim(erasure):
            run_for(float("inf"), steps(erasure))
        else:
            time.sleep(_POLL_SECONDS)
    return erasure


def steps(erasure: Erasure) -> Iterator[None]:
    """Carry the erasure to its end, from wherever it stands. Yield after each transaction."""
    actor, target = Actor.system(erasure.tenant_id), targets.with_id(erasure.target)
    yield from _apply(erasure, erasure.parts.exclude(action=actions.UNINDEX))  # a dead worker's
    reach = targets.reach_of(target)
    if erasure.report is None:
        row = Erasure.objects.filter(id=erasure.id, report=None)
        row.update(report=erasure_report.of(reach))
    else:
        gone = Record.objects.filter(Among(reach.records), state=Record.State.ERASED, expired=False)
        reach.records.difference_update(gone.values_list("id", flat=True))
    yield from _erase(erasure, reach)
    yield from _erase(erasure, reach.catch_up())
    if isinstance(target, EndUser):
        ending.anonymise(target)
    with transaction.atomic():
        locks.exclusive(erasure.tenant_id)
        hold(erasure, on=False)
    yield from _apply(erasure, erasure.parts.all())
    yield from _erase(erasure, reach.catch_up())
    yield from _apply(erasure, erasure.parts.all())
    ending.truncate_wal()
    with transaction.atomic():
        if _unfinished().filter(id=erasure.id).update(ended_at=timezone.now()):
            erasure.refresh_from_db()
            ending.log(actor, erasure)


def _erase(erasure: Erasure, reach: Reach) -> Iterator[None]:
    """Store the changes that `reach` needs, all or none, and make those that answers can show."""
    row_redaction.staff_notes(Actor.system(erasure.tenant_id), reach)
    planned = actions.plan(reach)
    parts = [
        ErasurePart(erasure=erasure, action=action, items=some)
        for action, items in planned.items()
        for some in chunks(items, PART)
    ]
    with transaction.atomic():
        ErasurePart.objects.bulk_create(parts, 50)
        total = F("total") + sum(map(len, planned.values()))
        Erasure.objects.filter(id=erasure.id).update(total=total)
    yield from _apply(erasure, erasure.parts.exclude(action=actions.UNINDEX))


def _apply(erasure: Erasure, parts: QuerySet[ErasurePart]) -> Iterator[None]:
    actor, paces = Actor.system(erasure.tenant_id), {a: Pace(most=PART) for a in actions.APPLY}
    while first := parts.order_by("id").values_list("id", "action").first():
        id, action = first
        with paces[action].transaction() as size:
            # The index needs no lock of the tenant's, so its agents do not wait for it.
            locks.exclusive(erasure.id if action == actions.UNINDEX else erasure.tenant_id)
            part = ErasurePart.objects.filter(id=id)
            items = part.values_list("items", flat=True).first() or []  # another may have done it
            actions.APPLY[action](actor, items[:size])
            if items[size:]:
                part.update(items=items[size:])
            else:
                part.delete()
            done, lease = F("done") + len(items[:size]), timezone.now() + LEASE
            Erasure.objects.filter(id=erasure.id).update(done=done, due_at=lease)
        yield


def _unfinished() -> QuerySet[Erasure]:
    return Erasure.objects.filter(ended_at=None)


def _ready() -> QuerySet[Erasure]:
    """Return the erasures that nobody works on. A tenant's wait for each other's holds."""
    earlier = _unfinished().filter(tenant=OuterRef("tenant"), holds=True, id__lt=OuterRef("id"))
    free = _unfinished().filter(due_at__lte=timezone.now())
    return free.filter(Q(holds=False) | ~Exists(earlier))


def _claim(erasure: Erasure) -> bool:
    lease = {"worker": new_id("wrk"), "due_at": timezone.now() + LEASE}
    return bool(_ready().filter(id=erasure.id).update(**lease))
