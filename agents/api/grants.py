"""Grants, from their grantor's side."""

from rest_framework import serializers

from agents import access, limits
from agents.actors import Actor
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page, shaped
from agents.api.parsing import Guarded, Id, List, Object, Shape, Text
from agents.calls import grants
from agents.errors import Invalid
from agents.models import STAFF_ROLES, Plan, Role
from agents.plans import using, wording
from agents.rendering.visible import text_plain
from agents.tools import registry

_GRANTORS = (*STAFF_ROLES, Role.APP)


class ShownCall(Shape):
    id = Id()
    version = serializers.IntegerField()


class NewGrant(Guarded):
    arguments = Object(help_text="As in a plan. Recipients and URLs must be the call's own.")
    uses = serializers.IntegerField(
        min_value=1, max_value=limits.PLAN_USES, default=limits.GRANT_USES
    )
    seconds = serializers.IntegerField(
        min_value=1, max_value=limits.MAX_PLAN_SECONDS, default=limits.GRANT_SECONDS
    )
    settles = List(
        child=ShownCall(),
        default=list,
        max_length=limits.QUEUED_CALLS_PER_RUN,
        help_text="Waiting calls that the approver was shown. Each is approved, and spends a use.",
    )
    lookalikes = {"uses": "use|count", "seconds": "^second|expir|^ttl"}  # or a default applies


class ForUser(Shape):
    user = Text(limits.USER_CHARS, required=False, help_text="With an app key: the grantor.")


class GrantQuery(ForUser, PageQuery):
    pass


class Grant(Shape):
    id = serializers.CharField()
    run = serializers.CharField(help_text="It holds for this run's whole conversation.")
    grantor = serializers.CharField(help_text="The id of a member, or of the run's user.")
    tool = serializers.CharField()
    arguments = Object()
    description = serializers.CharField(help_text="What it allows, as plain text: escape it.")
    uses = serializers.IntegerField()
    used = serializers.IntegerField()
    expires_at = serializers.DateTimeField()
    live = serializers.BooleanField(help_text="It can still allow a call.")


class GrantPage(Page):
    grants = Grant(many=True)


class ApproverEndpoint(Endpoint):
    def approver(self, data: Body) -> Actor:
        """Return the key's own actor or, for an app, the user for whom it speaks."""
        if not self.actor.has(Role.APP):
            return self.actor
        if "user" not in data:
            raise Invalid("user: say for which user the app speaks.")
        return access.speaking_for(self.actor, data["user"])


class Grants(ApproverEndpoint):
    @operation("list_grants", roles=_GRANTORS, takes=GrantQuery, answer=GrantPage)
    def get(self, data: Body) -> Body:
        """One's own grants that are not spent, expired or revoked.

        Admins also get those of other staff, and security staff get all.
        """
        if "user" in data and access.is_newcomer(self.actor, data["user"]):
            return {"grants": [], "next": None}
        found, cursor = page(grants.unspent(grants.visible(self.approver(data))), data)
        return {"grants": [_answer(each) for each in found], "next": cursor}


class RevokeGrant(ApproverEndpoint):
    @operation("revoke_grant", roles=_GRANTORS, takes=ForUser, answer=Grant)
    def post(self, data: Body, id: str) -> Body:
        """It lets nothing more through. A call that it allowed, if not yet sent, goes to review."""
        actor = self.approver(data)
        self.once(lambda: grants.revoke(actor=actor, id=id))
        return _answer(access.one(grants.visible(actor), id))


def _answer(grant: Plan) -> Body:
    tool = registry.tool_named(grant.tenant_id, grant.tool)
    return shaped(
        Grant,
        grant,
        arguments=using.shown(grant.arguments, tool.label),
        description=text_plain(wording.of_grant(grant, tool.label)),
        live=grants.is_live(grant, tool),
    )
