"""Erasure of a record, a source or a user. It is complete when it returns, and has no undo."""

from collections.abc import Collection
from typing import Any

from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from agents import access, audit, states
from agents.actors import Actor
from agents.calls import budgets
from agents.db import locks
from agents.db.bulk import Among
from agents.errors import Invalid, NotFound
from agents.models import Call, EndUser, Role, Source
from memory.erasure import audiences, erasure_report, outside_copies, row_redaction, wiping
from memory.erasure import reach as reaches
from memory.erasure.reach import Reach
from memory.importing.parse import Memory
from memory.models import Dispute, Import, ImportPart, Record
from memory.quarantine import summaries

Target = Record | Source | EndUser

_UNSUPPORTED = "A record that the call relies on was erased, so it was cancelled. It has not run."


def find(actor: Actor, *, record: str = "", source: str = "", user: str = "") -> Target:
    """Find the one record, source or user named. `user` is the name that the harness reports."""
    actor.require(Role.SECURITY)
    if sum(map(bool, (record, source, user))) != 1:
        raise Invalid("Name exactly one of record, source and user.")
    if record:
        return access.one(access.in_tenant(Record, actor), record)
    if source:
        return access.one(access.in_tenant(Source, actor), source)
    if found := access.in_tenant(EndUser, actor).filter(name=user).first():
        return found
    raise NotFound("No such user.")


def preview(*, actor: Actor, target: Target) -> dict[str, Any]:
    """Return the report that `erase` would give now, changing nothing."""
    actor.require(Role.SECURITY)
    return erasure_report.of(_reach(target))


@transaction.atomic
def erase(*, actor: Actor, target: Target, reason: str) -> dict[str, Any]:
    """Erase the target, and return a report of what was removed and what stays.

    The tenant's agents wait meanwhile, so that none makes a new copy that the search would miss.
    """
    actor.require(Role.SECURITY)
    if not reason.strip():
        raise Invalid("Say why. The log keeps only a digest of it.")
    locks.exclusive(actor.tenant_id)
    target.refresh_from_db()
    return carry_out(actor, target, _reach(target), reason)


def carry_out(actor: Actor, target: Target, reach: Reach, reason: str) -> dict[str, Any]:
    """Erase all that `reach` lists. The caller checks the actor, and holds the tenant's lock."""
    report = erasure_report.of(reach)
    outside_copies.flag(reach)
    row_redaction.copies(actor, reach)
    row_redaction.staff_notes(actor, reach)
    wiping.calls(actor, reach.calls)
    unsupported = Call.objects.filter(Among(reach.unsupported_calls()))
    states.move_all(actor, unsupported, Call.State.CANCELLED, reason=_UNSUPPORTED)
    wiping.snapshots(reach.snapshots)
    wiping.sources(reach.sources)
    erase_records(actor, reach.records, keep_out=reach.named)
    if isinstance(target, EndUser):
        _anonymise(actor, target)
    counts = {name: count for name, count in report.items() if isinstance(count, int)}
    counts |= {f"others_{name}": count for name, count in report["others"].items()}
    audit.record(actor, "erasure.done", target.id, reason=audit.keyed(reason), **counts)
    transaction.on_commit(_truncate_wal, robust=True)
    return report


def erase_records(actor: Actor, ids: Collection[str], *, keep_out: Collection[str]) -> None:
    """Erase records. Summaries not in `keep_out` are rebuilt from their remaining parents."""
    in_use = Record.objects.filter(kind=Record.Kind.SUMMARY, state=Record.State.ACTIVE)
    in_use = in_use.exclude(superseded_at__lte=timezone.now()).only("namespace")
    to_rebuild = list(in_use.filter(Among(id for id in ids if id not in keep_out)).order_by("id"))
    wiping.records(actor, ids)
    summaries.rebuild(actor, to_rebuild)


def _reach(target: Target) -> Reach:
    if isinstance(target, Record):
        return reaches.of_record(target)
    return reaches.of_source(target) if isinstance(target, Source) else reaches.of_user(target)


def _anonymise(actor: Actor, user: EndUser) -> None:
    """Anonymise a user and end their runs. A later user of the same name starts afresh."""
    wiping.tasks(user.runs.values_list("id", flat=True))
    user.runs.filter(ended_at=None).update(ended_at=timezone.now())
    Record.objects.filter(namespace__user=user).update(decided_by="")
    Dispute.objects.filter(namespace__user=user).update(settled_by="", evidence="")
    _stop_importing(user)
    budgets.forget(user)
    audiences.remove(user)
    user.name, user.disabled_at = f"erased:{user.id}", timezone.now()
    user.save()


def _stop_importing(user: EndUser) -> None:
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


def _truncate_wal() -> None:
    """Truncate SQLite's write-ahead log, which still holds the pages with the erased text."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
