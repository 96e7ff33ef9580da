"""Answers that other middleware writes in a tool's place, which bring in nothing from outside."""

import re
from collections.abc import Sequence
from itertools import takewhile

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from pratique_client._transport.steps import Steps
from pratique_client.adapters.langchain import origins, transcript
from pratique_client.runs import Run

# What `HumanInTheLoopMiddleware` puts before the result of a call that a person edited.
_EDIT_NOTICE = re.compile(r".* Executed instead: \S+ with arguments .*\n\nTool response:\n")


def accept_answers(run: Run, messages: Sequence[BaseMessage]) -> Steps[None]:
    """Mark the last turn's errors and edit notices as the run's own, so that they do not taint it.

    The errors are refusals, limits, and retries that gave up on a tool whose own error is recorded.
    Any that came with the input have tainted the run by now, and so has a turn of unknown origin.
    """
    turn = takewhile(lambda each: not isinstance(each, AIMessage), reversed(messages))
    own = []
    for message in (each for each in turn if isinstance(each, ToolMessage)):
        if origins.FIELD not in message.response_metadata:
            own += [message] if message.status == "error" else []
        elif isinstance(message.content, str) and (notice := _EDIT_NOTICE.match(message.content)):
            result = message.model_copy(update={"content": message.content[notice.end() :]})
            if (yield from origins.runs_of(run.session, [result])) == [run.id]:
                own.append(message)
    entries = [transcript.as_history(message) for message in own if _states_no_audience(message)]
    yield from origins.transcript_of(run.session, run.id).mark_own(entries)


def _states_no_audience(message: BaseMessage) -> bool:
    return transcript.AUDIENCE not in message.additional_kwargs
