"""Agents, and which of them are only observed."""

from rest_framework import serializers

from agents import access
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page, shaped
from agents.api.parsing import Shape
from agents.models import STAFF_ROLES, Agent, Role
from agents.runs.observing import set_observe_mode


class Mode(Shape):
    observe_mode = serializers.BooleanField(help_text="The gate records and does not enforce.")


class AgentAnswer(Mode):
    id = serializers.CharField()
    name = serializers.CharField()
    disabled = serializers.BooleanField()
    writers = serializers.ChoiceField(Agent.Writers.values, help_text="Who writes to the agent.")


class AgentPage(Page):
    agents = AgentAnswer(many=True)


def _answer(agent: Agent) -> Body:
    return shaped(AgentAnswer, agent, disabled=agent.disabled_at is not None)


class Agents(Endpoint):
    @operation("list_agents", roles=STAFF_ROLES, takes=PageQuery, answer=AgentPage)
    def get(self, data: Body) -> Body:
        agents, cursor = page(access.in_tenant(Agent, self.actor), data)
        return {"agents": [_answer(agent) for agent in agents], "next": cursor}


class AgentMode(Endpoint):
    @operation("set_agent_mode", roles=(Role.ADMIN,), takes=Mode, answer=AgentAnswer)
    def post(self, data: Body, id: str) -> Body:
        """In observe mode a call that would be queued or blocked runs. Quarantines still bind."""
        agent = access.one(access.in_tenant(Agent, self.actor), id)
        self.once(lambda: set_observe_mode(actor=self.actor, agent=agent, on=data["observe_mode"]))
        return _answer(agent)
