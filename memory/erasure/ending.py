"""The last steps of an erasure, whether it took one transaction or many."""

import time

from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.calls import budgets
from agents.db import locks
from agents.models import EndUser
from memory.erasure import audiences
from memory.importing.parse import Memory
from memory.models import Dispute, Erasure, Import, ImportPart

_TRUNCATE_TRIES, _TRUNCATE_PAUSE = 200, 0.1


def anonymise(user: EndUser) -> None:
    """Take away a user's name and addresses. A later user of the same name starts afresh."""
    audiences.remove(user)
    with transaction.atomic():
        locks.exclusive(user.tenant_id)
        Dispute.objects.filter(namespace__user=user).update(settled_by="", evidence="")
        stop_importing(user)
        budgets.forget(user)
        user.name, user.disabled_at = f"erased:{user.id}", timezone.now()
        user.save()


def stop_importing(user: EndUser) -> None:
    """Drop the user's rows that still wait to be stored, in their namespace and in shared ones."""
    shared = {"batch__tenant_id": user.tenant_id, "memories__contains": user.id}
    for part in ImportPart.objects.filter(**shared).iterator(20):
        rest = [row for row in part.memories if Memory(*row).user != user.id]
        dropped = len(part.memories) - len(rest)
        ImportPart.objects.filter(id=part.id).update(memories=rest)
        Import.objects.filter(id=part.batch_id).update(
            total=F("total") - dropped, inactive=F("inactive") + dropped
        )
    imports = Import.objects.filter(namespace__user=user)
    ImportPart.objects.filter(batch__in=imports).delete()
    imports.filter(ended_at=None).update(state=Import.State.STOPPED, ended_at=timezone.now())
    imports.update(file_name="")


def log(actor: Actor, erasure: Erasure) -> None:
    counts = {name: count for name, count in erasure.report.items() if isinstance(count, int)}
    counts |= {f"others_{name}": count for name, count in erasure.report["others"].items()}
    audit.record(actor, "erasure.done", erasure.target, reason=erasure.reason, **counts)


def truncate_wal() -> None:
    """Truncate SQLite's write-ahead log, which still holds the pages with the erased text.

    A truncation keeps writers out while it waits for a reader, so it waits briefly and often.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return
    with connection.cursor() as cursor:
        (timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute("PRAGMA busy_timeout = 20")
        try:
            for _ in range(_TRUNCATE_TRIES):
                cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")  # does the copying, with no lock
                if not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    return
                time.sleep(_TRUNCATE_PAUSE)
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {timeout}")
