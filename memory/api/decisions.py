"""Deciding held records and disputes, by the user through the harness or by staff."""

from functools import partial

from django.db import transaction
from rest_framework import serializers

from agents import access
from agents.api.base import (
    AGENTS_AND_STAFF,
    Body,
    Endpoint,
    Page,
    PageQuery,
    operation,
    page,
    shaped,
)
from agents.api.parsing import Id, Reason, Shape
from agents.api.runs import AGENT, RunEndpoint
from agents.db import locks
from agents.models import Role
from agents.runs import people
from memory import attributes, confirming
from memory.api.answers import PreferenceFields, Stub, preference_fields, stub
from memory.api.fields import strings
from memory.eligibility.quarantines import Quarantines
from memory.models import Dispute, Record
from memory.recall.for_users import Shown, shown
from memory.records import deciding


class Question(PreferenceFields):
    id = serializers.CharField()
    kind = serializers.ChoiceField(Record.Kind.values)
    text = serializers.CharField()
    change = serializers.ChoiceField(Record.Change.values, help_text="What a yes would do.")
    replaces = strings("The fact or the values that it would replace.")


class QuestionQuery(PageQuery):
    forgettings = serializers.BooleanField(
        default=False, help_text="Also list requests to forget, to which a yes erases the record."
    )


class Questions(Page):
    confirmations = Question(many=True)


class AnswerToChange(Shape):
    change = serializers.ChoiceField(
        Record.Change.values, required=False, help_text="As it was shown. 409 if it is now another."
    )


class Confirmation(AnswerToChange):
    confirmed = serializers.BooleanField(help_text="The user's answer, never the model's.")


class RecordReview(AnswerToChange):
    verdict = serializers.ChoiceField(["approve", "reject"])
    evidence = Reason(default="", help_text="For a preference: how the user confirmed it.")


class Choice(Shape):
    keep = Id(help_text="The record that is right.")


class StaffChoice(Choice):
    evidence = Reason(default="", help_text="For a preference: how the user told you.")


class DisputeAnswer(Shape):
    id = serializers.CharField()
    parties = strings()
    winner = serializers.CharField()


class Listed(Shape):
    name = serializers.CharField()
    risk = serializers.ChoiceField(["low", "confirm", "permission"])
    values = strings()


class AttributeList(Shape):
    attributes = Listed(many=True)


class Confirmations(RunEndpoint):
    @operation("list_confirmations", roles=AGENT, takes=QuestionQuery, answer=Questions)
    @transaction.atomic
    def get(self, data: Body, id: str) -> Body:
        """List what awaits this run's user. Show it to the user, not the model."""
        run = self.run(id)
        locks.share_tenant(run.tenant_id)
        waiting = confirming.awaiting_user(run, forgettings=data["forgettings"])
        records, cursor = page(waiting, data)
        asked = shown(records, Quarantines.of(run.tenant_id), partial(people.may_show, run))
        return {"confirmations": list(map(_question, asked)), "next": cursor}


class Confirm(RunEndpoint):
    @operation("confirm_memory", roles=AGENT, takes=Confirmation, answer=Stub)
    def post(self, data: Body, id: str, record: str) -> Body:
        """Report the user's answer to a confirmation. Never offer this to a model as a tool."""
        answer = {"actor": self.actor, "run": self.run(id), "record_id": record, **data}
        outcome = self.once(lambda: {"record": confirming.confirm(**answer).id})
        return stub(Record.objects.get(id=outcome["record"]))


class SettleAsUser(RunEndpoint):
    @operation("settle_dispute_as_user", roles=AGENT, takes=Choice, answer=DisputeAnswer)
    def post(self, data: Body, id: str, dispute: str) -> Body:
        """Report which record the user says is right. Never offer this to a model as a tool."""
        answer = {"actor": self.actor, "run": self.run(id), "dispute_id": dispute, **data}
        return _dispute(self.once(lambda: {"dispute": deciding.settle_as_user(**answer).id}))


class ReviewRecord(Endpoint):
    @operation("review_memory", roles=(Role.REVIEWER, Role.ADMIN), takes=RecordReview, answer=Stub)
    def post(self, data: Body, id: str) -> Body:
        """Approve or reject a held record. A procedure needs an admin; others, a reviewer."""
        record = access.one(access.in_tenant(Record, self.actor), id)
        verdict = {"approve": data.pop("verdict") == "approve", **data}
        self.once(lambda: {"id": confirming.review(actor=self.actor, record=record, **verdict).id})
        return stub(Record.objects.get(id=id))


class Settle(Endpoint):
    @operation("settle_dispute", roles=(Role.REVIEWER,), takes=StaffChoice, answer=DisputeAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Keep one record of a dispute. It supersedes the others."""
        choice = {"dispute": access.one(access.in_tenant(Dispute, self.actor), id), **data}
        outcome = self.once(lambda: {"dispute": deciding.settle(actor=self.actor, **choice).id})
        return _dispute(outcome)


class Attributes(Endpoint):
    @operation("list_attributes", roles=AGENTS_AND_STAFF, answer=AttributeList)
    def get(self, data: Body) -> Body:
        """List the attributes that a preference may set. Any other needs the user to confirm."""
        listed = attributes.listings(self.actor.tenant_id).items()
        return {"attributes": [{"name": n, "risk": e.risk, "values": e.values} for n, e in listed]}


def _question(each: Shown) -> Body:
    record = each.record
    asked = {name: getattr(record, name) for name in ("id", "kind", "text", "change")}
    terms = preference_fields(record)
    if record.kind != Record.Kind.PREFERENCE:  # so that one wording asks every question
        terms |= {"subject": "user", "attribute": "memory", "value": record.text}
    return {**asked, **terms, "replaces": each.replaces}


def _dispute(outcome: Body) -> Body:
    return shaped(DisputeAnswer, Dispute.objects.get(id=outcome["dispute"]))
