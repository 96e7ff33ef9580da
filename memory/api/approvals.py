"""The calls that wait for one of an app's users."""

from rest_framework import serializers

from agents import access, limits
from agents.actors import Actor
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page, shaped
from agents.api.parsing import Object, Shape, Text
from agents.calls import review
from agents.errors import Invalid
from agents.masking.arguments import masked
from agents.models import Call, Role
from agents.tools import registry
from memory.api.evidence import CallEvidence
from memory.api.offers import GrantOffer, offer_answer
from memory.evidence.for_users import evidence_of
from memory.evidence.offers import offer


class ApprovalQuery(PageQuery):
    user = Text(
        limits.USER_CHARS,
        required=False,
        help_text="As the harness names them. Only a key that is bound to a user may leave it out.",
    )


class Approval(Shape):
    id = serializers.CharField()
    run = serializers.CharField()
    version = serializers.IntegerField()
    tool = serializers.CharField()
    arguments = Object(help_text="Secret ones are masked.")
    content = Object(help_text="By name, the texts that it acts on, such as a diff. Show them too.")
    evidence = CallEvidence(help_text="What to show the user.")
    grant = GrantOffer(allow_null=True)
    due_at = serializers.DateTimeField()
    created_at = serializers.DateTimeField()


class ApprovalPage(Page):
    calls = Approval(many=True)


class Approvals(Endpoint):
    @operation("list_approvals", roles=(Role.APP,), takes=ApprovalQuery, answer=ApprovalPage)
    def get(self, data: Body) -> Body:
        """The waiting calls that the user may approve, oldest first."""
        if "user" not in data and not self.actor.user_id:
            raise Invalid("user: This key is not bound to one user, so it must name one.")
        name = data["user"] if "user" in data else access.users(self.actor).get().name
        if access.is_newcomer(self.actor, name):
            return {"calls": [], "next": None}
        user = access.speaking_for(self.actor, name)
        calls, cursor = page(review.queue(user).select_related("run"), data)
        waiting = filter(None, (review.still_waiting(user, call) for call in calls))
        return {"calls": [_approval(user, call) for call in waiting], "next": cursor}


def _approval(user: Actor, call: Call) -> Body:
    tool = registry.tool_named(user.tenant_id, call.tool)
    evidence = evidence_of(call, tool.label)
    return shaped(
        Approval,
        call,
        arguments=masked(call.arguments, tool.label.secret_arguments),
        evidence=CallEvidence(evidence).data,
        grant=offer_answer(offer(user, call, tool, evidence), tool.label),
    )
