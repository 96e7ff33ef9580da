"""Runs, and the text that enters them."""

import json
from collections.abc import Callable

from rest_framework import serializers
from rest_framework.exceptions import APIException
from rest_framework.response import Response

from agents import access, limits
from agents.api.base import EVERYONE, Body, Endpoint, operation, shaped
from agents.api.parsing import Content, Guarded, Id, Object, Shape, Text
from agents.errors import NotFound, Problem
from agents.gate.decision import Verdict
from agents.models import Role, Run, Source, TaintEvent
from agents.runs import lifecycle, preconditions, sources
from agents.runs.observing import is_observed
from agents.runs.sources import Item
from agents.runs.writers import outsiders_write_to

AGENT = (Role.AGENT,)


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
    plan_values = Object(
        default=None, allow_null=True, help_text="For standing plans. Never from a model."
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
    taint = Taint(allow_null=True, help_text="What first tainted the run.")
    planner = serializers.CharField(allow_null=True, help_text="The run that it reads for.")
    branch_of = serializers.CharField(allow_null=True, help_text="The run that it is a branch of.")
    observe_mode = serializers.BooleanField(help_text="The gate records and does not enforce.")
    user = serializers.CharField()
    created_at = serializers.DateTimeField()


class Message(Guarded):
    author = serializers.ChoiceField(
        ["user", "outsider"], help_text="Ignored for an agent that outsiders write to."
    )
    text = Content()
    uri = Content(default="", allow_null=True)
    truncated = serializers.BooleanField(default=False, help_text="The model saw more than this.")
    private = serializers.BooleanField(default=True)
    pasted = serializers.ListField(
        child=Content(),
        default=list,
        max_length=limits.SOURCES_PER_REPORT,
        help_text="Parts of `text` that the user did not write. Any taints the run.",
    )
    lookalikes = {"pasted": "paste"}  # or the paste would count as the user's words


class Piece(Shape):
    text = Content(default="")
    uri = Content(default="", allow_null=True)
    truncated = serializers.BooleanField(default=False, help_text="The model saw more than this.")


class Report(Shape):
    kind = serializers.ChoiceField([kind.value for kind in sources.REPORTABLE])
    items = serializers.ListField(child=Piece(), min_length=1, max_length=limits.SOURCES_PER_REPORT)
    private = serializers.BooleanField(default=True)


class SourcesAnswer(Shape):
    source = serializers.CharField(help_text="The first of `sources`.")  # type: ignore[assignment]  # as above
    sources = serializers.ListField(child=serializers.CharField())
    run_state = serializers.ChoiceField(Run.State.values)
    tainted = serializers.BooleanField()


def item(piece: Body) -> Item:
    return Item(piece["text"], piece["uri"] or "", piece["truncated"])


def decided(verdict: Verdict) -> Body:
    return {"decision": verdict.decision, "rule": verdict.rule, "reason": verdict.reason}


def run_answer(run: Run) -> Body:
    first = run.taint_events.order_by("id").first() if run.tainted else None
    taint = first and shaped(Taint, first, at=first.created_at)
    return shaped(RunAnswer, run, taint=taint, observe_mode=is_observed(run), user=run.user.name)


class RunEndpoint(Endpoint):
    def run(self, id: str) -> Run:
        return access.run(self.actor, id)


class ReportEndpoint(RunEndpoint):
    """A route that reports text to a run. Even a report that fails counts as seen by the run."""

    def report(self, run: Run, store: Callable[[], list[Source]]) -> Body:
        """Store the reported sources once, and answer with their ids and the run's state."""
        ids = self.once(lambda: {"sources": [source.id for source in store()]})["sources"]
        if self.replayed:
            run = preconditions.current(run)
        else:
            run.refresh_from_db()
        return {"source": ids[0], "sources": ids, "run_state": run.state, "tainted": run.tainted}

    def assume_seen(self, id: str, code: str) -> None:
        """Taint the run. A route overrides this where it can know that the text was trusted."""
        sources.assume_seen(actor=self.actor, run=self.run(id), code=code)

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
    @operation("get_run", roles=EVERYONE, answer=RunAnswer)
    def get(self, data: Body, id: str) -> Body:
        return run_answer(preconditions.current(self.run(id)))


class End(RunEndpoint):
    @operation("end_run", roles=(Role.AGENT, Role.ADMIN, Role.SECURITY), answer=RunAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Stop new calls. Queued and approved calls go on."""
        self.once(lambda: {"run": lifecycle.end_run(actor=self.actor, run=self.run(id)).id})
        return run_answer(self.run(id))


class Messages(ReportEndpoint):
    def assume_seen(self, id: str, code: str) -> None:
        run = self.run(id)
        trusted = self._is_users_own() and not outsiders_write_to(run)
        sources.assume_seen(actor=self.actor, run=run, code=code, trusted=trusted)

    def _is_users_own(self) -> bool:
        """Return whether the request, however faulty, plainly holds only the user's own words."""
        try:
            body = self.request.data
        except (Problem, APIException):  # the body cannot be parsed
            return False
        return (
            isinstance(body, dict)
            and body.keys() <= Message().fields.keys()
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
        run, data["items"] = self.run(id), [item(piece) for piece in data["items"]]
        return self.report(run, lambda: sources.report_content(actor=self.actor, run=run, **data))
