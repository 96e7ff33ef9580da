"""Saving a task's state, and resuming from it while all that its run had seen is eligible."""

import json
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from agents import access, audit, limits
from agents.actors import Actor
from agents.errors import Invalid, TooLarge
from agents.gate.decision import Verdict, deny
from agents.models import Role, Run
from agents.runs import context, people, preconditions, unreported
from agents.runs.context import Cause
from agents.runs.exposures import hand_off
from memory.eligibility.quarantines import CHECK_PENDING, UNVERIFIED, Quarantines
from memory.models import Snapshot

SAVED = Verdict("allow", "saved", "The snapshot is saved.")
RESTORED = Verdict("allow", "restored", "The snapshot's state and context are now this run's.")
INVALIDATED = deny(
    "snapshot_invalidated",
    "The snapshot's run had seen material that was later quarantined. Start again from what is "
    "still eligible.",
)
ERASED = deny("snapshot_erased", "The snapshot's state has been erased.")


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    run: Run
    snapshot: Snapshot | None = None


def visible(actor: Actor) -> QuerySet[Snapshot]:
    """Return the agent's own snapshots, without loading their state."""
    return access.in_tenant(Snapshot, actor).filter(run__agent_id=actor.id).defer("state")


@transaction.atomic
def save(*, actor: Actor, run: Run, state: Any, name: str = "") -> Result:
    actor.require(Role.AGENT)
    if state is None:
        raise Invalid("state: may be any JSON value but null.")
    if len(_encoded(state)) > limits.SNAPSHOT_BYTES:
        raise TooLarge(f"A snapshot's state is at most {limits.SNAPSHOT_BYTES} bytes of JSON.")
    run = context.lock(run)
    if denial := preconditions.new_call_denial(run):
        return Result(denial, run)
    snapshot = Snapshot(
        tenant_id=run.tenant_id, run=run, name=name, state=state, **run.context_columns()
    )
    snapshot.context = unreported.context_of(run)
    snapshot.save(force_insert=True)
    audit.record(actor, "snapshot.saved", snapshot.id, run=run.id, position=run.position)
    return Result(SAVED, run, snapshot)


@transaction.atomic
def restore(*, actor: Actor, run: Run, snapshot: Snapshot) -> Result:
    """Give `run` the snapshot's context and exposures. A denial leaves `run` unchanged."""
    actor.require(Role.AGENT)
    run = context.lock(run)
    snapshot = Snapshot.objects.select_related("run").get(id=snapshot.id)
    if snapshot.run.user_id != run.user_id:
        raise Invalid("That snapshot is for another user.", code="other_user")
    quarantines = Quarantines.of(run.tenant_id)
    outside = None if people.may_show(run, snapshot.audience) else people.NOT_SHOWN
    if denial := outside or denial_for(snapshot, quarantines) or preconditions.new_call_denial(run):
        audit.record(actor, "snapshot.refused", snapshot.id, run=run.id, rule=denial.rule)
        return Result(denial, run)
    # The snapshot becomes an exposure too, so a quarantine of the saving run reaches this run.
    entries, why = [hand_off(snapshot, snapshot.id)], (Cause.SNAPSHOT, snapshot.id)
    context.propagate(actor, run, snapshot.context, entries, why=why)
    audit.record(actor, "snapshot.restored", snapshot.id, run=run.id)
    return Result(RESTORED, run, snapshot)


def denial_for(snapshot: Snapshot, quarantines: Quarantines) -> Verdict | None:
    """Return why the snapshot cannot be restored, or None. Hold the tenant's lock."""
    if reasons := quarantines.against(snapshot, snapshot.id):
        return CHECK_PENDING if reasons == {UNVERIFIED} else INVALIDATED
    return ERASED if Snapshot.objects.filter(id=snapshot.id, state=None).exists() else None


def _encoded(state: Any) -> bytes:
    try:
        return json.dumps(state, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Invalid("state: text may not hold a lone surrogate.") from None
