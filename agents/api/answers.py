"""A call, as the API shows it."""

from rest_framework import serializers

from agents import access, erasure_hold, states
from agents.api.base import Body, shaped
from agents.api.parsing import AnyJson, Object, Shape
from agents.api.runs import RunEndpoint
from agents.calls import locking, previews, review
from agents.calls.digests import content_digests
from agents.gate import approvers
from agents.gate.decision import RUN_PAUSED
from agents.masking.arguments import masked
from agents.masking.echoes import as_reported
from agents.models import Call, Role
from agents.readers.handles import handle_of, hides_handle_text
from agents.states import State
from agents.tools import defaults, registry

POLL_SECONDS = 2


class Result(Shape):
    source = serializers.CharField()  # type: ignore[assignment]  # DRF moves fields off the class
    text = serializers.CharField(help_text="The output, or the error text.")


class PlanUsed(Shape):
    id = serializers.CharField()
    standing = serializers.CharField(allow_null=True, help_text="The standing plan it fills in.")


class Observed(Shape):
    decision = serializers.ChoiceField(["allow", "review", "deny"])
    rule = serializers.CharField()


class WantedPreview(Shape):
    tool = serializers.CharField()
    arguments = Object()
    shown = serializers.BooleanField(
        help_text="If false, post its output to `/preview`. If true, claim with its digest."
    )


class CallAnswer(Shape):
    id = serializers.CharField()
    run = serializers.CharField()
    tool = serializers.CharField()
    version = serializers.IntegerField()
    state = serializers.ChoiceField(State.values)
    decision = serializers.ChoiceField(["allow", "review", "deny"])
    rule = serializers.CharField()
    reason = serializers.CharField(help_text="Where the call stands, fit to show the model.")
    approver = serializers.CharField(
        allow_null=True, help_text="If it came up for review, who decides: staff, user or either."
    )
    plan = PlanUsed(allow_null=True, help_text="The plan that let it through.")
    observed = Observed(allow_null=True, help_text="In observe mode, what the gate would answer.")
    executor = serializers.ChoiceField(["harness", "smtp", "webhook"])
    label_version = serializers.IntegerField()
    edited = serializers.BooleanField(help_text="An approver changed the arguments.")
    withheld = serializers.BooleanField(help_text="A quarantine keeps back arguments and result.")
    withhold = serializers.BooleanField(
        help_text="The run's user may not learn its result, so only staff get that and the receipt."
    )
    sealed = serializers.BooleanField(
        help_text="It carries handles and its run is clean: arguments and result show handles."
    )
    arguments = Object(allow_null=True)
    defaults = serializers.ListField(
        child=serializers.ListField(child=AnyJson()),
        help_text="The keys and indexes that lead to each default in `arguments`. None is sent.",
    )
    content = Object(allow_null=True, help_text="Resolved, for its harness, if it has handles.")
    content_digests = serializers.DictField(child=serializers.CharField())
    preview = WantedPreview(allow_null=True, help_text="A read that the harness must now run.")
    result = Result(allow_null=True)
    receipt = Object()
    requested_again = serializers.CharField(
        allow_null=True, help_text="The call that took its place when it was requested again."
    )
    due_at = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()


class CallEndpoint(RunEndpoint):
    def call(self, id: str) -> Call:
        return access.call(self.actor, id)

    def current_answer(self, id: str) -> Body:
        """Return the call as it is now, with its run's eligibility checked again."""
        call, eligible = locking.current(self.call(id))
        erasure_hold.check(call.run.tenant)
        answer = self.answer(call, withheld=not eligible)
        if not eligible and call.decision == "allow" and call.state == State.DISPATCHED:
            # The first answer may have been lost, and the harness must not take this for a lease.
            answer.update(decision="deny", rule=RUN_PAUSED.rule, reason=RUN_PAUSED.reason)
        return answer

    def answer(self, call: Call, *, withheld: bool = False) -> Body:
        if call.state in states.PENDING and not (call.decision == "allow" and call.dispatched_at):
            self.headers["Retry-After"] = str(POLL_SECONDS)
        for_agent, for_app = self.actor.has(Role.AGENT), self.actor.has(Role.APP)
        sealed, given = for_agent and hides_handle_text(call), call.written
        arguments = None if withheld else given["arguments"] if sealed else call.arguments
        resolved = for_agent and call.as_written is not None and not (withheld or sealed)
        if for_app and call.approver == approvers.STAFF:  # it may hold what the user may not learn
            arguments = None
        elif not for_agent:
            label = registry.tool_named(call.tenant_id, call.tool).label
            arguments = masked(arguments, label.secret_arguments)
        elif arguments and call.defaults:
            arguments = defaults.without(arguments, call.defaults)
        withhold = bool(call.result and call.result.withheld)
        hidden = withheld or for_app or (withhold and for_agent)
        result = None if hidden else call.result
        text = result and result.text
        if result and for_agent:
            text = handle_of(result.id) if sealed and not result.trusted else as_reported(result)
        would = {"decision": call.observed_decision, "rule": call.observed_rule}
        return shaped(
            CallAnswer,
            call,
            approver=call.approver or None,
            plan=call.plan and shaped(PlanUsed, call.plan),
            observed=would if call.observed_rule else None,
            withheld=withheld,
            withhold=withhold,
            sealed=sealed,
            arguments=arguments,
            defaults=defaults.present(arguments, call.defaults or ()),
            content=call.own_content if resolved else None,
            preview=previews.wanted(call) if for_agent and not withheld else None,
            content_digests=content_digests(given["content"]),
            result=result and {"source": result.id, "text": text},
            receipt={} if hidden or sealed else call.receipt,
            requested_again=_successor_of(call),
        )


def _successor_of(call: Call) -> str | None:
    if call.state not in review.ACTIONS["rerequest"]:
        return None
    return Call.objects.filter(previous=call).values_list("id", flat=True).first()
