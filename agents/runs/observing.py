"""Observe mode: the gate decides and records as usual, and enforces none of its decisions."""

from django.db import transaction

from agents import audit
from agents.actors import Actor
from agents.models import Agent, Role, Run
from agents.runs.ancestry import ancestors


@transaction.atomic
def set_observe_mode(*, actor: Actor, agent: Agent, on: bool) -> None:
    actor.require(Role.ADMIN)
    agent.observe_mode = on
    if Agent.objects.filter(id=agent.id, observe_mode=not on).update(observe_mode=on):
        audit.record(actor, f"agent.{'observed' if on else 'enforced'}", agent.id)


def is_observed(run: Run) -> bool:
    """Return whether the run's agent and its ancestors' agents are all in observe mode.

    Otherwise an enforced agent could escape the gate by handing its work to an observed one.
    """
    if not run.agent.observe_mode:
        return False
    enforced = Agent.objects.filter(tenant_id=run.tenant_id, observe_mode=False)
    linked = Run.objects.filter(lock=run.lock, agent__in=enforced.values("id"))
    suspects = set(linked.values_list("id", flat=True))
    # No `back_to`: ids follow the servers' clocks, and a missed ancestor would open the gate.
    return not suspects or suspects.isdisjoint(ancestors(run.planner or run))
