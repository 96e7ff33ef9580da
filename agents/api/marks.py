"""A harness's own notes on a run."""

from typing import Any

from rest_framework import serializers

from agents import limits
from agents.api.base import Body, operation
from agents.api.parsing import List, Shape, Text
from agents.api.runs import AGENT, RunEndpoint
from agents.gate.fields import NAME, NAME_RULE
from agents.runs import marks


class MarkKey(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(limits.MARK_CHARS, **options)


class NewMark(Shape):
    key = MarkKey()
    value = Text(limits.MARK_CHARS, default="", allow_blank=True, help_text="An id, never text.")

    def validate_value(self, value: str) -> str:
        """Retention and erasure pass over marks, so none may hold a person's words."""
        if value and not NAME.fullmatch(value):
            raise serializers.ValidationError(f"Must be an id of {NAME_RULE}")
        return value


class MarkRequest(Shape):
    set = List(child=NewMark(), default=list, max_length=limits.MARKS_PER_REQUEST)
    find = List(child=MarkKey(), default=list, max_length=limits.MARKS_PER_REQUEST)


class MarksAnswer(Shape):
    marks = serializers.DictField(
        child=serializers.CharField(), help_text="The value of each key in `find` that is set."
    )


def values_of(new: list[Body]) -> dict[str, str]:
    return {mark["key"]: mark["value"] for mark in new}


class Marks(RunEndpoint):
    @operation("mark_run", roles=AGENT, takes=MarkRequest, answer=MarksAnswer)
    def post(self, data: Body, id: str) -> Body:
        """Set and find marks, by which an adapter tells a run's own transcript from other text."""
        run, new = self.run(id), values_of(data["set"])
        if new:
            self.once(lambda: marks.set_marks(actor=self.actor, run=run, marks=new))
        return {"marks": marks.marks_of(run, data["find"])}
