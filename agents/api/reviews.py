"""Calls, from the approver's side."""

from datetime import UTC, datetime
from typing import cast

from rest_framework import serializers

from agents import access, limits
from agents.api.answers import CallAnswer, CallEndpoint
from agents.api.base import Body, operation
from agents.api.grants import ApproverEndpoint, NewGrant
from agents.api.parsing import Guarded, Id, Object, Reason, Shape, Text
from agents.calls import grants, links, proposal, review
from agents.errors import Invalid
from agents.models import Key, Role


class Review(Guarded):
    user = Text(limits.USER_CHARS, required=False, help_text="With an app key: who decides.")
    verdict = serializers.ChoiceField(["approve", "reject"])
    version = serializers.IntegerField(help_text="The version that you looked at.")
    arguments = Object(default=None, allow_null=True, help_text="Approve these instead.")
    reason = Reason(default="", help_text="On a rejection, shown to the model.")
    tool = Id(required=False, help_text="If given, it must be the call's tool.")
    grant = NewGrant(default=None, allow_null=True, help_text="Also allow the like, from now on.")
    stop_asking = serializers.BooleanField(
        default=False, help_text="On a user's rejection: deny later calls to these recipients."
    )
    lookalikes = {"arguments": "^arg|^edit"}  # or the unedited call would be approved


class NewLink(Shape):
    user = Text(limits.USER_CHARS)
    seconds = serializers.IntegerField(
        min_value=1,
        max_value=limits.LINK_SECONDS,
        default=limits.LINK_SECONDS,
        help_text="How long it works. It never outlasts the call.",
    )


class Link(Shape):
    url = serializers.CharField(
        help_text="Whoever holds it decides the call. Keep it from the agent."
    )
    expires_at = serializers.DateTimeField()


class Settlement(Shape):
    outcome = serializers.ChoiceField(["succeeded", "failed"])
    evidence = Reason(help_text="How you know, such as the mail server's log line.")


class ReviewCall(ApproverEndpoint, CallEndpoint):
    @operation("review_call", roles=(Role.REVIEWER, Role.APP), takes=Review, answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Approve, edit and approve, or reject. 409 if the call has changed or been decided."""
        actor = self.approver(data)
        call = access.call(actor, id)
        if data.get("tool", call.tool) != call.tool:
            raise Invalid("An edit cannot change the tool.", code="tool_changed")
        terms = data["grant"] and grants.Terms(**data["grant"])
        if terms and data["verdict"] != "approve":
            raise Invalid("grant: only an approval can carry one.")
        if data["stop_asking"] and data["verdict"] != "reject":
            raise Invalid("stop_asking: only a user's rejection can carry it.")
        vote = {"actor": actor, "call": call, "version": data["version"]}
        refusals: list[review.JudgedAgain] = []

        def decide() -> None:
            try:
                if data["verdict"] == "approve":
                    edit = {"reason": data["reason"], "arguments": data["arguments"]}
                    grants.approve(**vote, **edit, terms=terms)
                else:
                    review.reject(**vote, reason=data["reason"], stop_asking=data["stop_asking"])
            except review.JudgedAgain as refusal:  # raised below, once the change is committed
                refusals.append(refusal)

        self.once(decide, keep=lambda _: not refusals)
        if refusals:
            raise refusals[0]
        return self.current_answer(id)


class LinkCall(CallEndpoint):
    @operation("link_call", roles=(Role.APP,), takes=NewLink, answer=Link)
    def post(self, data: Body, id: str) -> Body:
        """Get a link to a page where the user decides this version of the call, with no login."""
        actor = access.speaking_for(self.actor, data["user"])
        call = access.call(actor, id)
        issued = self.once(
            lambda: {
                "version": call.version,
                "expires": links.issue(actor=actor, call=call, seconds=data["seconds"]),
            }
        )
        if self.replayed:
            call = links.linkable(actor, call, issued["version"])
        expires = issued["expires"]
        url = links.url_of(call, cast(Key, self.request.user), expires)
        return {"url": url, "expires_at": datetime.fromtimestamp(expires, UTC)}


class CancelCall(CallEndpoint):
    @operation("cancel_call", roles=(Role.AGENT, Role.REVIEWER, Role.SECURITY), answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Withdraw a call that has not been dispatched."""
        self.once(lambda: {"call": review.cancel(actor=self.actor, call=self.call(id)).id})
        return self.current_answer(id)


class RerequestCall(CallEndpoint):
    @operation("rerequest_call", roles=(Role.AGENT, Role.REVIEWER), answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Queue an expired, cancelled or failed call again, as a new call."""
        call = self.call(id)
        outcome = self.once(lambda: {"call": proposal.rerequest(actor=self.actor, call=call).id})
        return self.current_answer(outcome["call"])


class SettleCall(CallEndpoint):
    @operation(
        "settle_call", roles=(Role.REVIEWER, Role.SECURITY), takes=Settlement, answer=CallAnswer
    )
    def post(self, data: Body, id: str) -> Body:
        """Record what became of a call whose outcome is `unknown`."""
        found = {"succeeded": data["outcome"] == "succeeded", "evidence": data["evidence"]}
        call = self.call(id)
        self.once(lambda: {"call": review.settle(actor=self.actor, call=call, **found).id})
        return self.current_answer(id)
