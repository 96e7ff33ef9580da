"""A call's group, its reservation and the detectors' findings. An agent is never shown these."""

from rest_framework import serializers

from agents.api.answers import CallEndpoint
from agents.api.base import Body, operation
from agents.api.parsing import Shape
from agents.calls import reservations, routing
from agents.detection import findings
from agents.models import STAFF_ROLES, Finding, Role

_FINDINGS = 100


class Reserve(Shape):
    take_over = serializers.BooleanField(default=False, help_text="Even if someone else has it.")


class Named(Shape):
    id = serializers.CharField()
    name = serializers.CharField()


class FindingAnswer(Shape):
    source = serializers.CharField()  # type: ignore[assignment]  # DRF moves fields off the class
    code = serializers.ChoiceField(Finding.Code.values)
    spans = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="[start, end] in the source's text, in code points.",
    )


class TriageAnswer(Shape):
    call = serializers.CharField()
    group = Named(allow_null=True, help_text="Who alone decides it. With none, any reviewer.")
    mine = serializers.BooleanField(help_text="No group keeps it from you.")
    reserved_by = Named(allow_null=True)
    reserved_until = serializers.DateTimeField(allow_null=True)
    findings = FindingAnswer(many=True, help_text=f"The first {_FINDINGS}.")


class Triaging(CallEndpoint):
    def triage(self, id: str) -> Body:
        call = self.call(id)
        held = reservations.reservation_of(call)
        found = findings.behind(call).order_by("id").values("source", "code", "spans")
        return {
            "call": call.id,
            "group": call.group and {"id": call.group.id, "name": call.group.name},
            "mine": routing.admits(self.actor, call),
            "reserved_by": held and {"id": held.member.id, "name": held.member.name},
            "reserved_until": held and held.until,
            "findings": list(found[:_FINDINGS]),
        }


class Triage(Triaging):
    @operation("get_triage", roles=STAFF_ROLES, answer=TriageAnswer)
    def get(self, data: Body, id: str) -> Body:
        """A call's group, its reservation, and the findings in what its run had read."""
        return self.triage(id)


class ReserveCall(Triaging):
    @operation("reserve_call", roles=(Role.REVIEWER,), takes=Reserve, answer=TriageAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Tell other reviewers that you have a queued call. 409 if one of them has it."""
        self.once(lambda: reservations.reserve(actor=self.actor, call=self.call(id), **data))
        return self.triage(id)


class UnreserveCall(Triaging):
    @operation("unreserve_call", roles=(Role.REVIEWER,), answer=TriageAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Give up your own reservation."""
        self.once(lambda: reservations.unreserve(actor=self.actor, call=self.call(id)))
        return self.triage(id)
