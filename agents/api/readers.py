"""Readers and their handles."""

from agents import limits
from agents.api.base import Body, operation
from agents.api.parsing import AnyJson, Object, Shape, Text
from agents.api.runs import AGENT, Decided, RunAnswer, RunEndpoint, decided, run_answer
from agents.readers import handles, reader_runs
from agents.runs import preconditions


class NewReader(Shape):
    schema = Object(help_text="JSON Schema of its answer. Numbers and lists need bounds.")
    task = Text(limits.TASK_CHARS, default="", allow_blank=True)


class Reply(Shape):
    value = AnyJson(allow_null=True)


class Replied(Decided, Reply):
    pass


class Readers(RunEndpoint):
    @operation("start_reader", roles=AGENT, takes=NewReader, answer=RunAnswer, status=201)
    def post(self, data: Body, id: str) -> Body:
        """Start a run that reads untrusted text for this one, and leaves it clean."""
        planner = self.run(id)
        outcome = self.once(
            lambda: {"run": reader_runs.start_reader(actor=self.actor, planner=planner, **data).id}
        )
        return run_answer(preconditions.current(self.run(outcome["run"])))


class ReaderAnswer(RunEndpoint):
    @operation("answer_planner", roles=AGENT, takes=Reply, answer=Replied)
    def post(self, data: Body, id: str) -> Body:
        """Send a reader's answer. All of the reply is fit to show the planner's model.

        On `allow` the reader has ended, and `value` has a handle for each free string.
        """
        run = self.run(id)
        outcome = self.once(
            lambda: decided(reader_runs.answer(actor=self.actor, run=run, fields=data["value"]))
        )
        if outcome["decision"] != "allow":
            return {**outcome, "value": None}
        verdict, fields = reader_runs.fields_of(run)
        return {**decided(verdict), "value": fields}


class Resolve(RunEndpoint):
    @operation("resolve_handles", roles=AGENT, takes=Reply, answer=Replied)
    def post(self, data: Body, id: str) -> Body:
        """Replace each handle in `value`, a text or any JSON, by its text. It taints the run."""
        run = self.run(id)
        self.once(dict)  # only records the key: a repeat is harmless, and is checked afresh
        verdict, value = handles.resolve(actor=self.actor, run=run, value=data["value"])
        return {**decided(verdict), "value": value}
