"""The hold on dispatch after a restore or a failover.

The world went on after the backup: calls were approved and sent, plans were used, keys were
revoked, and runs read and wrote more. So nothing in the backup that grants a permission is
believed.
"""

from datetime import datetime

from django.db import transaction
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from agents import access, audit, limits, states
from agents.actors import Actor
from agents.calls import budgets, locking, requirements
from agents.calls.facts import Facts
from agents.db import locks
from agents.db.bulk import chunks, insert_each
from agents.errors import Conflict, Invalid
from agents.gate import approvers
from agents.gate.audience import UNSTATED
from agents.gate.decision import Verdict
from agents.identity import suspension
from agents.models import (
    AuditHead,
    Call,
    Doubt,
    Member,
    Plan,
    Restore,
    Role,
    Route,
    Run,
    StandingPlan,
    Tenant,
)
from agents.runs import context, stores, unreported
from agents.states import State
from agents.tools import registry

PARKED = (
    "The service was restored from a backup, and an admin is finding out whether this call has "
    "run. Do not repeat it."
)
MAY_HAVE_RUN = (
    "The service was restored from a backup that lacks this call's result. It may have taken "
    "effect: do not repeat it."
)
ASK_AGAIN = Verdict(
    "review",
    "restored",
    "The service was restored from a backup, which voids earlier approvals. An admin found that "
    "the call has not run: it is queued for a fresh decision. Do not repeat it.",
)


def begin(*, actor: Actor, backup_at: datetime) -> Restore:
    """Hold dispatch. Call this in the transaction that loads the backup, ahead of any worker."""
    actor.require(Role.ADMIN)
    head = AuditHead.objects.filter(tenant_id=actor.tenant_id).first()
    restore = Restore.objects.create(
        tenant_id=actor.tenant_id,
        backup_at=backup_at,
        sequence=head.sequence if head else 0,
        seal=head.seal if head else "",
        earlier_loss_at=stores.lost_at(actor.tenant_id),
    )
    Tenant.objects.filter(id=actor.tenant_id).update(dispatch_held=True)
    audit.record(actor, "restore.held", restore.id, backup_at=backup_at.isoformat())
    _void_calls(actor, restore)
    open_runs = access.in_tenant(Run, actor).filter(ended_at=None)
    # Their models may have read anything since the backup, and still have it in their context.
    context.taint_all(actor, open_runs, context.Cause.RESTORE, restore.id)
    for audience in set(open_runs.values_list("audience", flat=True)):
        open_runs.filter(audience=audience).update(private=True, audience=audience.narrow(UNSTATED))
    _use_up_plans(actor, open_runs)
    stores.set_lost(actor.tenant_id, restore.created_at, restore.id)
    suspension.begin(actor, restore)
    access.in_tenant(Member, actor).update(invitation_digest="", invitation_expires_at=None)
    return restore


def latest(actor: Actor) -> Restore | None:
    return access.in_tenant(Restore, actor).order_by("id").last()


def lock(actor: Actor) -> Restore:
    """Return the unfinished restore. The tenant is locked, so its runs lock in any order."""
    actor.require(Role.ADMIN)
    locks.exclusive(actor.tenant_id)
    restore = latest(actor)
    if restore is None or restore.finished_at:
        raise Conflict("Dispatch is not held: there is nothing to reconcile.", code="not_held")
    return restore


@transaction.atomic
def decide(*, actor: Actor, call_id: str, sent: bool) -> None:
    """Record whether a waiting call was sent. If so it becomes `unknown`, and is never requeued."""
    restore = lock(actor)
    doubt = restore.doubts.filter(call_id=call_id).select_related("call__run").first()
    if doubt is None:
        raise Invalid("That call was not waiting when the backup was made.")
    if doubt.sent:
        if sent:
            return
        raise Conflict("The call counts as sent. Settle its outcome, then request it again.")
    doubt.sent = sent
    doubt.save(update_fields=["sent"])
    audit.record(actor, "restore.call_decided", call_id, restore=restore.id, sent=sent)
    if sent:
        # Even if the call was cancelled or rejected during the hold, it had gone out before that.
        call = locking.lock(doubt.call)
        label = registry.tool_named(actor.tenant_id, call.tool).effective_label
        budgets.charge(call, label)
        call.may_narrow = unreported.may_narrow(call, label)
        states.presume_sent(
            actor, call, at=restore.backup_at, reason=MAY_HAVE_RUN, restore=restore.id
        )


@transaction.atomic
def decide_rest(*, actor: Actor, sent: bool) -> int:
    ids = list(lock(actor).doubts.filter(sent=None).values_list("call_id", flat=True))
    for id in ids:
        decide(actor=actor, call_id=id, sent=sent)
    return len(ids)


@transaction.atomic
def finish(*, actor: Actor, reason: str) -> int:
    """Lift the hold. Returns how many calls went back to the queue."""
    restore = lock(actor)
    _require_reason(reason)
    if undecided := restore.doubts.filter(sent=None).count():
        raise Conflict(
            f"Say first whether each waiting call was sent. Undecided: {undecided}.",
            code="undecided",
        )
    restore.finished_at, restore.finished_by = timezone.now(), actor.name
    restore.save(update_fields=["finished_at", "finished_by"])
    Tenant.objects.filter(id=actor.tenant_id).update(dispatch_held=False)
    unsent = list(restore.doubts.filter(call__state=State.QUEUED).select_related("call__run"))
    for doubt in unsent:
        tool = registry.tool_named(actor.tenant_id, doubt.call.tool)
        requirements.requeue(actor, Facts.load(doubt.call, tool), ASK_AGAIN)
    audit.record(
        actor, "restore.finished", restore.id, requeued=len(unsent), reason=audit.keyed(reason)
    )
    return len(unsent)


def vouch(*, actor: Actor, reason: str) -> None:
    """Record the operator's statement that no suspended key or login was given up."""
    _require_reason(reason)
    suspension.end(actor, reason=reason)


@transaction.atomic
def finish_without_loss(*, actor: Actor, reason: str) -> int:
    """Lift the hold on the operator's statement that the data is whole, as after a planned move.

    What an earlier restore left in doubt stays so. Returns how many calls went back to the queue.
    """
    restore = lock(actor)
    earlier = access.in_tenant(Restore, actor).filter(id__lt=restore.id).order_by("id").last()
    if earlier and not earlier.finished_at:
        raise Conflict("It was already held after an earlier restore. Reconcile it step by step.")
    if restore.changes.exists() or restore.doubts.filter(sent=True).exists():
        raise Conflict("A replay or an admin has found that changes were lost.")
    decide_rest(actor=actor, sent=False)
    stores.set_lost(actor.tenant_id, restore.earlier_loss_at, earlier.id if earlier else "")
    suspension.end(actor, only=restore)
    audit.record(actor, "restore.nothing_lost", restore.id)
    return finish(actor=actor, reason=reason)


def _require_reason(reason: str) -> None:
    if not reason.strip() or len(reason) > limits.REASON_CHARS:
        raise Invalid(f"Say what you checked, in 1 to {limits.REASON_CHARS} characters.")


def _void_calls(actor: Actor, restore: Restore) -> None:
    """Void approvals and leases. Deadlines go too, as an expired call would claim it never ran."""
    calls = access.in_tenant(Call, actor)
    calls.filter(state__in=states.PENDING).update(approver=approvers.STAFF)
    for state in states.WAITING:
        ids = calls.filter(state=state).values("id")
        insert_each(Doubt(restore=restore, was=state), "call_id", ids)
    states.move_all(
        actor,
        calls.filter(state__in=[State.QUEUED, State.APPROVED]),
        State.QUEUED,
        action="call.voided",
        decision=ASK_AGAIN.decision,
        rule=ASK_AGAIN.rule,
        reason=PARKED,
        version=F("version") + 1,
        reviewed_at=None,
        plan=None,
    )
    running = calls.filter(state=State.DISPATCHED)
    route = Route.objects.filter(tenant_id=actor.tenant_id, tool=OuterRef("tool")).values("group")
    running.filter(review_rules=[]).update(group=Subquery(route))
    states.move_all(actor, running, State.UNKNOWN, reason=MAY_HAVE_RUN)


def _use_up_plans(actor: Actor, open_runs: QuerySet[Run]) -> None:
    """Spend every plan. A standing plan that an open conversation has not used gets a spent row."""
    access.in_tenant(Plan, actor).filter(used__lt=F("uses")).update(used=F("uses"))
    offered = [plan for plan in access.in_tenant(StandingPlan, actor) if plan.live]
    origins = Run.objects.filter(id__in=open_runs.values("conversation"))
    spent = (
        plan.fill_in(run_id, values, used=plan.uses)
        for plan in offered
        for run_id, values in origins.values_list("id", "plan_values").iterator()
    )
    for batch in chunks(filter(None, spent), 1000):
        Plan.objects.bulk_create(batch, ignore_conflicts=True)
