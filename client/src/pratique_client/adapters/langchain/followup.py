"""Bringing the tool messages of a thread up to date.

A new input makes LangGraph drop an interrupted turn, with the results of those of its calls that
had finished. The model's request for them stays in the transcript, unanswered.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from pratique_client._transport import scope
from pratique_client._transport.steps import Steps
from pratique_client.adapters import followup
from pratique_client.adapters.langchain import deciding, running, stamps
from pratique_client.adapters.langchain.pauses import Pauses
from pratique_client.models import Outcome
from pratique_client.runs import Run


class _Doubted(NamedTuple):
    at: int  # the place of the answer, or of the turn if there is none
    wanted: ToolCall
    doubt: followup.Doubt


def revised(
    run: Run, messages: Sequence[AnyMessage], previous: str = ""
) -> Steps[list[AnyMessage] | None]:
    """Return the messages with missing and outdated answers put right, or None if none is.

    `previous` is the run of the thread's last invocation, if each invocation has its own.
    """
    if scope.in_tool():  # a sub-agent may be shown the turn that is still running it
        return None
    doubted = list(_doubted(run, messages, previous))
    told = yield from followup.corrections(run.session, run.id, [each.doubt for each in doubted])
    if not any(told):
        return None
    slots = [[message] for message in messages]
    for each, outcome in zip(doubted, told, strict=True):
        if outcome and each.doubt.answer is not None:
            slots[each.at] = [running.answer(run, each.wanted, outcome, id=messages[each.at].id)]
        elif outcome:
            slots[each.at].append(running.answer(run, each.wanted, outcome))
    return [message for slot in slots for message in slot]


def dropped(
    run: Run, pauses: Pauses, messages: Sequence[AnyMessage], own: Collection[str] = ()
) -> Steps[list[Outcome]]:
    """Cancel the calls that the graph paused for at another step, and return what became of each.

    Calls that `messages` answer were not dropped, nor were those of the turn in hand (`own`).
    """
    kept = {*running.answered(messages), *own}
    paused = yield from pauses.listed()
    lost = [id for step, id in paused if step != pauses.step and id not in kept]
    return (yield from followup.abandon(run.session, run.id, lost))


def cancel_dropped(
    run: Run, pauses: Pauses, messages: Sequence[AnyMessage], own: Collection[str]
) -> Steps[None]:
    """As `dropped`, for a plain `ToolNode`, which cannot change what the model reads."""
    lost = [each.call.id for each in (yield from dropped(run, pauses, messages, own)) if each.call]
    yield from pauses.remove({*lost, *running.answered(messages)})


def retold(run: Run, told: Sequence[Outcome]) -> Iterator[AnyMessage]:
    """Yield a request and its answer for each call that a transcript has lost."""
    for outcome in told:
        if call := outcome.call:
            wanted = ToolCall(name=call.tool, args=call.arguments or {}, id=call.id)
            # With fixed ids, a state that several agents share gets each message once.
            yield stamps.stamped(run, AIMessage("", tool_calls=[wanted], id=f"{call.id}-request"))
            yield running.answer(run, wanted, outcome, id=f"{call.id}-answer")


def _doubted(run: Run, messages: Sequence[AnyMessage], previous: str) -> Iterator[_Doubted]:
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
                answer = None if place is None else messages[place].text
                doubt = followup.Doubt(key, marked, answer, note, marked not in (run.id, previous))
                yield _Doubted(at if place is None else place, wanted, doubt)
            answers.clear()
