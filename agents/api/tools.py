"""Tools: registering them, and which to show the model."""

from rest_framework import serializers

from agents import limits
from agents.api.base import Body, Endpoint, operation, shaped
from agents.api.parsing import Content, Id, List, Object, Shape, Text
from agents.api.runs import AGENT, RunEndpoint
from agents.calls import proposal
from agents.tools import registry
from agents.tools.definitions import Definition


class ToolDefinition(Shape):
    name = Id()
    description = Content(default="")
    parameters = Object(default=dict, help_text="JSON Schema of the arguments.")
    suggested_label = Object(
        default=None, allow_null=True, help_text="Shown to admins. It has no effect by itself."
    )
    own_name = Text(
        limits.URI_CHARS,
        required=False,
        help_text="What its MCP server calls it. Another own name counts as a changed definition.",
    )


class Registration(Shape):
    tools = List(child=ToolDefinition(), max_length=limits.TOOLS_PER_TENANT)


class ToolStatus(Shape):
    name = serializers.CharField()
    label_version = serializers.IntegerField(help_text="0 while unlabelled.")
    definition_changed = serializers.BooleanField()
    executor = serializers.ChoiceField(["harness", "smtp", "webhook"])


class RegistrationAnswer(Shape):
    tools = ToolStatus(many=True)


class Offer(Shape):
    name = serializers.CharField()
    mode = serializers.ChoiceField(["direct", "review"])


class OffersAnswer(Shape):
    tools = Offer(many=True)


class Tools(Endpoint):
    @operation("register_tools", roles=AGENT, takes=Registration, answer=RegistrationAnswer)
    def post(self, data: Body) -> Body:
        """Register definitions. A labelled tool that changes is distrusted until an admin looks."""
        definitions = [Definition(**tool) for tool in data["tools"]]
        new = registry.unregistered(self.actor.tenant_id, definitions)  # before the transaction
        self.once(lambda: {"new": len(registry.register_tools(actor=self.actor, definitions=new))})
        names = [definition.name for definition in definitions]
        tools = registry.tools_of(self.actor.tenant_id).filter(name__in=names)
        return {"tools": [shaped(ToolStatus, tool, executor=tool.label.executor) for tool in tools]}


class RunTools(RunEndpoint):
    @operation("list_run_tools", roles=AGENT, answer=OffersAnswer)
    def get(self, data: Body, id: str) -> Body:
        """The tools to show the model this turn. Each call is still decided on its own."""
        offers = proposal.tools_for_turn(run=self.run(id))
        return {"tools": [{"name": tool.name, "mode": mode} for tool, mode in offers]}
