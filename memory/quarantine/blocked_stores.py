"""The stores that tools may not read because of a case, and for which users."""

from dataclasses import dataclass

from memory.quarantine.impact import Seen

_PLACE = ("store", "user", "run__user__name", "item")


@dataclass(frozen=True)
class BlockedStore:
    store: str
    user: str | None  # the user's name. None: every user
    items: int | None  # how many of the store's items. None: the whole store


def of(seen: Seen) -> list[BlockedStore]:
    """Return the stores written by a covered run, or by a run that had seen something covered."""
    places = () if seen.until else seen.writes().values_list(*_PLACE).distinct()
    items: dict[tuple[str, str], set[str]] = {}
    for store, user_id, name, item in places:
        items.setdefault((store, name if user_id else ""), set()).add(item)
    return [
        BlockedStore(store, user or None, None if "" in found else len(found))
        for (store, user), found in sorted(items.items())
    ]
