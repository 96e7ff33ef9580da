"""Erasure of a record, a source or a user. It has no undo."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents import access, audit
from agents.actors import Actor
from agents.db import locks
from agents.errors import Invalid, NotFound
from agents.models import EndUser, Role, Source, Tenant
from memory.erasure import actions, ending, erasure_report, large, row_redaction, targets
from memory.erasure.reach import Reach
from memory.erasure.targets import Target
from memory.models import Erasure, Record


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
    return erasure_report.of(targets.reach_of(target))


@transaction.atomic
def erase(*, actor: Actor, target: Target, reason: str) -> Erasure:
    """Erase the target. It is out of use from the commit.

    A small erasure has then ended. A worker finishes a large one: see `large.wait_for`.
    """
    actor.require(Role.SECURITY)
    if not reason.strip():
        raise Invalid("Say why. The log keeps only a digest of it.")
    locks.exclusive(actor.tenant_id)
    target.refresh_from_db()
    if targets.is_small(target) and not Tenant.objects.get(id=actor.tenant_id).erasing:
        return carry_out(actor, target, targets.reach_of(target), reason)
    return begin(actor, target, reason)


def begin(actor: Actor, target: Target, reason: str, *, forgetting: bool = False) -> Erasure:
    """Start a large erasure. The caller checks the actor, and holds the tenant's lock."""
    erasure = _new(target, reason)
    erasure.forgetting = forgetting
    erasure.save()
    large.begin_hold(erasure)
    if isinstance(target, EndUser):
        EndUser.objects.filter(id=target.id).update(disabled_at=timezone.now())
        ending.stop_importing(target)
    audit.record(actor, "erasure.started", target.id, reason=erasure.reason)
    return erasure


def carry_out(actor: Actor, target: Target, reach: Reach, reason: str) -> Erasure:
    """Erase all that `reach` lists. The caller checks the actor, and holds the tenant's lock."""
    erasure = _new(target, reason)
    erasure.report, erasure.ended_at = erasure_report.of(reach), timezone.now()
    row_redaction.staff_notes(actor, reach)
    actions.apply_all(actor, actions.plan(reach))
    if isinstance(target, EndUser):
        ending.anonymise(target)
    erasure.save()
    ending.log(actor, erasure)
    transaction.on_commit(ending.truncate_wal, robust=True)
    return erasure


def erase_records(actor: Actor, ids: Collection[str], *, keep_out: Collection[str]) -> None:
    """Erase records. Summaries not in `keep_out` are rebuilt from their remaining parents."""
    actions.apply_all(actor, actions.of_records(ids, keep_out=keep_out))


def _new(target: Target, reason: str) -> Erasure:
    return Erasure(tenant_id=target.tenant_id, target=target.id, reason=audit.keyed(reason))
