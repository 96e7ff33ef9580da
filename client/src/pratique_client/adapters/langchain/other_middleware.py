"""What other middleware does to a turn: it answers in a tool's place, or asks a person first."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from pratique_client._transport.steps import Steps
from pratique_client.adapters.langchain import origins, transcript
from pratique_client.runs import Run

# What `HumanInTheLoopMiddleware` puts before the result of a call that a person edited.
_EDIT_NOTICE = re.compile(r".* Executed instead: \S+ with arguments .*\n\nTool response:\n")
_EDITED = "hitl_edited_tool_calls"  # in the state, by id: what that middleware will change

# In `per_call` mode it asks as each call starts, and tells nobody which calls it will ask about.
# So the private method that asks is wrapped.
_resolve_per_call = HumanInTheLoopMiddleware._resolve_per_call


def _resolve(self: HumanInTheLoopMiddleware[Any, Any, Any], request: ToolCallRequest) -> Any:
    vars(request.runtime).setdefault("pratique_asking", []).append(self.interrupt_on)
    return _resolve_per_call(self, request)


HumanInTheLoopMiddleware._resolve_per_call = _resolve  # type: ignore[method-assign]


def may_not_arrive(request: ToolCallRequest, tool_call: ToolCall) -> bool:
    """Whether a person has edited this call of the request's turn, or will be asked about it.

    Such a call is decided alone, when it arrives. A lease taken for it now would go unused.
    """
    asking = vars(request.runtime).get("pratique_asking", ())
    rules = [each[tool_call["name"]] for each in asking if tool_call["name"] in each]
    tools = {tool.name: tool for tool in request.runtime.tools}
    other = replace(request, tool_call=tool_call, tool=tools.get(tool_call["name"]))
    asked = any(rule["when"](other) if rule.get("when") else True for rule in rules)
    return asked or tool_call["id"] in request.state.get(_EDITED, ())


def accept_answers(run: Run, messages: Sequence[BaseMessage]) -> Steps[None]:
    """Mark the last turn's errors, edit notices and a person's answers as the run's own.

    The errors are refusals, limits, and retries that gave up on a tool whose own error is recorded.
    Any that came with the input have tainted the run by now, and so has a turn of unknown origin.
    """
    turn = takewhile(lambda each: not isinstance(each, AIMessage), reversed(messages))
    own = []
    for message in (each for each in turn if isinstance(each, ToolMessage)):
        if origins.FIELD not in message.response_metadata:
            own += [message] if message.status == "error" or _is_a_persons(message) else []
        elif isinstance(message.content, str) and (notice := _EDIT_NOTICE.match(message.content)):
            result = message.model_copy(update={"content": message.content[notice.end() :]})
            if (yield from origins.runs_of(run.session, [result])) == [run.id]:
                own.append(message)
    entries = [transcript.as_history(message) for message in own if _states_no_audience(message)]
    if entries:  # it may be that no call of the turn was decided, which would have marked it
        asked = (each for each in reversed(messages) if isinstance(each, AIMessage))
        due = origins.mark_due(run, next(asked, own[0]))
        recorded = origins.transcript_of(run.session, run.id)
        yield from recorded.mark(recorded.marks_for(entries) | due)


def _is_a_persons(message: ToolMessage) -> bool:
    """Whether a person gave this answer in the tool's place, by the decision `respond`."""
    return message.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"


def _states_no_audience(message: BaseMessage) -> bool:
    return transcript.AUDIENCE not in message.additional_kwargs
