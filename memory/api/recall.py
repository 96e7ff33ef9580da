"""The endpoint through which a run reads memory."""

from dataclasses import replace

from rest_framework import serializers

from agents import limits
from agents.api.base import Body, operation
from agents.api.parsing import Content, Id, Instant, List, Shape
from agents.api.runs import AGENT, Decided, RunEndpoint, decided
from agents.gate.decision import Verdict
from agents.text import storable
from memory.api.answers import RecordAnswer, WithheldAnswer, record_answers
from memory.api.fields import OPTIONAL, AttributeName, FactsField, ScopeField
from memory.models import Record
from memory.recall import recalling
from memory.recall.recalling import Ask, Candidates, Recall
from memory.recall.resolver import NOT_FOUND

RECALLED = Verdict("allow", "eligible", "These records are in use.")


class RecallRequest(Shape):
    query = Content(**OPTIONAL, max_length=limits.QUERY_CHARS)
    ids = List(child=Id(), max_length=limits.RECALL_RECORDS, **OPTIONAL)
    kinds = List(
        child=serializers.ChoiceField(Record.Kind.values), max_length=len(Record.Kind), **OPTIONAL
    )
    attribute = AttributeName(**OPTIONAL, help_text="Only preferences on this attribute.")
    limit = serializers.IntegerField(
        min_value=1, max_value=limits.RECALL_RECORDS, **OPTIONAL, help_text="10 by default."
    )
    trusted_only = serializers.BooleanField(default=False, help_text="Keep a clean run clean.")
    as_of = Instant(**OPTIONAL, help_text="Apply effective dates as at this time.")
    scope = ScopeField(**OPTIONAL, help_text="The task's scope. Without it, all are shown.")
    facts = FactsField(**OPTIONAL, help_text="What is known to hold, for conditions.")

    def validate(self, given: Body) -> Body:
        data = {name: value for name, value in given.items() if value is not None}
        data["query"] = storable(data.get("query", "")).strip()
        if data["query"] and data.get("ids"):
            raise serializers.ValidationError("Send `query` or `ids`, not both.")
        if not any(data.get(name) for name in ("query", "ids", "kinds", "attribute")):
            raise serializers.ValidationError("Send `query`, `ids`, `kinds` or `attribute`.")
        return data


class RecallAnswer(Decided):
    records = RecordAnswer(many=True)
    withheld = WithheldAnswer(many=True)
    untrusted = serializers.IntegerField(
        help_text="How many matches `trusted_only` kept back, down to the last record returned."
    )
    tainted = serializers.BooleanField(help_text="Whether the run is now tainted.")


def recall_answer(recall: Recall) -> Body:
    return {
        **decided(recall.refusal or RECALLED),
        "records": record_answers(recall.records),
        "withheld": [{"id": each.id, "reason": each.reason} for each in recall.withheld],
        "untrusted": recall.untrusted,
        "tainted": recall.run.tainted,
    }


class RunRecall(RunEndpoint):
    @operation("recall", roles=AGENT, takes=RecallRequest, answer=RecallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Read memory. What is returned has entered the run; an untrusted record taints it."""
        run, ask, made = self.run(id), Ask(**data), []
        among = recalling.candidates(run, ask)

        def recall() -> Body:
            made.append(result := recalling.recall(actor=self.actor, run=run, ask=ask, among=among))
            kept = [each.id for each in result.withheld if each.reason != NOT_FOUND]
            return {"ids": [each.found.record.id for each in result.records] + kept}

        ids = self.once(recall, keep=lambda _: not made[0].refusal)["ids"]
        if made:
            return recall_answer(made[0])
        again = replace(ask, ids=ask.ids or ids)  # a replay is checked for eligibility again
        among = Candidates(among.namespaces, dict.fromkeys(again.ids))
        return recall_answer(recalling.recall(actor=self.actor, run=run, ask=again, among=among))
