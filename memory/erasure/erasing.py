"""Erasure of a record, a source or a user. It is complete when it returns, and has no undo."""

from collections.abc import Collection
from typing import Any
from urllib.parse import unquote_plus

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import access, audit, locks
from agents.bulk import chunks
from agents.errors import Invalid, NotFound
from agents.identity.actors import Actor
from agents.models import EndUser, Role, Run, Source
from agents.text import strings
from memory.erasure import reach as reaches
from memory.erasure import wiping
from memory.erasure.blotting import Blotter
from memory.erasure.reach import Reach
from memory.models import Case, Dispute, Import, ImportPart, Reconciliation, Record, Ruling
from memory.quarantine import summaries

Target = Record | Source | EndUser


def find(actor: Actor, *, record: str = "", source: str = "", user: str = "") -> Target:
    """`user` is the name that the harness reports."""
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


def preview(*, actor: Actor, target: Target) -> dict[str, int]:
    actor.require(Role.SECURITY)
    return _reach(target).counts()


@transaction.atomic
def erase(*, actor: Actor, target: Target, reason: str) -> dict[str, int]:
    """The tenant's agents wait meanwhile, so that no copy is made behind the search for copies."""
    actor.require(Role.SECURITY)
    if not reason.strip():
        raise Invalid("Say why. The log keeps only a digest of it.")
    locks.exclusive(actor.tenant_id)
    target.refresh_from_db()
    reach = _reach(target)
    _cut_uris(reach)
    wiping.calls(actor, reach.calls)
    wiping.plans(reach.planned)
    wiping.snapshots(reach.snapshots)
    wiping.sources(reach.sources)
    _blot_copies(actor, reach)
    erase_records(actor, reach.records, keep_out=reach.named)
    if isinstance(target, EndUser):
        _forget(actor, target)
    counts = reach.counts()
    audit.record(actor, "erasure.done", target.id, reason=audit.keyed(reason), **counts)
    transaction.on_commit(_empty_the_log_file, robust=True)
    return counts


def erase_records(actor: Actor, ids: Collection[str], *, keep_out: Collection[str]) -> None:
    """Summaries among them, other than `keep_out`, are rebuilt from the parents that remain."""
    in_use = Record.objects.filter(kind=Record.Kind.SUMMARY, state=Record.State.ACTIVE)
    in_use = in_use.exclude(superseded_at__lte=timezone.now()).only("namespace")
    wanted = sorted(id for id in ids if id not in keep_out)
    fallen = [each for chunk in chunks(wanted) for each in in_use.filter(id__in=chunk)]
    wiping.records(actor, ids)
    summaries.rebuild(actor, fallen)


def _reach(target: Target) -> Reach:
    if isinstance(target, Record):
        return reaches.of_record(target)
    return reaches.of_source(target) if isinstance(target, Source) else reaches.of_user(target)


def _cut_uris(reach: Reach) -> None:
    """The URI that a call fetched is a copy of its arguments. A case can still find the source."""
    for calls in chunks(reach.calls):
        rows = Source.objects.filter(call__in=calls).exclude(uri__startswith="pratique:")
        for id, uri, origin, arguments in rows.values_list(
            "id", "uri", "origin", "call__arguments"
        ):
            if uri in strings(arguments) or reach.blot.finds([unquote_plus(uri)]):
                Source.objects.filter(id=id).update(uri=origin or "pratique:erased")


def _blot_copies(actor: Actor, reach: Reach) -> None:
    for id in reach.blotted - reach.sources:
        source = Source.objects.get(id=id)
        source.text, source.digest = reach.left_of(source), audit.keyed(source.digest)
        source.save(update_fields=["text", "digest"])
    for runs in chunks(reach.runs):
        _blot(Run.objects.filter(id__in=runs), reach.blot, "task")
    # Staff may have pasted the words into their notes.
    _blot(access.in_tenant(Case, actor), reach.blot, "reason")
    _blot(access.in_tenant(Ruling, actor), reach.blot, "reason", "evidence")
    _blot(access.in_tenant(Reconciliation, actor), reach.blot, "evidence")
    _blot(access.in_tenant(Record, actor).exclude(evidence=""), reach.blot, "evidence")
    _blot(access.in_tenant(Dispute, actor).exclude(evidence=""), reach.blot, "evidence")


def _blot(rows: QuerySet[Any], blot: Blotter, *columns: str) -> None:
    for id, *texts in rows.values_list("id", *columns):
        if (left := [blot(text) for text in texts]) != texts:
            rows.filter(id=id).update(**dict(zip(columns, left, strict=True)))


def _forget(actor: Actor, user: EndUser) -> None:
    """The same name may come back, as a stranger. The old runs can do nothing more."""
    wiping.tasks(user.runs.values_list("id", flat=True))
    user.runs.filter(ended_at=None).update(ended_at=timezone.now())
    Record.objects.filter(namespace__user=user).update(decided_by="")
    Dispute.objects.filter(namespace__user=user).update(settled_by="", evidence="")
    imports = Import.objects.filter(namespace__user=user)
    ImportPart.objects.filter(batch__in=imports).delete()
    imports.filter(state=Import.State.RUNNING).update(
        state=Import.State.STOPPED, ended_at=timezone.now()
    )
    imports.update(file_name="")
    user.name, user.disabled_at = f"erased:{user.id}", timezone.now()
    user.save()


def _empty_the_log_file() -> None:
    """SQLite's write-ahead log still holds the old pages."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
