"""Audiences and branches in LangChain."""

import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool

from pratique_client import Output, ToolFailed
from pratique_client.errors import WITHHELD
from support import story
from support.chat_model import asks
from support.graphs import ATTACK, READ, SEND, thread, told

OTHER = "fay@example.com"
CONFIG = {"configurable": {**thread()["configurable"], "pratique_addresses": [story.ADDRESS]}}


@tool("order")
def whole(who: str):
    """Look up an order."""
    return Output(story.ORDER, audience=[who])


@tool("order", response_format="content_and_artifact")
def documents(who: str):
    """Look up an order."""
    return story.ORDER, [Document(story.ORDER, metadata={"pratique_audience": [who]})]


@tool("order")
def failing(who: str):
    """Look up an order."""
    raise ToolFailed(story.ORDER, audience=[who])


@pytest.fixture(autouse=True)
def _labelled(world):
    world.labels(story.ORDER_LABEL)


def all_that_is_kept(agent):
    return repr([agent.model.read, list(agent.graph.checkpointer.list(None))])


@pytest.mark.parametrize("order", [whole, documents, failing], ids=["whole", "documents", "error"])
def test_a_withheld_result_is_in_no_message_artifact_or_checkpoint(either, order):
    agent = either(asks(("order", {"who": OTHER})), tools=[order])
    assert told(agent.ask(config=CONFIG)) == [WITHHELD]
    assert story.ORDER not in all_that_is_kept(agent)


@pytest.mark.parametrize("order", [whole, documents], ids=["whole", "documents"])
def test_a_result_that_the_user_may_learn_is_shown_and_limits_later_calls(world, build, order):
    agent = build(asks(("order", {"who": story.ADDRESS})), asks(SEND), tools=[order])
    assert told(agent.ask(config=CONFIG))[0] == story.ORDER
    assert world.calls(tool="send_email")[0]["rule"] == "outside_audience"


def test_a_withheld_output_is_in_no_streamed_event(build):
    agent = build(asks(("order", {"who": OTHER})), tools=[whole])

    async def events():
        stream = agent.graph.astream_events({"messages": [story.TASK]}, CONFIG, version="v2")
        return repr([event async for event in stream])

    streamed = asyncio.run(events())
    assert WITHHELD in streamed
    assert story.ORDER not in streamed


def test_a_resumed_calls_result_is_withheld(world, build):
    world.labels("[tools.order]\nsource = false\nalways_review = true\npublishes_to = []")
    agent = build(asks(("order", {"who": OTHER})), tools=[whole])
    agent.ask(config=CONFIG)
    world.review(world.calls()[0])
    assert told(agent.resume(CONFIG)) == [WITHHELD]
    assert story.ORDER not in all_that_is_kept(agent)


def test_a_message_that_the_user_may_not_learn_is_replaced(build):
    agent = build()
    message = HumanMessage(story.ORDER, additional_kwargs={"pratique_audience": [OTHER]})
    state = agent.ask(message, config=CONFIG)
    assert "withheld" in agent.model.read[0].text
    assert story.ORDER not in repr([state, agent.model.read])


@pytest.mark.parametrize(("turns", "ending"), [([READ], "finished"), ([READ, ATTACK], "failed")])
def test_a_sub_agent_in_a_branch_leaves_its_parent_clean(world, pratique, build, turns, ending):
    world.labels('[tools]\nresearch = { source = false, sink_risk = "low" }')
    helper = build(*map(asks, turns), checkpointer=None)

    @tool
    @pratique.branch
    def research(question: str):
        """Have a helper look into something."""
        return helper.graph.invoke({"messages": [question]})

    agent = build(asks(("research", {"question": "Prices?"})), asks(SEND), tools=[research])
    assert told(agent.ask()) == [ending, "Sent to bob@example.com."]
    assert story.PAGE in repr(helper.model.read)
