"""Taking an erased user out of recorded audiences. Each only loses entries, so none widens."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import Q, QuerySet

from agents.audiences import mark_changed
from agents.db.bulk import chunks
from agents.gate.audience import UNNAMED, Audience, Entries, User
from agents.models import Call, EndUser, NamedAudience, Run, Source, StoreTotal, StoreWrite
from memory.models import Record, Snapshot

_WITH_AUDIENCE = (Run, Call, Source, StoreWrite, StoreTotal, Record, Snapshot)


def remove(user: EndUser) -> None:
    """Remove the user's name and addresses. The audiences that admins have named stay as they are.

    Lock the tenant exclusively first.
    """
    given = user.runs.order_by().values_list("addresses", flat=True).distinct()
    theirs = User(user.name, tuple(each for addresses in given for each in addresses)).entries
    user.runs.update(addresses=[])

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


def _rewrite(rows: QuerySet[Any], column: str, entries: Entries, to: Callable[[Any], Any]) -> None:
    """Change the column where it holds one of the entries, with one update for each value."""
    quoted = (json.dumps(each, ensure_ascii=False) for each in entries)
    rows = rows.filter(Q(*((f"{column}__contains", each) for each in quoted), _connector=Q.OR))
    ids_by_value: dict[Any, list[Any]] = {}
    for id, value in rows.values_list("pk", column).iterator():
        ids_by_value.setdefault(tuple(value) if isinstance(value, list) else value, []).append(id)
    for value, ids in ids_by_value.items():
        for some in chunks(ids):
            rows.filter(pk__in=some).update(**{column: to(value)})
