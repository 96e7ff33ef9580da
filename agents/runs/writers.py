"""Who writes to an agent: only its own user, or outsiders too, as at a helpdesk.

If outsiders do, no message that the harness reports counts as the user's own words.
"""

from django.db import transaction
from django.db.models import Q

from agents import audit, states
from agents.actors import Actor
from agents.db import locks
from agents.errors import Invalid
from agents.gate import approvers
from agents.models import Agent, Call, Exposure, Role, Run, Source
from agents.runs import context, exposures

Writers = Agent.Writers


def outsiders_write_to(run: Run) -> bool:
    """Return whether outsiders write to the run's agent, or to one that handed this work on."""
    return run.from_outsiders or run.agent.writers == Writers.OUTSIDERS


@transaction.atomic
def set_writers(*, actor: Actor, agent: Agent, writers: str) -> None:
    """Change who writes to an agent. A change to outsiders also taints its open runs.

    Its calls that wait for their users then go to staff.
    """
    actor.require(Role.ADMIN)
    if writers not in Writers.values:
        raise Invalid(f"Say who writes to the agent: {' or '.join(Writers.values)}.")
    locks.exclusive(actor.tenant_id)  # so that no message is being reported meanwhile
    agent.writers = writers
    if Agent.objects.filter(id=agent.id).exclude(writers=writers).update(writers=writers):
        audit.record(actor, "agent.writers_changed", agent.id, writers=writers)
        if writers == Writers.OUTSIDERS:
            _taint_open_runs(actor, agent)
            calls = Call.objects.filter(tenant_id=agent.tenant_id, run__agent=agent)
            states.reassign(actor, calls, approvers.STAFF)


def _taint_open_runs(actor: Actor, agent: Agent) -> None:
    """Taint each open run that holds a message or task which counted as this agent's user's."""
    messages = Source.objects.filter(run__agent=agent, kind=Source.Kind.USER_MESSAGE)
    holders = exposures.exposed(Run, Exposure.objects.filter(ref__in=messages.values("id")))
    # A task leaves no exposure, so every run that is linked to a run with a task counts.
    tasked = Run.objects.filter(agent=agent).exclude(task="").values("lock")
    holding = Q(id__in=holders) | Q(lock__in=tasked)
    runs = Run.objects.filter(holding, tenant_id=agent.tenant_id, ended_at=None)
    context.taint_all(actor, runs, context.Cause.OUTSIDER_MESSAGE, agent.id)
