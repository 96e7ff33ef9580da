"""Runs, and the text that enters them."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import APIException
from rest_framework.response import Response

from agents import access, limits
from agents.api.base import AGENTS_AND_STAFF, Body, Endpoint, operation, shaped
from agents.api.parsing import Content, Guarded, Id, Instant, List, Object, Shape, Text
from agents.audiences import user_of
from agents.errors import NotFound, Problem
from agents.gate import sentences
from agents.gate.audience import is_mailbox
from agents.gate.context import from_message
from agents.gate.decision import Verdict
from agents.gate.recipients import entries_of
from agents.models import Role, Run, Source, TaintEvent
from agents.runs import lifecycle, preconditions, sources
from agents.runs.observing import is_observed
from agents.runs.sources import Item
from agents.runs.writers import outsiders_write_to

AGENT = (Role.AGENT,)


_AUDIENCE = {"audience": "^audience"}  # misspelt, it would limit nothing
_SAID_AT: dict[str, Any] = {
    "default": None,
    "allow_null": True,
    "help_text": "When it was said, if that was not just now.",
}


@extend_schema_field(serializers.ListField(child=serializers.CharField()))
class Readers(Object):
    """The audience that a report states."""

    def __init__(self) -> None:
        text = "Who may learn it: addresses, *@domain, user:NAME, audiences, public or user."
        super().__init__(default=None, allow_null=True, help_text=text)

    def to_internal_value(self, data: Any) -> Any:
        try:
            return entries_of(data)
        except ValueError as error:
            raise serializers.ValidationError(f"Must be {error}.") from None


class Address(Content):
    def to_internal_value(self, data: Any) -> str:
        if not is_mailbox(text := super().to_internal_value(data)):
            raise serializers.ValidationError("Must be one plain address, such as ann@example.com.")
        return text.lower()


class NewRun(Guarded):
    user = Text(limits.USER_CHARS, help_text="Whom the agent works for, as the harness knows them.")
    task = Text(limits.TASK_CHARS, default="", allow_blank=True, allow_null=True)
    parent = Id(default=None, allow_null=True, help_text="Share context with this run.")  # type: ignore[assignment]  # DRF moves fields off the class
    continues = Id(default=None, allow_null=True, help_text="Start with this run's context.")
    rebuilds = Id(default=None, allow_null=True, help_text="Replace this paused run.")
    branch_of = Id(
        default=None,
        allow_null=True,
        help_text="Share this run's context, but pass back no taint or audience. "
        "Tell its model only whether the branch finished or failed.",
    )
    addresses = List(
        child=Address(allow_blank=False),
        default=None,
        allow_null=True,
        max_length=limits.USER_ADDRESSES,
        help_text="The user's own. By default, those of the run that it starts from.",
    )
    plan_values = Object(
        default=None, allow_null=True, help_text="For standing plans. Never from a model."
    )
    metadata = Object(
        default=None,
        allow_null=True,
        help_text="Your own ids, which each event carries. By default, those of the run that it "
        "starts from.",
    )
    # With one of these misspelt, the run would start clean.
    lookalikes = {"parent": "^parent", "continues": "^continu", "branch_of": "^branch.?of"}


class Decided(Shape):
    decision = serializers.ChoiceField(["allow", "deny"])
    rule = serializers.CharField()
    reason = serializers.CharField(help_text="Fit to show the model.")


class Taint(Shape):
    cause = serializers.ChoiceField(TaintEvent.Cause.values)
    ref = serializers.CharField(
        help_text="The call, source, run, record, snapshot or agent; or a refused report's code."
    )
    at = serializers.DateTimeField()


class RunAnswer(Shape):
    id = serializers.CharField()
    state = serializers.ChoiceField(Run.State.values)
    tainted = serializers.BooleanField()
    private = serializers.BooleanField()
    audience = serializers.CharField(
        allow_null=True, help_text="For staff, in words: who may learn all that it has seen."
    )
    taint = Taint(allow_null=True, help_text="What first tainted the run.")
    planner = serializers.CharField(allow_null=True, help_text="The run that it reads for.")
    branch_of = serializers.CharField(allow_null=True, help_text="The run that it is a branch of.")
    observe_mode = serializers.BooleanField(help_text="The gate records and does not enforce.")
    user = serializers.CharField()
    metadata = Object()
    created_at = serializers.DateTimeField()


class Message(Guarded):
    author = serializers.ChoiceField(
        ["user", "outsider"], help_text="Ignored for an agent that outsiders write to."
    )
    text = Content()
    uri = Content(default="", allow_null=True)
    truncated = serializers.BooleanField(default=False, help_text="The model saw more than this.")
    private = serializers.BooleanField(default=True)
    pasted = List(
        child=Content(),
        default=list,
        max_length=limits.SOURCES_PER_REPORT,
        help_text="Parts of `text` that the user did not write. Any taints the run.",
    )
    audience = Readers()
    at = Instant(**_SAID_AT)
    lookalikes = {"pasted": "paste", **_AUDIENCE}  # or the paste would count as the user's words


class WithAudience(Guarded):
    audience = Readers()
    lookalikes = _AUDIENCE


class Piece(WithAudience):
    text = Content(default="")
    uri = Content(default="", allow_null=True)
    truncated = serializers.BooleanField(default=False, help_text="The model saw more than this.")


class DatedPiece(Piece):
    at = Instant(**_SAID_AT)


class Report(WithAudience):
    at = Instant(**_SAID_AT)
    kind = serializers.ChoiceField([kind.value for kind in sources.REPORTABLE])
    items = List(child=DatedPiece(), min_length=1, max_length=limits.SOURCES_PER_REPORT)
    private = serializers.BooleanField(default=True)


class SourcesAnswer(Shape):
    source = serializers.CharField(help_text="The first of `sources`.")  # type: ignore[assignment]  # as above
    sources = serializers.ListField(child=serializers.CharField())
    withhold = serializers.BooleanField(
        help_text="The run's user may not learn this. Show the model none of it."
    )
    run_state = serializers.ChoiceField(Run.State.values)
    tainted = serializers.BooleanField()


def item(piece: Body) -> Item:
    return Item(piece["text"], piece["uri"] or "", piece["truncated"], piece["audience"])


def decided(verdict: Verdict) -> Body:
    return {"decision": verdict.decision, "rule": verdict.rule, "reason": verdict.reason}


def run_answer(run: Run, *, for_staff: bool = False) -> Body:
    first = run.taint_events.order_by("id").first() if run.tainted else None
    taint = first and shaped(Taint, first, at=first.created_at)
    return shaped(
        RunAnswer,
        run,
        audience=sentences.of_readers(run.audience) if for_staff else None,
        taint=taint,
        observe_mode=is_observed(run),
        user=run.user.name,
    )


class RunEndpoint(Endpoint):
    def run(self, id: str) -> Run:
        return access.run(self.actor, id)


class ReportEndpoint(RunEndpoint):
    """A route that reports text to a run. Even a report that fails counts as seen by the run."""

    def report(self, run: Run, store: Callable[[], list[Source]]) -> Body:
        """Store the reported sources once, and answer with their ids and the run's state."""

        def keep() -> Body:
            kept = store()
            return {
                "sources": [source.id for source in kept],
                "withhold": any(source.withheld for source in kept),
            }

        outcome = self.once(keep)
        if self.replayed:
            run = preconditions.current(run)
        else:
            run.refresh_from_db()
        return {
            "source": outcome["sources"][0],
            "sources": outcome["sources"],
            "withhold": outcome.get("withhold", False),  # 0.1.0 did not keep it
            "run_state": run.state,
            "tainted": run.tainted,
        }

    def sent(self) -> Body:
        """Return the request's body, however faulty, or nothing if it is no JSON object."""
        try:
            body = self.request.data
        except (Problem, APIException):
            return {}
        return body if isinstance(body, dict) else {}

    def audiences_sent(self) -> list[Any]:
        """Return all that the request offers as an audience, for itself or for one of its items."""
        body = self.sent()
        parts: list[Any] = [body]
        for items in (body.get("items"), body.get("results")):
            parts += items if isinstance(items, list) else [items]
        fields = (field for part in parts if isinstance(part, dict) for field in part.items())
        return [
            value
            for name, value in fields
            if value is not None and re.search(_AUDIENCE["audience"], name, re.IGNORECASE)
        ]

    def assume_seen(self, id: str, code: str) -> None:
        """Taint the run. A route overrides this where it can know that the text was trusted."""
        run, stated = self.run(id), self.audiences_sent()
        sources.assume_seen(actor=self.actor, run=run, code=code, stated=stated)

    def handle_exception(self, exc: Exception) -> Response:
        refusal = super().handle_exception(exc)
        if self.request.method == "POST" and self.request.auth and self.actor.has(Role.AGENT):
            try:
                self.assume_seen(self.kwargs["id"], json.loads(refusal.content)["code"])
            except NotFound:
                pass  # not this agent's run
            except Exception as error:  # noqa: BLE001 - a 500 tells the harness to report again
                return super().handle_exception(error)
        return refusal


class Runs(RunEndpoint):
    @operation("start_run", roles=AGENT, takes=NewRun, answer=RunAnswer, status=201)
    def post(self, data: Body) -> Body:
        """Start a run: one model context, for one user."""
        data["task"] = data["task"] or ""
        outcome = self.once(lambda: {"run": lifecycle.start_run(actor=self.actor, **data).id})
        return run_answer(preconditions.current(self.run(outcome["run"])))


class OneRun(RunEndpoint):
    @operation("get_run", roles=AGENTS_AND_STAFF, answer=RunAnswer)
    def get(self, data: Body, id: str) -> Body:
        return run_answer(preconditions.current(self.run(id)), for_staff=self.actor.is_staff)


class End(RunEndpoint):
    @operation("end_run", roles=(Role.AGENT, Role.ADMIN, Role.SECURITY), answer=RunAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Stop new calls. Queued and approved calls go on."""
        self.once(lambda: {"run": lifecycle.end_run(actor=self.actor, run=self.run(id)).id})
        return run_answer(self.run(id), for_staff=self.actor.is_staff)


class Messages(ReportEndpoint):
    def assume_seen(self, id: str, code: str) -> None:
        run, stated = self.run(id), self.audiences_sent()
        trusted = self._is_users_own() and not outsiders_write_to(run)
        text = from_message(user_of(run), private=True) if trusted else sources.UNKNOWN_TEXT
        sources.assume_seen(actor=self.actor, run=run, code=code, text=text, stated=stated)

    def _is_users_own(self) -> bool:
        """Return whether the request, however faulty, plainly holds only the user's own words."""
        body = self.sent()
        return (
            body.keys() <= Message().fields.keys()
            and body.get("author") == "user"
            and isinstance(body.get("text"), str)
            and body.get("pasted") in (None, [])
        )

    @operation("report_message", roles=AGENT, takes=Message, answer=SourcesAnswer, status=201)
    def post(self, data: Body, id: str) -> Body:
        """Report a message before the model sees it. An outsider's taints the run."""
        run, data["uri"] = self.run(id), data["uri"] or ""
        return self.report(run, lambda: [sources.report_message(actor=self.actor, run=run, **data)])


class ReportedContent(ReportEndpoint):
    @operation("report_content", roles=AGENT, takes=Report, answer=SourcesAnswer, status=201)
    def post(self, data: Body, id: str) -> Body:
        """Report text that reached the model through no gated call. It taints the run."""
        run, at = self.run(id), data.pop("at")
        data["items"] = [replace(item(piece), at=piece["at"] or at) for piece in data["items"]]
        return self.report(run, lambda: sources.report_content(actor=self.actor, run=run, **data))
