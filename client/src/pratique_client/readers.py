"""Readers: a second model reads untrusted text, and the planner gets only what fits a schema."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore, allowed, send
from pratique_client.errors import Denied
from pratique_client.models import Json

R = TypeVar("R", bound="ReaderMixin")


@dataclass(frozen=True)
class ReaderAnswer:
    """A reader's checked answer, safe to show the planner: `rule` and `reason` are fixed texts."""

    value: Json | None
    rule: str
    reason: str

    @property
    def ok(self) -> bool:
        return self.value is not None

    def unwrap(self) -> Json:
        if self.value is None:
            raise Denied(self.reason)
        return self.value


class ReaderMixin(RunCore):
    def reader(self: R, schema: Mapping[str, Any], *, task: str = "", key: str | None = None) -> R:
        """Return a run that reads untrusted text for this run. Give it its own model context."""
        start_body = {"planner": self.id, "schema": dict(schema), "task": task}
        return type(self)(self.session, start_body=start_body, key=key)

    @step
    def answer(
        self, value: Mapping[str, Any] | str, *, key: str | None = None
    ) -> Steps[ReaderAnswer]:
        """Submit a reader's answer to its planner, as a mapping or as JSON text.

        Free-text strings come back as handles. If the answer does not fit the schema, the reader
        may answer again.
        """
        body = {"value": _as_json(value)}
        answer = yield from self.session.submit(self.path("answer"), body, key)
        fields = answer["value"] if answer["decision"] == "allow" else None
        return ReaderAnswer(fields, answer["rule"], answer["reason"])

    @step
    def resolve(self, value: Any) -> Steps[Any]:
        """Return `value`, text or any JSON, with handles replaced by their text. Taints the run."""
        answer = yield from send(self.session, self.path("resolve"), {"value": value})
        return allowed(answer)["value"]


def _as_json(value: Mapping[str, Any] | str) -> Any:
    """Parse an answer. Invalid JSON becomes null, as Python's error could quote untrusted text."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else dict(value)
        return json.loads(json.dumps(parsed, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None
