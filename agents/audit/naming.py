"""The names behind the ids in audit rows.

A row stores the names of the staff and agents that it mentions, so an export can be read by
itself. It never stores an end user's name, which must stay erasable: that is looked up on reading.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.db.models import F, Model, Q
from django.db.models.functions import Coalesce

from agents.actors import Actor
from agents.models import Agent, App, EndUser, Key, Member, ReviewGroup

Kinds = Mapping[str, tuple[type[Model], F | Coalesce]]  # an id's prefix -> its table and its name

_STORED: Kinds = {
    "mbr_": (Member, F("name")),
    "agt_": (Agent, F("name")),
    "app_": (App, F("name")),
    "key_": (Key, Coalesce("member__name", "agent__name", "app__name")),  # its holder's name
}
_SHOWN: Kinds = {**_STORED, "usr_": (EndUser, F("name")), "grp_": (ReviewGroup, F("name"))}
_ID = re.compile(r"[a-z]{3}_[0-9a-v]{24}")


def to_store(actor: Actor, subject: str, detail: Mapping[str, Any]) -> dict[str, str]:
    """Return the names that a new row keeps, by id. A row with no such id costs no query."""
    return _look_up(actor, _STORED, _values(subject, detail))


def to_show(actor: Actor, rows: Iterable[tuple[str, Mapping[str, Any]]]) -> dict[str, str]:
    """Return the present name for each id in `rows`: pairs of a subject and its detail."""
    return _look_up(actor, _SHOWN, (value for row in rows for value in _values(*row)))


def ids_named(actor: Actor, name: str) -> list[str]:
    """Return the ids of the members, agents, keys, groups and end user that go by `name`."""
    ids = []
    for model, column in _SHOWN.values():
        rows = model._default_manager.filter(tenant_id=actor.tenant_id).annotate(called=column)
        # Users are many, and their names are as case-sensitive as the harness makes them.
        candidates = rows.filter(Q(called=name) if model is EndUser else Q())
        pairs = candidates.values_list("pk", "called")
        ids += [id for id, called in pairs if called.casefold() == name.casefold()]
    return ids


def _values(subject: str, detail: Mapping[str, Any]) -> Iterator[object]:
    yield subject
    for value in detail.values():
        yield from value if isinstance(value, list) else [value]


def _look_up(actor: Actor, kinds: Kinds, values: Iterable[object]) -> dict[str, str]:
    wanted = defaultdict(set)
    for value in values:
        if isinstance(value, str) and value[:4] in kinds and _ID.fullmatch(value):
            wanted[value[:4]].add(value)
    names: dict[str, str] = {}
    for prefix, ids in wanted.items():
        model, column = kinds[prefix]
        rows = model._default_manager.filter(tenant_id=actor.tenant_id, pk__in=ids)
        names.update(rows.values_list("pk", column))
    return names
