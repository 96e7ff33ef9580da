"""The policy that is in force in a tenant."""

from agents import audiences
from agents.models import Agent
from agents.plans import standing
from agents.policy.value import AgentSettings, Policy, StandingTerms
from agents.tools import registry


def current(tenant_id: str) -> Policy:
    """Return a tenant's policy, with its live plans from the oldest to the newest."""
    tools = list(registry.tools_of(tenant_id).defer("definition"))
    plans = list(standing.live(tenant_id).order_by("id"))
    agents = list(Agent.objects.filter(tenant_id=tenant_id).order_by("name"))
    names: dict[str | None, str] = {agent.id: agent.name for agent in agents}
    return Policy(
        audiences.named_in(tenant_id),
        {tool.name: tool.label for tool in tools if tool.label_version},
        {
            plan.name: StandingTerms(
                plan.tool, plan.arguments, plan.uses, names.get(plan.agent_id, ""), plan.expires_at
            )
            for plan in plans
        },
        {
            agent.name: AgentSettings(agent.observe_mode, agent.writers, agent.unattended)
            for agent in agents
        },
        frozenset(tool.name for tool in tools if tool.definition_changed),
        {tool.name: tool.definition_digest for tool in tools if tool.definition_digest},
    )
