"""Calls, from the reviewer's side."""

from rest_framework import serializers

from agents.api.answers import CallAnswer, CallEndpoint
from agents.api.base import Body, operation
from agents.api.parsing import Guarded, Id, Object, Reason, Shape
from agents.calls import proposal, review
from agents.errors import Invalid
from agents.models import Role


class Review(Guarded):
    verdict = serializers.ChoiceField(["approve", "reject"])
    version = serializers.IntegerField(help_text="The version that you looked at.")
    arguments = Object(default=None, allow_null=True, help_text="Approve these instead.")
    reason = Reason(default="", help_text="On a rejection, shown to the model.")
    tool = Id(required=False, help_text="If given, it must be the call's tool.")
    lookalikes = {"arguments": "^arg|^edit"}  # or the unedited call would be approved


class Settlement(Shape):
    outcome = serializers.ChoiceField(["succeeded", "failed"])
    evidence = Reason(help_text="How you know, such as the mail server's log line.")


class ReviewCall(CallEndpoint):
    @operation("review_call", roles=(Role.REVIEWER,), takes=Review, answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Approve, edit and approve, or reject. 409 if the call has changed or been decided."""
        call = self.call(id)
        if data.get("tool", call.tool) != call.tool:
            raise Invalid("An edit cannot change the tool.", code="tool_changed")
        vote = {"actor": self.actor, "call": call, "version": data["version"]}
        refusals: list[review.JudgedAgain] = []

        def decide() -> None:
            try:
                if data["verdict"] == "approve":
                    review.approve(**vote, reason=data["reason"], arguments=data["arguments"])
                else:
                    review.reject(**vote, reason=data["reason"])
            except review.JudgedAgain as refusal:  # raised below, once the change is committed
                refusals.append(refusal)

        self.once(decide, keep=lambda _: not refusals)
        if refusals:
            raise refusals[0]
        return self.current_answer(id)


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
