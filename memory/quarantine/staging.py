"""Writing a large case's covers and watches in short transactions, before the case itself.

They bind nothing until the case's row exists. So the transaction that opens the case stays short,
and the whole case still binds at that one commit.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from agents.actors import Actor
from agents.models import Role
from agents.worker.time_slices import Pace
from memory.models import Case, Cover, Watch
from memory.quarantine.targets import Target, scope_of

LARGE = 500  # covers


@dataclass(frozen=True)
class Stage:
    case_id: str
    watched: set[str]  # see `Scope.watched`


@contextmanager
def staged(actor: Actor, target: Target) -> Iterator[Stage | None]:
    """Give a stage for `cases.open_case`, and clear it afterwards if no case was opened on it."""
    actor.require(Role.SECURITY)
    scope, case = scope_of(actor, target), Case(tenant_id=actor.tenant_id)
    covers = [
        (depth, ref)
        for depth, group in enumerate([scope.named, scope.related])
        for rows in group
        for ref in rows.values_list("id", flat=True)
    ]
    if len(covers) < LARGE:
        yield None
        return
    try:
        _insert(Cover, (Cover(case_id=case.id, depth=d, ref=ref) for d, ref in sorted(covers)))
        _insert(Watch, scope.watches(case))
        yield Stage(case.id, scope.watched)
    finally:
        if not Case.objects.filter(id=case.id).exists():
            for model in (Cover, Watch):
                model.objects.filter(case_id=case.id).delete()


def _insert(model: Any, rows: Iterator[Any]) -> None:
    pace = Pace()
    for first in rows:
        with pace.transaction() as size:
            model.objects.bulk_create(chain([first], islice(rows, size)), ignore_conflicts=True)
