"""The endpoint through which a run proposes a record."""

from dataclasses import fields

from django.db import transaction
from rest_framework import serializers

from agents import limits
from agents.api.base import Body, operation
from agents.api.parsing import Content, Id, Instant, List, Shape, Text
from agents.api.runs import AGENT, RunEndpoint
from agents.db import locks
from agents.models import Run
from agents.text import storable
from memory.api.answers import Stub, stub
from memory.api.fields import OPTIONAL, AttributeName, FactsField, ScopeField, strings
from memory.eligibility.quarantines import Quarantines
from memory.models import Record
from memory.recall.recalling import nearest_facts
from memory.records import proposing
from memory.records.evidence import Request
from memory.rules.attributes import plain
from memory.rules.terms import Terms

_TERMS = [each.name for each in fields(Terms)]
_NEEDED = {
    "observation": ("passage",),
    "preference": ("passage", "attribute", "value"),
    "summary": ("claims",),
    "procedure": ("text",),
    "outcome": (),  # with no evidence it is refused, with a reason for the model
}


class NewClaim(Shape):
    text = Text(limits.PASSAGE_CHARS)
    parents = List(child=Id(), max_length=limits.PARENTS_PER_CLAIM)


class Proposal(Shape):
    kind = serializers.ChoiceField(Record.Kind.values)
    namespace = Id(**OPTIONAL, help_text="A shared namespace. By default, the user's own.")
    supersedes = Id(
        **OPTIONAL, help_text="The record that this corrects. 409 if it is not the latest."
    )
    source = Id(**OPTIONAL, help_text="A message or output that this run holds.")  # type: ignore[assignment]  # DRF moves fields off the class
    passage = Content(**OPTIONAL, max_length=limits.PASSAGE_CHARS, help_text="Its exact words.")
    about = Text(
        limits.ABOUT_CHARS,
        **OPTIONAL,
        allow_blank=True,
        help_text='Words that help to find an observation: "home, where I live". Never returned.',
    )
    attribute = AttributeName(**OPTIONAL)
    value = Text(limits.VALUE_CHARS, **OPTIONAL)
    subject = Id(**OPTIONAL, help_text='What the preference is about. By default, "user".')
    scope = ScopeField(**OPTIONAL, help_text='Such as "project:cedar". More tags are narrower.')
    conditions = FactsField(**OPTIONAL)
    valid_from = Instant(**OPTIONAL)
    valid_until = Instant(**OPTIONAL)
    call = Id(**OPTIONAL, help_text="For an outcome: a call that succeeded or failed.")
    claims = List(child=NewClaim(), min_length=1, max_length=limits.CLAIMS_PER_SUMMARY, **OPTIONAL)
    text = Text(limits.PROCEDURE_CHARS, **OPTIONAL, help_text="A procedure's text.")
    parents = List(
        child=Id(), max_length=limits.PARENTS_PER_CLAIM, **OPTIONAL, help_text="For a procedure."
    )

    def validate(self, given: Body) -> Body:
        data = {name: value for name, value in given.items() if value is not None}
        problems = {
            name: f"A record of the kind {data['kind']} needs this."
            for name in _NEEDED[data["kind"]]
            if not str(data.get(name, "")).strip()
        }
        if not all(claim["text"].strip() for claim in data.get("claims", ())):
            problems["claims"] = "A claim's text may not be blank."
        for name in {"value", "subject"} & data.keys():
            data[name] = " ".join(data[name].split())
            if not (data[name] and data[name].isprintable()):
                problems[name] = "Must be printable text."
        if len(plain(data.get("subject", ""))) > limits.NAME_CHARS:
            problems["subject"] = f"Must be at most {limits.NAME_CHARS} characters, normalised."
        starts, ends = data.get("valid_from"), data.get("valid_until")
        if starts and ends and starts >= ends:
            problems["valid_until"] = "Must be after valid_from."
        if problems:
            raise serializers.ValidationError(problems)
        return data


class AdmissionAnswer(Shape):
    decision = serializers.ChoiceField(["admitted", "repaired", "held", "refused"])
    rule = serializers.CharField()
    reason = serializers.CharField(help_text="Fit to show the model.")
    record = Stub(allow_null=True)
    nearest = strings("Of a personal fact: the user's current facts that it may replace.")


class Memories(RunEndpoint):
    @operation("propose_memory", roles=AGENT, takes=Proposal, answer=AdmissionAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Propose a record of one kind. The server assigns its id, authority and state.

        observation: `source`, `passage`. preference: those, `attribute` and `value`.
        Without `source`, these two take the run's source that holds the passage.
        outcome: `call`, or a trusted `source` and `passage`. summary: `claims`. procedure: `text`.
        """
        run, written = self.run(id), []

        def propose() -> Body:
            result = proposing.propose(actor=self.actor, run=run, request=_request(data))
            written.append(result.record)
            told = {name: getattr(result.verdict, name) for name in ("decision", "rule", "reason")}
            return {**told, "record": result.record and result.record.id}

        outcome = self.once(propose)
        outcome, record = (outcome, written[0]) if written else _replayed(outcome, run)
        nearest = nearest_facts(run, record) if record and record.is_fact else []
        return {**outcome, "record": record and stub(record), "nearest": nearest}


def _replayed(outcome: Body, run: Run) -> tuple[Body, Record | None]:
    if not outcome["record"]:
        return outcome, None
    with transaction.atomic():
        locks.share_tenant(run.tenant_id)
        record = Record.objects.get(id=outcome["record"])
        reason = Quarantines.of(run.tenant_id).blocked([record.id]).get(record.id)
    if not reason:
        return outcome, record
    told = "The record was stored, but a quarantine has since taken it out of use."
    return {"decision": "refused", "rule": reason, "reason": told}, None


def _request(data: Body) -> Request:
    terms = {name: data[name] for name in _TERMS if name in data}
    if "subject" in terms:
        terms["subject"] = plain(terms["subject"])
    plain_fields = ("kind", "namespace", "supersedes", "source", "about", "call", "text", "parents")
    return Request(
        passage=storable(data.get("passage", "")),
        terms=terms,
        claims=[(claim["text"], claim["parents"]) for claim in data.get("claims", ())],
        **{name: data[name] for name in plain_fields if name in data},
    )
