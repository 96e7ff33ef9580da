"""The stores that tools may not read because of a case, and for which users."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet

from agents.models import Exposure, Run, StoreWrite
from memory.models import Case
from memory.quarantine.impact import Reach

_PLACE = ("store", "user", "run__user__name", "item")


@dataclass(frozen=True)
class BlockedStore:
    store: str
    user: str | None  # the user's name. None: every user
    items: int | None  # how many of the store's items. None: the whole store


def of_case(reach: Reach) -> list[BlockedStore]:
    """Return the stores written by a covered run, or by a run that had seen something covered."""
    case = reach.case
    if case.state == Case.State.RELEASED:
        return []
    seen = Exposure.objects.filter(run=OuterRef("run"), position__lte=OuterRef("position"))
    covered = Exists(case.covers.filter(ref=OuterRef("ref"), revalidated=False))
    named = Exists(case.covers.filter(ref=OuterRef("run")))
    writes = _writes(case.tenant_id, reach.runs).filter(Exists(seen.filter(covered)) | named)
    return _grouped(writes.values_list(*_PLACE).distinct())


def after(tenant_id: str, exposed_at: Mapping[str, int]) -> list[BlockedStore]:
    """Return what `of_case` would, for a preview. `exposed_at` is each run's first exposure."""
    writes = _writes(tenant_id, exposed_at).values_list("run", "position", *_PLACE)
    return _grouped(row[2:] for row in writes if row[1] >= exposed_at[row[0]])


def _writes(tenant_id: str, runs: Iterable[Run | str]) -> QuerySet[StoreWrite]:
    return StoreWrite.objects.filter(tenant_id=tenant_id, run__in=runs)


def _grouped(places: Iterable[tuple[str, ...]]) -> list[BlockedStore]:
    items: dict[tuple[str, str], set[str]] = {}
    for store, user_id, name, item in places:
        items.setdefault((store, name if user_id else ""), set()).add(item)
    return [
        BlockedStore(store, user or None, None if "" in found else len(found))
        for (store, user), found in sorted(items.items())
    ]
