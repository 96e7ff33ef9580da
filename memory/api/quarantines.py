"""Quarantines: opening, following and ending them."""

from dataclasses import asdict

from rest_framework import serializers

from agents import access, instants, limits
from agents.api.base import Body, Endpoint, Page, PageQuery, operation, page
from agents.api.parsing import Id, Instant, List, Reason, Shape, Text
from agents.models import STAFF_ROLES, Role
from memory.models import Case, Ruling
from memory.quarantine import cases, ending, impact, lifting, report, revalidation
from memory.quarantine.preview import preview
from memory.quarantine.staging import staged
from memory.quarantine.targets import Kind, Target

SECURITY = (Role.SECURITY,)


class Naming(Shape):
    record = Id(required=False, allow_null=True, help_text="Also covers its repeats.")
    source = Id(required=False, allow_null=True, help_text="With the copies of its text.")  # type: ignore[assignment]  # DRF moves fields off the class
    run = Id(required=False, allow_null=True, help_text="All that it wrote.")
    uri = Text(limits.URI_CHARS, required=False, allow_null=True)
    origin = Text(limits.URI_CHARS, required=False, allow_null=True)
    since = Instant(default=None, allow_null=True, help_text="With `uri` or `origin`.")
    until = Instant(
        instants.end, default=None, allow_null=True, help_text="Without it, later fetches too."
    )

    def validate(self, data: Body) -> Body:
        kinds = [kind for kind in Kind.values if data.get(kind)]
        if len(kinds) != 1:
            raise serializers.ValidationError(f"Send exactly one of: {', '.join(Kind.values)}.")
        return {**data, "target": Target(kinds[0], data[kinds[0]], data["since"], data["until"])}


class NewCase(Naming):
    reason = Reason()
    second_person = serializers.BooleanField(default=False, help_text="A release takes two people.")


class CallReport(Shape):
    version = serializers.IntegerField(help_text="The version of the call that you looked at.")
    reason = Reason(help_text="For security staff. The model is not shown it.")
    suspect = Id(default="", help_text="An untrusted source or record. By default, the call's run.")


class Grounds(Shape):
    reason = Reason()
    evidence = Reason()


class Mending(Grounds):
    until = Instant(instants.end_so_far, help_text="When the address last served the poison.")


class Finding(Shape):
    reason = Reason()
    evidence = Reason(default="")


class Revalidation(Grounds):
    records = List(child=Id(), required=False, min_length=1, max_length=limits.REVALIDATED_RECORDS)
    all = serializers.BooleanField(default=False, help_text="Every record that can return.")

    def validate(self, data: Body) -> Body:
        if data.pop("all") == ("records" in data):
            raise serializers.ValidationError("Send `records` or `all`, and not both.")
        return {"records": None, **data}


class TargetAnswer(Shape):
    kind = serializers.ChoiceField(Kind.values)
    value = serializers.CharField()


class RulingAnswer(Grounds):
    action = serializers.ChoiceField(Ruling.Action.values)
    by = serializers.CharField()
    records = serializers.IntegerField(help_text="How many it revalidated or restored.")
    created_at = serializers.DateTimeField()


class CaseSummary(Shape):
    id = serializers.CharField()
    state = serializers.ChoiceField(Case.State.values)
    propagated = serializers.BooleanField(help_text="Workers have traced it. It binds regardless.")
    target = TargetAnswer()
    since = serializers.DateTimeField(allow_null=True)
    until = serializers.DateTimeField(allow_null=True)
    reason = serializers.CharField()
    opened_by = serializers.CharField()
    reported_call = serializers.CharField(allow_null=True)
    second_person = serializers.BooleanField()
    created_at = serializers.DateTimeField()
    ended_at = serializers.DateTimeField(allow_null=True)
    rulings = RulingAnswer(many=True)


class Progress(Shape):
    sources = serializers.IntegerField()
    records = serializers.IntegerField()
    frontier = serializers.IntegerField(help_text="Items that a worker has yet to trace.")
    revalidated = serializers.IntegerField()


class CaseAnswer(CaseSummary):
    progress = Progress()


class CaseQuery(PageQuery):
    state = serializers.ChoiceField(Case.State.values, required=False)


class CasePage(Page):
    quarantines = CaseSummary(many=True)


class BlockedStore(Shape):
    """A store that no tool may read until an admin marks it emptied or the case is released."""

    store = serializers.CharField()
    user = serializers.CharField(allow_null=True, help_text="For whom. Null: every user.")
    items = serializers.IntegerField(allow_null=True, help_text="How many. Null: all of it.")


class PreviewAnswer(Shape):
    target = serializers.CharField(help_text="In its normal form.")
    sources = serializers.IntegerField()
    records = serializers.IntegerField()
    runs = serializers.IntegerField()
    users = serializers.IntegerField()
    snapshots = serializers.IntegerField()
    waiting_calls = serializers.IntegerField(help_text="Calls that would be held.")
    dispatched_calls = serializers.IntegerField(help_text="Calls sent after their run's exposure.")
    stores = BlockedStore(many=True)
    same_text_outside = serializers.IntegerField(
        help_text="Fetches outside the window that got the same text as one inside. Not covered."
    )
    complete = serializers.BooleanField(help_text="If false, each count is a lower bound.")


class Policy(Shape):
    second_person = serializers.BooleanField(help_text="Every release takes two people.")


class CaseEndpoint(Endpoint):
    def case(self, id: str) -> Case:
        return access.one(cases.visible(self.actor), id)

    def answer(self, id: str) -> Body:
        case = self.case(id)
        return {**report.summary(case), "progress": impact.progress(case)}


class Quarantines(CaseEndpoint):
    @operation("open_quarantine", roles=SECURITY, takes=NewCase, answer=CaseAnswer, status=201)
    def post(self, data: Body) -> Body:
        """Open a quarantine. The target and all that came from it are out of use on return."""
        given = {name: data[name] for name in ("target", "reason", "second_person")}
        with staged(self.actor, data["target"]) as stage:
            given["stage"] = stage
            outcome = self.once(lambda: {"case": cases.open_case(actor=self.actor, **given).id})
        return self.answer(outcome["case"])

    @operation("list_quarantines", roles=STAFF_ROLES, takes=CaseQuery, answer=CasePage)
    def get(self, data: Body) -> Body:
        rows = cases.visible(self.actor)
        found, cursor = page(rows.filter(state=data["state"]) if "state" in data else rows, data)
        return {"quarantines": [report.summary(case) for case in found], "next": cursor}


class Preview(Endpoint):
    @operation("preview_quarantine", roles=SECURITY, takes=Naming, answer=PreviewAnswer)
    def post(self, data: Body) -> Body:
        """Count what a quarantine would reach, without opening it."""
        return asdict(preview(actor=self.actor, target=data["target"]))


class TenantPolicy(Endpoint):
    @operation("get_quarantine_policy", roles=STAFF_ROLES, answer=Policy)
    def get(self, data: Body) -> Body:
        return {"second_person": cases.second_person_required(self.actor.tenant_id)}

    @operation("set_quarantine_policy", roles=(Role.ADMIN,), takes=Policy, answer=Policy)
    def post(self, data: Body) -> Body:
        required = data["second_person"]
        self.once(lambda: cases.set_second_person(actor=self.actor, required=required))
        return {"second_person": cases.second_person_required(self.actor.tenant_id)}


class OneCase(CaseEndpoint):
    @operation("get_quarantine", roles=STAFF_ROLES, answer=CaseAnswer)
    def get(self, data: Body, id: str) -> Body:
        return self.answer(id)


class Release(CaseEndpoint):
    @operation("release_quarantine", roles=SECURITY, takes=Grounds, answer=CaseAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Free what no other quarantine covers. If it takes two people, the first only asks."""
        self.once(lambda: {"id": ending.release(actor=self.actor, case=self.case(id), **data).id})
        return self.answer(id)


class Confirm(CaseEndpoint):
    @operation("confirm_quarantine", roles=SECURITY, takes=Finding, answer=CaseAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Confirm the target as poison, for good, and restore what its records had superseded."""
        self.once(lambda: {"id": ending.confirm(actor=self.actor, case=self.case(id), **data).id})
        return self.answer(id)


class Lift(CaseEndpoint):
    @operation("lift_quarantine", roles=SECURITY, takes=Mending, answer=CaseAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Let a repaired URI or origin be fetched again. What is covered stays covered."""
        case = self.case(id)
        self.once(lambda: {"lifted": lifting.lift(actor=self.actor, case=case, **data)})
        return self.answer(id)


class Revalidate(CaseEndpoint):
    @operation("revalidate_memories", roles=SECURITY, takes=Revalidation, answer=CaseAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Return descendants to use, unless they cite something that stays covered."""
        case = self.case(id)
        self.once(lambda: {"count": revalidation.revalidate(actor=self.actor, case=case, **data)})
        return self.answer(id)


class ReportCall(CaseEndpoint):
    @operation(
        "report_call", roles=(Role.REVIEWER,), takes=CallReport, answer=CaseAnswer, status=201
    )
    def post(self, data: Body, id: str) -> Body:
        """Reject a waiting call and open a quarantine from it. Only security staff can end it."""
        given = {"call": access.one(access.calls(self.actor), id), **data}
        outcome = self.once(lambda: {"case": cases.reject_and_report(actor=self.actor, **given).id})
        return self.answer(outcome["case"])
