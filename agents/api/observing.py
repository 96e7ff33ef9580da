"""Agents and their settings."""

from django.db import transaction
from rest_framework import serializers

from agents import access
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page, shaped
from agents.api.parsing import Shape
from agents.audiences import set_unattended
from agents.models import STAFF_ROLES, Agent, Role
from agents.runs.observing import set_observe_mode

_SETTERS = {"observe_mode": set_observe_mode, "unattended": set_unattended}
_OBSERVED = "The gate records and does not enforce."
_UNATTENDED = "Nobody reads its answers, so its runs may read what their users may not learn."


class Mode(Shape):
    observe_mode = serializers.BooleanField(required=False, help_text=_OBSERVED)
    unattended = serializers.BooleanField(required=False, help_text=_UNATTENDED)

    def validate(self, data: Body) -> Body:
        if not data:
            raise serializers.ValidationError("Send `observe_mode`, `unattended` or both.")
        return data


class AgentAnswer(Shape):
    observe_mode = serializers.BooleanField(help_text=_OBSERVED)
    unattended = serializers.BooleanField(help_text=_UNATTENDED)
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
        """Change the settings that are given.

        In observe mode a call that would be queued or blocked runs. Quarantines still bind.
        """
        agent = access.one(access.in_tenant(Agent, self.actor), id)

        @transaction.atomic
        def change() -> None:
            for name, on in data.items():
                _SETTERS[name](actor=self.actor, agent=agent, on=on)

        self.once(change)
        return _answer(agent)
