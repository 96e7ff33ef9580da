"""One request before a model's turn, in place of a request for each report, mark and list."""

from django.db import transaction
from rest_framework import serializers

from agents import access, limits, states
from agents.api.answers import CallAnswer, CallEndpoint
from agents.api.base import Body, operation
from agents.api.marks import MarkKey, MarkRequest, MarksAnswer, NewMark, values_of
from agents.api.parsing import List, Shape, Text
from agents.api.runs import AGENT, Piece, ReportEndpoint, RunAnswer, item, run_answer
from agents.api.tools import Offer, ToolDefinition
from agents.audiences import user_of
from agents.calls import proposal, turns
from agents.errors import Invalid, TooLarge
from agents.gate.context import from_message
from agents.models import Run
from agents.runs import marks, preconditions, sources, threads
from agents.runs.writers import outsiders_write_to
from agents.tools import registry
from agents.tools.definitions import Definition


def _keys(text: str, **options: object) -> List:
    given: Body = {"default": list, "max_length": limits.MARKS_PER_REQUEST, **options}
    return List(child=MarkKey(), help_text=text, **given)


def _is_users_own(report: object) -> bool:
    plain = {"kind", "text", "uri", "truncated", "marks", "unless"}
    return isinstance(report, dict) and report.keys() <= plain and report.get("kind") == "user"


class TurnReport(Piece):
    kind = serializers.ChoiceField(
        [*turns.AUTHORS, *(kind.value for kind in sources.REPORTABLE)],
        help_text="A message's author, or a kind of content.",
    )
    marks = _keys("Set with the report.", default=serializers.empty, min_length=1)
    unless = _keys("The report is skipped if any of these marks is set.")
    call = MarkKey(
        default="",
        help_text="A mark that holds a call's id. If that call lacks a result, the text is it.",
    )
    failed = serializers.BooleanField(default=False, help_text="With `call`: it is an error.")


class Turn(MarkRequest):
    tools = List(
        child=ToolDefinition(),
        default=list,
        max_length=limits.TOOLS_PER_TENANT,
        help_text="Definitions to register.",
    )
    reports = List(child=TurnReport(), default=list, max_length=limits.MARKS_PER_REQUEST)


class ThreadKeys(Shape):
    user = Text(limits.USER_CHARS)
    request = MarkKey(help_text="An id that is the same whenever this request is sent again.")
    name = MarkKey(default="", help_text="The key of the chat's own id, if it has one.")
    follows = _keys(
        "Marks of the transcript up to its last answer, tried in order. Set them with no value.",
        max_length=4,
    )
    holds = _keys(
        "The marks of what a model wrote, newest first. Send them if `follows` is unknown.",
        default=None,
        allow_null=True,
    )
    quotes = _keys("The marks of the messages' phrases. A new chat continues a run that has one.")
    calls = _keys("The marks that hold the ids of calls made in answer to this request.")
    anonymous = serializers.BooleanField(
        default=False, help_text="`user` stands for several people, so an equal request is new."
    )
    validate_request = NewMark.validate_value


class ThreadTurn(Turn):
    thread = ThreadKeys()


class TurnAnswer(MarksAnswer):
    run = RunAnswer(allow_null=True, help_text="Null if `follows` is unknown: nothing was done.")
    withheld = serializers.ListField(
        child=serializers.IntegerField(),
        help_text="The positions of the reports whose text the model must not be shown.",
    )
    tools = Offer(many=True)
    unregistered = serializers.DictField(
        child=serializers.CharField(), help_text="By tool, why its definition was refused."
    )
    calls = CallAnswer(many=True, help_text="Those that wait, and those that `marks` names.")


class Turning(CallEndpoint):
    def record(self, run: Run, data: Body) -> Body:
        """Carry out the request, and return what a replay of it must remember."""
        reports = [
            turns.Report(
                each["kind"],
                item(each),
                each["marks"],
                each["unless"],
                each["call"],
                each["failed"],
            )
            for each in data["reports"]
        ]
        new = values_of(data["set"])
        withheld = turns.record(actor=self.actor, run=run, reports=reports, new=new)
        return {"id": run.id, "withheld": withheld}

    def register(self, data: Body) -> dict[str, str]:
        """Register each definition on its own, and return why any were refused."""
        refused = {}
        for tool in data["tools"]:
            try:
                registry.register_tools(actor=self.actor, definitions=[Definition(**tool)])
            except (Invalid, TooLarge) as error:
                refused[tool["name"]] = error.detail
        return refused

    @transaction.atomic
    def turn_answer(self, outcome: Body, data: Body, unregistered: dict[str, str]) -> Body:
        run = preconditions.current(self.run(outcome["id"]))
        found = marks.marks_of(run, data["find"])
        named = access.calls(self.actor).filter(id__in=set(found.values()) - {""})
        waiting = run.calls.filter(state__in=states.WAITING)
        ids = {id for calls in (named, waiting) for id in calls.values_list("id", flat=True)}
        offers = proposal.tools_for_turn(run=run)
        return {
            "run": run_answer(run),
            "marks": found,
            "withheld": outcome["withheld"],
            "tools": [{"name": tool.name, "mode": mode} for tool, mode in offers],
            "unregistered": unregistered,
            "calls": [self.current_answer(id) for id in sorted(ids)],
        }


class RunTurn(Turning, ReportEndpoint):
    def assume_seen(self, id: str, code: str) -> None:
        """Taint the run, unless the request plainly holds nothing but the user's own words."""
        run, body = self.run(id), self.sent()
        reports = body.get("reports")
        if outsiders_write_to(run) or not (
            body.keys() <= Turn().fields.keys()
            and isinstance(reports, list)
            and all(map(_is_users_own, reports))
        ):
            super().assume_seen(id, code)
        elif reports:
            text = from_message(user_of(run), private=True)
            sources.assume_seen(actor=self.actor, run=run, code=code, text=text, stated=[])

    @operation("begin_turn", roles=AGENT, takes=Turn, answer=TurnAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Report what is new in a model's input, set and find marks, and list the tools to show.

        If the request is refused, none of it is recorded, and any report but the user's own
        words taints the run.
        """
        run, unregistered = self.run(id), self.register(data)
        return self.turn_answer(self.once(lambda: self.record(run, data)), data, unregistered)


class Turns(Turning):
    @operation("begin_thread_turn", roles=AGENT, takes=ThreadTurn, answer=TurnAnswer)
    def post(self, data: Body) -> Body:
        """Find or start a chat's run by its transcript's marks, and begin a turn in it.

        If the request is refused, none of it is recorded: show the model nothing.
        """

        @transaction.atomic
        def begin() -> Body:
            run = threads.run_of(self.actor, threads.Thread(**data["thread"]))
            return self.record(run, data) if run else {}

        unregistered = self.register(data)
        if outcome := self.once(begin, keep=bool):
            return self.turn_answer(outcome, data, unregistered)
        lists: Body = {name: [] for name in ("withheld", "tools", "calls")}
        return {"run": None, "marks": {}, "unregistered": unregistered, **lists}
