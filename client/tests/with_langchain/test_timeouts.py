"""A timeout is `unknown` even where LangChain turns the error into text."""

import pytest
from langchain_core.tools import StructuredTool, ToolException
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from pratique_client.adapters.langchain import PratiqueMiddleware
from support import story
from support.chat_model import asks
from support.graphs import thread, told

PAY = ("pay", {})
CAUSES = [(TimeoutError(), "unknown"), (KeyError(), "failed")]


def failing(cause, **options):
    def pay() -> str:
        """Pay."""
        raise ToolException(story.OLD_ERROR) from cause

    return StructuredTool.from_function(pay, **options)


@pytest.fixture(autouse=True)
def labels(world):
    world.labels('[tools]\npay = { source = false, sink_risk = "low" }')


@pytest.mark.parametrize(("cause", "state"), CAUSES)
def test_an_error_that_the_tool_handles(world, either, cause, state):
    [text] = told(either(asks(PAY), tools=[failing(cause, handle_tool_error=True)]).ask())
    assert [call["state"] for call in world.calls()] == [state]
    assert text.startswith(story.OLD_ERROR)
    assert text.endswith("Do not repeat it.") == (state == "unknown")


@pytest.mark.parametrize(("cause", "state"), CAUSES)
def test_an_error_that_a_tool_node_handles(world, pratique, cause, state):
    wrap = PratiqueMiddleware(pratique).wrap_tool_call
    node = ToolNode([failing(cause)], wrap_tool_call=wrap, handle_tool_errors=True)
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    graph.invoke({"messages": [asks(PAY)]}, thread())
    assert [call["state"] for call in world.calls()] == [state]


def test_a_handled_timeout_is_retold_once_it_is_settled(world, build):
    agent = build(asks(PAY), tools=[failing(TimeoutError(), handle_tool_error="Try again.")])
    agent.ask()
    world.settle(world.calls(state="unknown")[0], "succeeded")
    assert told(agent.ask("Any news?")) == [world.calls()[0]["result"]["text"]]
