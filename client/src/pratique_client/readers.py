"""Readers: a second model reads untrusted text, and the planner gets only what fits a schema."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pratique_client._transport.session import stable_key
from pratique_client._transport.steps import Steps, step
from pratique_client.core import RunCore
from pratique_client.errors import Denied
from pratique_client.models import Json
from pratique_client.plans import allowed

R = TypeVar("R", bound="Reading")


@dataclass(frozen=True)
class ReaderAnswer:
    """All of it is fit to show the planner. `rule` is a fixed code, and `reason` a fixed text."""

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


class Reading(RunCore):
    def reader(self: R, schema: Mapping[str, Any], *, task: str = "", key: str | None = None) -> R:
        """A run that reads for this one. Give it a model context of its own."""
        opening = {"planner": self.id, "schema": dict(schema), "task": task}
        return type(self)(self.session, opening=opening, key=key)

    @step
    def answer(
        self, value: Mapping[str, Any] | str, *, key: str | None = None
    ) -> Steps[ReaderAnswer]:
        """In a reader: hand over its model's answer, or the JSON text of it.

        Free strings come back as handles. After a misfit the reader may answer again.
        """
        yield from self.session.flush_outbox()
        path, body = self.path("answer"), {"value": _as_json(value)}
        answer = yield from self.session.post(path, body, key=key and stable_key(path, key))
        fields = answer["value"] if answer["decision"] == "allow" else None
        return ReaderAnswer(fields, answer["rule"], answer["reason"])

    @step
    def resolve(self, value: Any) -> Steps[Any]:
        """`value`, a text or any JSON, with each handle replaced by its text. It taints the run."""
        yield from self.session.flush_outbox()
        answer = yield from self.session.post(self.path("resolve"), {"value": value})
        return allowed(answer)["value"]


def _as_json(value: Mapping[str, Any] | str) -> Any:
    """What is no JSON goes as null and gets a fixed code: Python's own error could quote it."""
    try:
        parsed = json.loads(value) if isinstance(value, str) else dict(value)
        return json.loads(json.dumps(parsed, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None
