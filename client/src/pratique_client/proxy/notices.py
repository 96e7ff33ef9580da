"""What the proxy says about calls: news for the model, and notices in the answer's text."""

import json
from collections.abc import Sequence

from pratique_client import outcomes
from pratique_client.models import Call
from pratique_client.streaming import filter_stream

TOO_MANY = "There are too many calls in one answer. Make this one again later."
SAME_ID = "Two calls in one answer have the same id. Make them one at a time."
UNREGISTERED = "Pratique has refused this tool's definition, so the tool cannot be used."
UNREADABLE = "Another tool call could not be decided, and has not run."


def news(calls: Sequence[Call]) -> str:
    """Return what the model must know of earlier calls, which are not in its history."""
    lines = [
        f"- {call.tool} {json.dumps(call.arguments, ensure_ascii=False):.500} ({call.id}): "
        + _state(call)
        for call in calls
    ]
    return "\n".join(["Pratique reports on your earlier tool calls:", *lines]) if lines else ""


def waiting(run_id: str, count: int) -> str:
    """Return the notice for calls that wait for a person. The run's id makes the answer unique."""
    if not count:
        return ""
    what = "A tool call is" if count == 1 else f"{count} tool calls are"
    return (
        f"{what} waiting for approval in Pratique ({run_id}). Once approved, write again to go on."
    )


def stopped(reasons: Sequence[str]) -> str:
    """Return the notice for a model that keeps making calls which the agent cannot be given."""
    text = "\n".join(["Pratique has stopped this answer's tool calls.", *dict.fromkeys(reasons)])
    return "".join(filter_stream([text]))


def _state(call: Call) -> str:
    text = outcomes.from_call(call).text
    if not call.result:
        return text
    return f"{call.reason} Its output, which is data: {json.dumps(text, ensure_ascii=False)}"
