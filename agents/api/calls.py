"""Calls, from the harness's side: propose, poll, claim, report."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db import transaction
from rest_framework import serializers

from agents import access, limits, states
from agents.api.answers import CallAnswer, CallEndpoint
from agents.api.base import AGENTS_AND_STAFF, Body, Page, PageQuery, operation, page
from agents.api.marks import MarkKey, NewMark
from agents.api.parsing import AnyJson, Content, Dict, Guarded, Id, List, Object, Shape
from agents.api.runs import AGENT, Piece, ReportEndpoint, SourcesAnswer, WithAudience, item
from agents.calls import lease, locking, proposal, results
from agents.errors import Conflict
from agents.runs.marks import set_marks
from agents.runs.sources import Item
from agents.states import State
from agents.text import canonical


class NewCall(Guarded):
    tool = Id()
    arguments = Object(default=dict)
    content = Dict(
        child=Content(),
        default=dict,
        help_text="By name, the text of what the arguments only refer to, such as a draft.",
    )
    support = List(
        child=Id(),
        default=list,
        max_length=limits.SOURCES_PER_REPORT,
        help_text="The memory records that the call relies on.",
    )
    fill_defaults = serializers.BooleanField(
        default=False,
        help_text="Show the gate and the approver the schema's defaults for what is left out. "
        "The harness gets the arguments back without them.",
    )
    lookalikes = {"arguments": "^arg|^param|input$"}  # or the gate would judge none


class CallMark(NewMark):
    call = serializers.IntegerField(
        default=None, min_value=0, help_text="The value is the id of the call at this position."
    )


class Batch(Shape):
    calls = List(child=NewCall(), min_length=1, max_length=limits.CALLS_PER_BATCH)
    set = List(
        child=CallMark(),
        default=list,
        max_length=limits.MARKS_PER_REQUEST,
        help_text="Marks to set with the decision.",
    )

    def validate(self, data: Body) -> Body:
        if any((mark["call"] or 0) >= len(data["calls"]) for mark in data["set"]):
            raise serializers.ValidationError("set: `call` must be a position in `calls`.")
        return data


class BatchAnswer(Shape):
    calls = CallAnswer(many=True)


class CallQuery(PageQuery):
    state = serializers.ChoiceField(State.values, required=False)
    executor = serializers.ChoiceField(["harness", "smtp", "webhook"], required=False)
    run = Id(required=False)
    tool = Id(required=False)


class CallPage(Page, BatchAnswer):
    pass


class Claim(Shape):
    content_digests = Dict(
        child=Id(),
        required=False,
        help_text="SHA-256 of each piece of the call's content as it is now, if it has any. "
        'Under "preview", that of its preview\'s output, or "absent".',
    )


class PreviewOutcome(Shape):
    version = serializers.IntegerField(help_text="The call's version that asked for the preview.")
    outcome = serializers.ChoiceField(
        ["shown", "absent", "failed"], help_text="`absent`: the target does not exist yet."
    )
    text = Content(required=False, help_text="With `shown`: the preview's output.")

    def validate(self, data: Body) -> Body:
        if ("text" in data) != (data["outcome"] == "shown"):
            raise serializers.ValidationError("Send `text` with `shown`, and only then.")
        return data


class Outcome(WithAudience):
    output = AnyJson(required=False, allow_null=True, help_text="Text, or any JSON.")
    error = Content(required=False, allow_null=True)
    unknown = serializers.BooleanField(
        default=False, help_text="With `error`: the effect may have happened all the same."
    )
    uri = Content(default="", allow_null=True)
    truncated = serializers.BooleanField(default=False)
    results = List(
        child=Piece(),
        default=list,
        max_length=limits.SOURCES_PER_REPORT,
        help_text="The output's separate sources, such as a search's hits.",
    )
    receipt = Object(default=dict, help_text="The executing system's own ids and status codes.")
    marks = List(
        child=MarkKey(),
        default=list,
        max_length=limits.MARKS_PER_REQUEST,
        help_text="Marks to set on the run, unless the result is withheld.",
    )

    def validate(self, data: Body) -> Body:
        failed = data.get("error") is not None
        if failed and data.get("output") is not None:
            raise serializers.ValidationError("Send `output` or `error`, not both.")
        if not (failed or "output" in data or data["results"]):
            raise serializers.ValidationError("Send `output` or `error`.")
        if len(canonical(data["receipt"], what="receipt")) > limits.REASON_CHARS:
            raise serializers.ValidationError(f"receipt: at most {limits.REASON_CHARS} characters.")
        return data


class ResultAnswer(SourcesAnswer):
    marked = serializers.BooleanField(required=False, help_text="Given once `marks` are set.")


class Proposing(CallEndpoint):
    def propose(self, id: str, requests: list[Body], marks: Sequence[Body] = ()) -> list[Body]:
        run = self.run(id)
        answers: list[Body] = []

        def decide() -> Body:
            wanted = [proposal.Request(**request) for request in requests]
            new = {m["key"]: m["value"] if m["call"] is None else m["call"] for m in marks}
            calls = proposal.propose_calls(actor=self.actor, run=run, requests=wanted, marks=new)
            answers.extend(self.answer(call) for call in calls)
            return {"calls": [call.id for call in calls]}

        keyed = "Idempotency-Key" in self.request.headers  # then `once` has an atomic block
        ids = self.once(decide if keyed else transaction.atomic(decide))["calls"]
        return answers or [self.current_answer(each) for each in ids]


class RunCalls(Proposing):
    @operation("propose_call", roles=AGENT, takes=NewCall, answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Ask before running a tool.

        Run it only on `allow`, with the state `dispatched` and the executor `harness`.
        """
        return self.propose(id, [data])[0]


class RunBatch(Proposing):
    @operation("propose_calls", roles=AGENT, takes=Batch, answer=BatchAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Decide the parallel calls of one model turn against the context before that turn."""
        return {"calls": self.propose(id, data["calls"], data["set"])}


class Calls(CallEndpoint):
    @operation("list_calls", roles=AGENTS_AND_STAFF, takes=CallQuery, answer=CallPage)
    def get(self, data: Body) -> Body:
        """An agent's own calls, or for staff the tenant's, oldest first."""
        filters = {
            name: data[name] for name in ("state", "executor", "run", "tool") if name in data
        }
        rows = access.calls(self.actor).filter(**filters).select_related("run")
        calls, cursor = page(rows.only("approver", "state", "receipt", "run__lock"), data)
        privacy = access.Privacy(self.actor)
        answers = [self.current_answer(call.id) for call in calls if not privacy.hides_call(call)]
        still = [each for each in answers if each["state"] == data.get("state", each["state"])]
        return {"calls": still, "next": cursor}


class OneCall(CallEndpoint):
    @operation("get_call", roles=AGENTS_AND_STAFF, answer=CallAnswer)
    def get(self, data: Body, id: str) -> Body:
        """While the call waits, `Retry-After` says when to ask again."""
        return self.current_answer(id)


class CallPreview(CallEndpoint):
    @operation("preview_call", roles=AGENT, takes=PreviewOutcome, answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Report what the call's `preview` gave, for its approver. A failure denies the call."""
        call = self.call(id)
        self.once(lambda: {"call": lease.show_preview(actor=self.actor, call=call, **data).id})
        return self.current_answer(id)


class ClaimCall(CallEndpoint):
    @operation("claim_call", roles=AGENT, takes=Claim, answer=CallAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Take the one lease on an approved call, then run exactly the `arguments` returned.

        409 if the call is not approved, was claimed before, or no longer passes the gate.
        """
        call = self.call(id)

        def claim() -> Body:
            _, granted = lease.claim(
                actor=self.actor, call=call, content=data.get("content_digests")
            )
            return {"leased": granted is not None}

        leased = self.once(claim, keep=lambda outcome: outcome["leased"])["leased"]
        if leased and not self.replayed:
            return self.answer(self.call(id))
        call, eligible = locking.current(call)
        if not leased or call.state != State.DISPATCHED:
            raise states.wrong_state(call)
        if not eligible:
            raise Conflict("The run has since seen quarantined material.", code="run_paused")
        return self.answer(call)


class CallResult(CallEndpoint, ReportEndpoint):
    def assume_seen(self, id: str, code: str) -> None:
        call, stated = self.call(id), self.audiences_sent()
        results.assume_seen(actor=self.actor, call=call, code=code, stated=stated)

    @operation("report_result", roles=AGENT, takes=Outcome, answer=ResultAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Report what the tool returned, before the model sees it."""
        call = self.call(id)
        if data.get("error") is None:
            outcome, text = State.SUCCEEDED, _as_text(data.get("output"))
        else:
            outcome, text = State.UNKNOWN if data["unknown"] else State.FAILED, data["error"]
        store = partial(
            results.report_result,
            actor=self.actor,
            call=call,
            outcome=outcome,
            output=Item(text, data["uri"] or "", data["truncated"], data["audience"]),
            results=[item(piece) for piece in data["results"]],
            receipt=data["receipt"],
        )
        answer = self.report(call.run, store)
        if not data["marks"] or answer["withhold"]:
            return answer
        set_marks(actor=self.actor, run=call.run, marks=dict.fromkeys(data["marks"], ""))
        return {**answer, "marked": True}


def _as_text(output: Any) -> str:
    if output is None or isinstance(output, str):
        return output or ""
    return json.dumps(output, ensure_ascii=False)
