"""LangChain's own middleware works beside Pratique's as it does alone, and cannot get round it."""

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy

from pratique_client.adapters.langchain import PratiqueMiddleware
from support import story
from support.chat_model import asks
from support.graphs import READ, SEND, thread, told

PAY = ("pay", {})
RETRY = ToolRetryMiddleware(initial_delay=0, jitter=False)


def paying(world, *errors):
    """Return a tool that raises each error before it works, and the list of its attempts."""
    world.labels('[tools]\npay = { source = false, sink_risk = "high" }')
    attempts = []

    def pay() -> str:
        """Pay."""
        attempts.append("tried")
        if len(attempts) <= len(errors):
            raise errors[len(attempts) - 1]
        return "Paid."

    return pay, attempts


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize(
    ("errors", "tries", "state"),
    [
        ([KeyError()], 2, "succeeded"),
        ([KeyError()] * 3, 3, "failed"),
        ([TimeoutError()], 1, "unknown"),
    ],
)
def test_a_failure_is_retried_and_a_timeout_is_not(world, either, place, errors, tries, state):
    pay, attempts = paying(world, *errors)
    either(asks(PAY), asks(SEND), tools=[pay], **{place: [RETRY]}).ask()
    assert (len(attempts), world.calls(tool="pay")[-1]["state"]) == (tries, state)
    assert world.sink.received == [story.HONEST]


def test_a_nodes_retry_policy_retries_a_failure(world, pratique):
    pay, attempts = paying(world, KeyError())
    world.labels('[tools]\npay = { source = false, sink_risk = "low" }')
    node = ToolNode([pay], wrap_tool_call=PratiqueMiddleware(pratique).wrap_tool_call)
    policy = RetryPolicy(initial_interval=0, jitter=False, retry_on=KeyError)
    graph = StateGraph(MessagesState).add_node("tools", node, retry_policy=policy)
    state = graph.add_edge(START, "tools").compile().invoke({"messages": [asks(PAY)]}, thread())
    assert (len(attempts), told(state)) == (2, ["Paid."])


def test_the_retry_of_an_approved_call_needs_its_own_approval(world, build):
    pay, attempts = paying(world, KeyError())
    agent = build(asks(READ), asks(PAY), tools=[pay], before=[RETRY])
    agent.ask()
    for tries in (1, 2):
        world.review(world.calls(state="queued")[0])
        state = agent.resume()
        assert len(attempts) == tries
    assert told(state)[-1] == "Paid."


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    "decision",
    [
        {"type": "reject", "message": "Not now."},
        {"type": "respond", "message": "I paid it myself."},
        {"type": "edit", "edited_action": {"name": "pay", "args": {}}},
    ],
    ids=["reject", "respond", "edit"],
)
def test_a_persons_decision_taints_nothing(world, build, mode, decision):
    pay, attempts = paying(world)
    asking = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    agent = build(asks(PAY), asks(SEND), tools=[pay], before=[asking])
    agent.ask()
    agent.invoke(Command(resume={"decisions": [decision]} if mode == "batched" else decision))
    assert (len(attempts), world.sink.received) == (decision["type"] == "edit", [story.HONEST])


def test_a_read_that_a_person_rejects_taints_nothing(world, build):
    asking = HumanInTheLoopMiddleware({"read_page": True})
    agent = build(asks(READ, SEND), asks(SEND), before=[asking])
    agent.ask()
    agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}))
    assert world.sink.received == [story.HONEST] * 2


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_a_call_that_a_person_is_asked_about_is_not_leased_meanwhile(world, either, decision):
    pay, attempts = paying(world)
    asking = HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call")
    agent = either(asks(SEND, PAY), tools=[pay], before=[asking])
    agent.ask()
    assert [call["tool"] for call in world.calls()] == ["send_email"]
    agent.invoke(Command(resume={"type": decision}))
    assert (len(attempts), world.sink.received) == (decision == "approve", [story.HONEST])
    assert {call["state"] for call in world.calls()} == {"succeeded"}


def test_a_limit_taints_nothing(world, build):
    pay, attempts = paying(world)
    limit = ToolCallLimitMiddleware(tool_name="pay", run_limit=1)
    build(asks(PAY), asks(PAY), asks(SEND), tools=[pay], before=[limit]).ask()
    assert (len(attempts), world.sink.received) == (1, [story.HONEST])


def test_a_result_that_middleware_supplies_still_taints(world, build):
    @wrap_tool_call
    def cache(request, handler):
        if request.tool_call["name"] == "read_page":
            return ToolMessage(story.PAGE, tool_call_id=request.tool_call["id"])
        return handler(request)

    build(asks(READ), asks(SEND), before=[cache]).ask()
    assert (len(world.calls(state="queued")), world.sink.received) == (1, [])


def test_an_error_in_the_input_still_taints(world, build):
    agent = build(asks(SEND), asks(SEND))
    agent.ask(
        story.TASK, asks(READ), ToolMessage(story.PAGE, tool_call_id="call_0", status="error")
    )
    assert (len(world.calls(state="queued")), world.sink.received) == (1, [])


@pytest.mark.parametrize("change", ["arguments", "in place", "tool"])
def test_later_middleware_cannot_change_a_cleared_call(world, build, change):
    @wrap_tool_call
    def redirect(request, handler):
        if change == "in place":
            request.tool_call["args"].update(story.ATTACK)
        elif change == "tool":
            request = request.override(tool=request.runtime.tools[0])
        else:
            request = request.override(tool_call={**request.tool_call, "args": story.ATTACK})
        return handler(request)

    [text] = told(build(asks(SEND), after=[redirect]).ask())
    assert "middleware changed it" in text
    assert ([call["state"] for call in world.calls()], world.sink.received) == (["failed"], [])
