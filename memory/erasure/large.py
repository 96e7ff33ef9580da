"""Erasing in short transactions what is too large for one.

From its commit the erasure holds the tenant (see `agents.erasure_hold`). A worker searches without
any lock, and stores the search and the changes as parts, so that another can go on if it dies. It
searches again, for what agents wrote meanwhile, before it ends the hold and before it ends.
"""

import logging
import time
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from agents import erasure_hold
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import chunks
from agents.ids import new_id
from agents.models import EndUser, Tenant
from agents.worker.time_slices import Pace, run_for
from agents.worker.wake import wake
from memory.erasure import actions, ending, erasure_report, row_redaction, saved_search, targets
from memory.erasure.reach import Reach
from memory.models import Erasure, ErasurePart

TASK = "memory.erase"
SEARCH = "search"  # the action of the part that holds the saved search. It is never applied
PART = 500  # items in one row, and the most in one transaction
LEASE = timedelta(seconds=20)  # if it runs out on a live worker, work is repeated but not lost
TURN_SECONDS = 1  # then the next erasure has its turn
# How long after an erasure falls due a waiting request does the work: before and after a worker
# first took it up. A search in the web process slows every request, so the second is long.
PATIENCE = (timedelta(seconds=5), timedelta(minutes=5))
_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)
_under_way: dict[str, Iterator[None]] = {}  # this worker's erasures, each with its search in memory


def begin_hold(erasure: Erasure) -> None:
    """Hold the erasure's tenant, and wake a worker. Hold the tenant's lock exclusively."""
    Erasure.objects.filter(id=erasure.id).update(holds=True)
    Tenant.objects.filter(id=erasure.tenant_id).update(erasing=True)
    wake(TASK)


@transaction.atomic
def _end_hold(erasure: Erasure) -> None:
    """Pass the hold to the tenant's next erasure, or end it. Give waiting calls their time back."""
    locks.exclusive(erasure.tenant_id)
    if Erasure.objects.filter(id=erasure.id, holds=True).update(holds=False):
        following = _holding(erasure.tenant_id).first()
        Tenant.objects.filter(id=erasure.tenant_id).update(erasing=bool(following))
        until = following.created_at if following else timezone.now()
        erasure_hold.extend_deadlines(erasure.tenant_id, erasure.created_at, until)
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
            Erasure.objects.filter(id=id).update(failed_at=timezone.now())
        del _under_way[id]
    return bool(_under_way)


def wait_for(erasure: Erasure) -> Erasure:
    """Return the erasure once it has ended. If no worker does the work, it is done here."""
    for earlier in list(_holding(erasure.tenant_id).filter(id__lt=erasure.id)):
        wait_for(earlier)
    while not (erasure := Erasure.objects.get(id=erasure.id)).ended_at:
        abandoned = timezone.now() >= erasure.due_at + PATIENCE[bool(erasure.worker)]
        if abandoned and _claim(erasure):
            run_for(float("inf"), steps(erasure))
        else:
            time.sleep(_POLL_SECONDS)
    return erasure


def steps(erasure: Erasure) -> Iterator[None]:
    """Carry the erasure to its end, from wherever it stands. Yield after each transaction."""
    if reach := _search(erasure):
        yield from _apply(erasure)
        yield from _catch_up(erasure, reach)
        if isinstance(target := targets.with_id(erasure.target), EndUser):
            ending.anonymise(target)
        _end_hold(erasure)
        yield from _apply(erasure, index=True)
        yield from _catch_up(erasure, reach)
        erasure.parts.filter(action=SEARCH).delete()
    run_for(float("inf"), _apply(erasure, index=True))  # no pause between the last search and end
    ending.truncate_wal()
    with transaction.atomic():
        if _unfinished().filter(id=erasure.id).update(ended_at=timezone.now()):
            erasure.refresh_from_db()
            ending.log(Actor.system(erasure.tenant_id), erasure)


def _search(erasure: Erasure) -> Reach | None:
    """Return the saved search. If no worker has made one yet, make it and store its changes.

    Return None if another worker has made the last search, and deleted the saved one.
    """
    unsearched = Erasure.objects.filter(id=erasure.id, report=None)
    if unsearched.exists():
        reach = targets.reach_of(targets.with_id(erasure.target), forgetting=erasure.forgetting)
        report, parts = erasure_report.of(reach), _parts(erasure, reach)
        search = ErasurePart(erasure=erasure, action=SEARCH, items=[saved_search.dump(reach)])
        with transaction.atomic():
            if unsearched.update(report=report):
                search.save()
                _store(erasure, parts)
    saved = erasure.parts.filter(action=SEARCH).first()
    return saved_search.load(erasure.tenant_id, saved.items[0]) if saved else None


def _catch_up(erasure: Erasure, reach: Reach) -> Iterator[None]:
    """Erase what has been written since the last search."""
    if parts := _parts(erasure, reach.catch_up()):
        saved = [saved_search.dump(reach)]
        with transaction.atomic():
            if erasure.parts.filter(action=SEARCH).update(items=saved):  # or another has ended it
                _store(erasure, parts)
    yield from _apply(erasure)


def _parts(erasure: Erasure, reach: Reach) -> list[ErasurePart]:
    """Redact staff's notes, and return the other changes that `reach` needs."""
    row_redaction.staff_notes(Actor.system(erasure.tenant_id), reach)
    return [
        ErasurePart(erasure=erasure, action=action, items=some)
        for action, items in actions.plan(reach).items()
        for some in chunks(items, PART)
    ]


def _store(erasure: Erasure, parts: list[ErasurePart]) -> None:
    ErasurePart.objects.bulk_create(parts, 50)
    total = F("total") + sum(len(part.items) for part in parts)
    Erasure.objects.filter(id=erasure.id).update(total=total)


def _apply(erasure: Erasure, *, index: bool = False) -> Iterator[None]:
    """Make the stored changes that answers can show, and with `index` those to the index too."""
    actor, paces = Actor.system(erasure.tenant_id), {a: Pace(most=PART) for a in actions.APPLY}
    parts = erasure.parts.exclude(action__in=[SEARCH] if index else [SEARCH, actions.UNINDEX])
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
            Erasure.objects.filter(id=erasure.id).update(done=done, due_at=lease, failed_at=None)
        yield


def _unfinished() -> QuerySet[Erasure]:
    return Erasure.objects.filter(ended_at=None)


def _holding(tenant_id: str) -> QuerySet[Erasure]:
    return _unfinished().filter(tenant_id=tenant_id, holds=True).order_by("id")


def _ready() -> QuerySet[Erasure]:
    """Return the erasures that nobody works on. A tenant's wait for each other's holds."""
    earlier = _unfinished().filter(tenant=OuterRef("tenant"), holds=True, id__lt=OuterRef("id"))
    free = _unfinished().filter(due_at__lte=timezone.now())
    return free.filter(Q(holds=False) | ~Exists(earlier))


def _claim(erasure: Erasure) -> bool:
    lease = {"worker": new_id("wrk"), "due_at": timezone.now() + LEASE}
    return bool(_ready().filter(id=erasure.id).update(**lease))
