"""Whether a run may act at all. Lock the run before asking."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from django.db import DatabaseError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import audit, erasure_hold, states
from agents.actors import Actor
from agents.gate import approvers, decision
from agents.gate.decision import Verdict
from agents.models import Call, Plan, Run, Tool
from agents.runs import context, stores
from agents.runs.places import Place

logger = logging.getLogger(__name__)


class Dependencies(NamedTuple):
    """The memory records and stores that a call relies on, besides its run's context."""

    support: Sequence[str] = ()  # records
    places: Sequence[Place] = ()  # the parts of stores that it reads

    @classmethod
    def of(cls, call: Call, tool: Tool) -> Self:
        return cls(call.support, stores.read_by(call, tool.effective_label))


_NOTHING = Dependencies()

# A check returns a denial or None.
# It returns RUN_PAUSED when it knows that the run has seen something ineligible.
Check = Callable[[Run, Dependencies], Verdict | None]
_checks: list[Check] = []

HELD = "The run saw material that was quarantined, so this call is held for a fresh decision."


def register(check: Check) -> None:
    """Add a check that all a run has seen is still eligible. It is the gate's link to memory."""
    _checks.append(check)


def check(run: Run, dependencies: Dependencies = _NOTHING) -> Verdict | None:
    """Return the checks' denial, if any."""
    try:
        return next(filter(None, (each(run, dependencies) for each in _checks)), None)
    except DatabaseError:
        raise  # the transaction is lost, and clients treat a server error as a denial
    except Exception:
        logger.exception("The eligibility check failed for %s", run.id)
        return decision.GATE_ERROR


def ineligibility(run: Run, dependencies: Dependencies = _NOTHING) -> Verdict | None:
    """Return the checks' denial, if any, and pause the run if it has seen something ineligible."""
    verdict = check(run, dependencies)
    if verdict == decision.RUN_PAUSED:
        pause(run.tenant_id, [run.id])
        run.paused_at = run.paused_at or timezone.now()
    return verdict


def dispatch_denial(run: Run, dependencies: Dependencies = _NOTHING) -> Verdict | None:
    """Return the reason, if any, why a call that the run has already made may not run now."""
    if run.agent.disabled_at:
        return decision.AGENT_DISABLED
    if run.user.disabled_at:
        return decision.USER_DISABLED
    held = decision.DISPATCH_HELD if run.tenant.dispatch_held else None
    return ineligibility(run, dependencies) or held


def new_call_denial(run: Run, dependencies: Dependencies = _NOTHING) -> Verdict | None:
    if run.ended_at:
        return decision.RUN_ENDED
    if run.expired_at:
        return decision.RUN_EXPIRED
    if dependencies.support:
        erasure_hold.check(run.tenant)
    return decision.RUN_PAUSED if run.paused_at else dispatch_denial(run, dependencies)


@transaction.atomic
def current(run: Run) -> Run:
    """Lock and return the run, paused if a quarantine covers it, without waiting for a worker."""
    run = context.lock(run)
    if not run.paused_at:
        ineligibility(run)
    return run


def pause(tenant_id: str, run_ids: Sequence[str] | QuerySet[Any, Any]) -> None:
    """Pause runs for good, hold their waiting calls and end their conversations' grants.

    That goes for runs that have ended, too. The caller holds each run's lock, or holds the tenant's
    lock exclusively.
    """
    system = Actor.system(tenant_id)
    runs = Run.objects.filter(id__in=run_ids, paused_at=None)
    if audit.record_each(system, "run.paused", runs):
        linked = Plan.objects.filter(lock__in=runs.values("lock"), expires_at__gt=timezone.now())
        grants = linked.filter(revoked_at=None).exclude(grantor="")
        if audit.record_each(system, "grant.revoked", grants):
            grants.update(revoked_at=timezone.now())
        runs.update(paused_at=timezone.now())
    calls = Call.objects.filter(run_id__in=run_ids)
    states.move_all(system, calls, Call.State.HELD, reason=HELD, approver=approvers.STAFF)
