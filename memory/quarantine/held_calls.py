"""Requeueing held calls for a fresh decision once no case covers their run."""

from django.db import transaction
from django.db.models import Exists, OuterRef

from agents.actors import Actor
from agents.calls import locking, requirements
from agents.calls.facts import Facts
from agents.db import locks
from agents.gate.decision import Verdict
from agents.models import Call, Exposure
from agents.runs import preconditions
from agents.tools import registry
from agents.worker.wake import wake
from memory.eligibility.quarantines import binding_covers
from memory.models import Case
from memory.quarantine import cases

CALLS_PER_STEP = 50
FREED = Verdict(
    "review",
    "quarantine_lifted",
    "The quarantine that held this call no longer covers its run. The call has not run: it is "
    "queued for a fresh decision. Do not repeat it.",
)


def begin(case: Case) -> None:
    """Start after a release or revalidation: requeue one batch now, and leave a worker the rest."""
    Case.objects.filter(id=case.id).update(requeue_after="")
    step(case, CALLS_PER_STEP)
    wake("memory.propagate")


@transaction.atomic
def step(case: Case, size: int) -> bool:
    """Requeue the next batch of held calls, and return whether the case's cursor moved.

    All of the tenant's held calls are checked: a call that another case held may have stayed held
    only because of this one.
    """
    case = cases.lock(case)
    if (start := case.requeue_after) is None:
        return False
    locks.exclusive(case.tenant_id)  # so the runs can be locked in any order
    covered = Exists(binding_covers().filter(ref=OuterRef("ref")))
    # This passes over most calls that must stay held. The check below also follows hand-offs.
    own_log = {"log": OuterRef("run__log"), "position__lte": OuterRef("run__position")}
    exposed = Exists(Exposure.objects.filter(covered, **own_log))
    waiting = Call.objects.filter(tenant_id=case.tenant_id, state=Call.State.HELD, id__gt=start)
    calls = list(waiting.filter(~exposed).select_related("run").order_by("id")[:size])
    for call in map(locking.lock, calls):
        denial = preconditions.ineligibility(call.run)
        if denial and denial.transient:  # the sweep will try it again
            break
        if not denial:
            tool = registry.tool_named(call.tenant_id, call.tool)
            requirements.requeue(Actor.system(call.tenant_id), Facts.load(call, tool), FREED)
        case.requeue_after = call.id
    else:
        if len(calls) < size:
            case.requeue_after = None
    case.save(update_fields=["requeue_after"])
    return case.requeue_after != start
