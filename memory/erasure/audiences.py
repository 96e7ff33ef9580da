"""Taking an erased user out of recorded audiences. Each only loses entries, so none widens."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import Q, QuerySet

from agents.audiences import mark_changed
from agents.db import locks
from agents.gate.audience import UNNAMED, Audience, Entries, User
from agents.models import Call, EndUser, NamedAudience, Run, Source, StoreTotal, StoreWrite
from agents.worker.time_slices import Pace
from memory.models import Record, Snapshot

_WITH_AUDIENCE = (Run, Call, Source, StoreWrite, StoreTotal, Record, Snapshot)


def remove(user: EndUser) -> None:
    """Remove the user's name and addresses. The audiences that admins have named stay as they are.

    Rows are found without a lock, and changed in short transactions.
    """
    given = user.runs.order_by().values_list("addresses", flat=True).distinct()
    theirs = User(user.name, tuple(each for addresses in given for each in addresses)).entries

    def from_audience(audience: Audience) -> Audience:
        return audience.without(theirs)

    def from_list(entries: Iterable[str]) -> list[str]:
        return [each for each in entries if each not in theirs]

    tenant = {"tenant_id": user.tenant_id}
    for model in _WITH_AUDIENCE:
        _rewrite(model._default_manager.filter(**tenant), "audience", theirs, from_audience)
    _rewrite(Source.objects.filter(**tenant), "own_audience", theirs, from_list)
    reported = NamedAudience.objects.filter(**tenant, name__startswith=UNNAMED)
    _rewrite(reported, "members", theirs, from_list)
    mark_changed(user.tenant_id)
    user.runs.exclude(addresses=[]).update(addresses=[])  # last, so that all this can be repeated


def _rewrite(rows: QuerySet[Any], column: str, entries: Entries, to: Callable[[Any], Any]) -> None:
    """Change the column where it holds one of the entries, with one update for each value."""
    quoted = (json.dumps(each, ensure_ascii=False) for each in entries)
    rows = rows.filter(Q(*((f"{column}__contains", each) for each in quoted), _connector=Q.OR))
    found, pace = list(rows.values_list("pk", "tenant")), Pace()
    while found:
        with pace.transaction() as size:
            locks.exclusive(found[0][1])
            some, found = rows.filter(pk__in=[id for id, _ in found[:size]]), found[size:]
            ids_by_value: dict[Any, list[Any]] = {}
            for id, value in some.values_list("pk", column):
                key = tuple(value) if isinstance(value, list) else value
                ids_by_value.setdefault(key, []).append(id)
            for value, ids in ids_by_value.items():
                rows.filter(pk__in=ids).update(**{column: to(value)})
