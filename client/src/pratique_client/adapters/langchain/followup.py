"""Bringing the tool messages of a thread up to date.

A new input makes LangGraph drop an interrupted turn, with the results of those of its calls that
had finished. The model's request for them stays in the transcript, unanswered.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from pratique_client._transport import scope
from pratique_client._transport.steps import Steps
from pratique_client.adapters import followup
from pratique_client.adapters.langchain import deciding, origins, running
from pratique_client.adapters.langchain.pauses import Pauses
from pratique_client.outcomes import Outcome
from pratique_client.runs import Run


class _Candidate(NamedTuple):
    at: int  # the index of the answer, or of the model's message if there is no answer
    tool_call: ToolCall
    unsettled: followup.UnsettledCall


def revised(
    run: Run, messages: Sequence[AnyMessage], previous: str = ""
) -> Steps[list[AnyMessage] | None]:
    """Return the messages with missing and outdated answers corrected, or None if all are right.

    `previous` is the run of the thread's last invocation, if each invocation has its own run.
    """
    if scope.in_tool():  # a sub-agent may be shown the turn that is still running it
        return None
    run_ids = yield from origins.runs_of(run.session, messages)
    candidates = list(_candidates(run, messages, run_ids, previous))
    unsettled = [each.unsettled for each in candidates]
    results = yield from followup.corrections(run.session, run.id, unsettled)
    if not any(results):
        return None
    slots = [[message] for message in messages]
    for (at, tool_call, call), outcome in zip(candidates, results, strict=True):
        if outcome and call.answer is not None:
            slots[at] = [(yield from running.answer(run, tool_call, outcome, messages[at].id))]
        elif outcome:
            slots[at].append((yield from running.answer(run, tool_call, outcome)))
    return [message for slot in slots for message in slot]


def dropped(
    run: Run, pauses: Pauses, messages: Sequence[AnyMessage], own: Collection[str] = ()
) -> Steps[list[Outcome]]:
    """Cancel the calls that the graph paused for at another step, and return their outcomes.

    Calls that `messages` answer were not dropped, nor were those of the current turn (`own`).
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


def restored_messages(run: Run, results: Sequence[Outcome]) -> Steps[list[AnyMessage]]:
    """Return a request and its answer for each call that a transcript has lost."""
    restored: list[AnyMessage] = []
    for outcome in results:
        if call := outcome.call:
            tool_call = ToolCall(name=call.tool, args=call.arguments or {}, id=call.id)
            # With fixed ids, a state that several agents share gets each message once.
            request = AIMessage("", tool_calls=[tool_call], id=f"{call.id}-request")
            restored += yield from origins.mark(run, request)
            restored += [(yield from running.answer(run, tool_call, outcome, f"{call.id}-answer"))]
    return restored


def _candidates(
    run: Run, messages: Sequence[AnyMessage], run_ids: Sequence[str | None], previous: str
) -> Iterator[_Candidate]:
    answers: dict[str | None, int] = {}  # for one turn at a time, as providers reuse ids
    for at, turn in reversed(list(enumerate(messages))):
        if isinstance(turn, ToolMessage):
            answers[turn.tool_call_id] = at
        elif isinstance(turn, AIMessage):
            for tool_call in turn.tool_calls:
                index, note = answers.get(tool_call["id"]), ""
                if index is not None and run_ids[index]:
                    note = messages[index].additional_kwargs.get(running.NOTE, "")
                    if not note:
                        continue
                marked = run_ids[at] or run.id
                key = deciding.mark_of(turn, tool_call["id"])
                answer = None if index is None else messages[index].text
                copied = marked not in (run.id, previous)
                unsettled = followup.UnsettledCall(key, marked, answer, note, copied)
                yield _Candidate(at if index is None else index, tool_call, unsettled)
            answers.clear()
