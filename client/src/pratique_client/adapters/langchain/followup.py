"""Bringing the tool messages of a thread up to date.

A new input makes LangGraph drop an interrupted turn, with the results of those of its calls that
had finished. The model's request for them stays in the transcript, unanswered.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig

from pratique_client import calls, scope
from pratique_client.adapters import followup, marks
from pratique_client.adapters.langchain import deciding, running, stamps, threads
from pratique_client.runs import Run
from pratique_client.session import stable_key
from pratique_client.steps import Steps

_PAUSED_AT = "langgraph:paused_at"


class _Doubted(NamedTuple):
    at: int  # the place of the answer, or of the turn if there is none
    wanted: ToolCall
    doubt: followup.Doubt


def revised(run: Run, messages: Sequence[AnyMessage]) -> Steps[list[AnyMessage] | None]:
    """Return the messages with missing and outdated answers put right, or None if none is."""
    if scope.in_tool():  # a sub-agent may be shown the turn that is still running it
        return None
    doubted = list(_doubted(run, messages))
    told = yield from followup.corrections(run.session, run.id, [each.doubt for each in doubted])
    if not any(told):
        return None
    slots = [[message] for message in messages]
    for each, outcome in zip(doubted, told, strict=True):
        if outcome and each.doubt.answered:
            slots[each.at] = [running.answer(run, each.wanted, outcome, id=messages[each.at].id)]
        elif outcome:
            slots[each.at].append(running.answer(run, each.wanted, outcome))
    return [message for slot in slots for message in slot]


def pause_marks(config: RunnableConfig, call_ids: Sequence[str]) -> dict[str, str]:
    """Return the marks by which `withdraw_dropped` knows that a larger graph paused for calls."""
    if not (call_ids and (step := _outer_step(config))):
        return {}
    return {_PAUSED_AT: step, **dict.fromkeys(call_ids, "")}


def withdraw_dropped(run: Run, config: RunnableConfig) -> Steps[None]:
    """Cancel the calls that a larger graph paused for at another step than this one.

    A new input drops the whole transcript of an agent that is one of its nodes.
    """
    session = run.session
    paused_at = (yield from marks.find(session, run.id, [_PAUSED_AT])).get(_PAUSED_AT)
    if paused_at and paused_at != _outer_step(config):
        for state in ("queued", "approved"):
            waiting = yield from calls.listed(session, run=run.id, state=state)
            for call_id in (yield from marks.find(session, run.id, [each.id for each in waiting])):
                yield from followup.withdraw(session, call_id)
        yield from marks.put(session, run.id, {_PAUSED_AT: ""})


def _outer_step(config: RunnableConfig) -> str:
    """Return the outermost graph's checkpoint, if the agent is a node of a larger graph."""
    if not threads.is_nested(config):
        return ""
    return stable_key(config["configurable"].get("checkpoint_map", {}).get(""))


def _doubted(run: Run, messages: Sequence[AnyMessage]) -> Iterator[_Doubted]:
    answers: dict[str | None, int] = {}  # of the turn in hand, as providers use ids again
    for at, turn in reversed(list(enumerate(messages))):
        if isinstance(turn, ToolMessage):
            answers[turn.tool_call_id] = at
        elif isinstance(turn, AIMessage):
            for wanted in turn.tool_calls:
                place, note = answers.get(wanted["id"]), ""
                if place is not None and stamps.run_of(run.session, messages[place]):
                    note = messages[place].additional_kwargs.get(running.NOTE, "")
                    if not note:
                        continue
                marked = stamps.run_of(run.session, turn) or run.id
                key = deciding.mark_of(turn, wanted["id"])
                doubt = followup.Doubt(key, marked, place is not None, note)
                yield _Doubted(at if place is None else place, wanted, doubt)
            answers.clear()
