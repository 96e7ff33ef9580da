"""Recording what became of each dispatched call's effect. Repairing memory undoes none of them."""

from django.db import transaction

from agents import access, audit
from agents.actors import Actor
from agents.calls import locking, results
from agents.dispatch import status_check
from agents.errors import Conflict, Invalid
from agents.models import Call, Role
from agents.states import State
from memory.models import Case, Reconciliation
from memory.quarantine import cases, impact

Outcome = Reconciliation.Outcome


def effect(case: Case, call_id: str) -> Call:
    call = access.one(impact.calls(case).select_related("run"), call_id)
    if not call.dispatched_at:
        raise Conflict("The call was never dispatched, so it had no effect.", code="not_dispatched")
    return call


@transaction.atomic
def reconcile(
    *, actor: Actor, case: Case, call_id: str, outcome: str, evidence: str, asked: bool = False
) -> Reconciliation:
    """Record what became of an effect, and update the call's state so that the agent learns it."""
    actor.require(Role.SECURITY)
    if outcome not in Outcome.values:
        raise Invalid(f"An outcome is one of: {', '.join(Outcome.values)}.")
    cases.check_words("evidence", evidence)
    call, happened = locking.lock(effect(case, call_id)), outcome != Outcome.NEVER_HAPPENED
    if call.state == State.DISPATCHED:
        raise Conflict("The call's result may still come. Wait for it.", code="in_flight")
    if call.state == State.SUCCEEDED and not happened and "settled_by" not in call.receipt:
        raise Conflict("The call's own result says that it took effect.", code="has_receipt")
    if call.state != (State.SUCCEEDED if happened else State.FAILED):
        results.record_finding(actor, call, succeeded=happened, evidence=evidence)
    latest = Reconciliation.objects.filter(call=call).order_by("id").last()
    if asked and happened and latest and latest.outcome in (Outcome.STANDS, Outcome.COMPENSATED):
        return latest  # a person has dealt with it, and the answer agrees that it happened
    finding = {"outcome": outcome, "asked": asked}
    digest = audit.keyed(evidence)
    audit.record(actor, "call.reconciled", call.id, case=case.id, evidence=digest, **finding)
    return Reconciliation.objects.create(
        tenant_id=case.tenant_id, case=case, call=call, by=actor.name, evidence=evidence, **finding
    )


def ask(*, actor: Actor, case: Case, call_id: str) -> tuple[str, str]:
    """Ask the owning system for an (outcome, evidence). Call this outside any transaction."""
    actor.require(Role.SECURITY)
    finding = status_check.ask_owner(actor=actor, call=effect(case, call_id))
    if finding.state == State.UNKNOWN:
        raise Conflict(finding.summary, code="still_unknown")
    return Outcome.HAPPENED if finding.succeeded else Outcome.NEVER_HAPPENED, finding.summary


def reconcile_by_asking(*, actor: Actor, case: Case, call_id: str) -> Reconciliation:
    outcome, evidence = ask(actor=actor, case=case, call_id=call_id)
    return reconcile(
        actor=actor, case=case, call_id=call_id, outcome=outcome, evidence=evidence, asked=True
    )
