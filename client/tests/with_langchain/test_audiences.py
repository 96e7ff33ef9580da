"""Audiences and branches in LangChain."""

import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from pratique_client import Output, ToolFailed
from pratique_client.adapters.langchain import PratiqueSaver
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
def retrieved(who: str):
    """Look up an order."""
    return {"hits": [Document(story.ORDER, metadata={"pratique_audience": [who]})]}


@tool("order")
def command(who: str):
    """Look up an order."""
    stated = {"pratique_audience": [who]}
    answer = ToolMessage(story.ORDER, tool_call_id="call_0", additional_kwargs=stated)
    return Command(update={"messages": [answer]})


FORMS = {"whole": whole, "documents": documents, "retrieved": retrieved, "command": command}
each_form = pytest.mark.parametrize("order", FORMS.values(), ids=FORMS)


@tool("order")
def failing(who: str):
    """Look up an order."""
    raise ToolFailed(story.ORDER, audience=[who])


@pytest.fixture(autouse=True)
def _labelled(world):
    world.labels(story.ORDER_LABEL)


def all_that_is_kept(agent):
    return repr([agent.model.read, list(agent.graph.checkpointer.list(None))])


def streamed(agent):
    async def events():
        stream = agent.graph.astream_events({"messages": [story.TASK]}, CONFIG, version="v2")
        return repr([event async for event in stream])

    return asyncio.run(events())


@pytest.mark.parametrize("order", [*FORMS.values(), failing], ids=[*FORMS, "error"])
def test_a_withheld_result_is_in_no_message_artifact_or_checkpoint(either, order):
    agent = either(asks(("order", {"who": OTHER})), tools=[order])
    assert told(agent.ask(config=CONFIG)) == [WITHHELD]
    assert story.ORDER not in all_that_is_kept(agent)


@each_form
def test_a_result_that_the_user_may_learn_is_shown_and_limits_later_calls(world, build, order):
    agent = build(asks(("order", {"who": story.ADDRESS})), asks(SEND), tools=[order])
    shown = told(agent.ask(config=CONFIG))[0]
    assert story.ORDER in shown if order is retrieved else shown == story.ORDER
    assert world.calls(tool="send_email")[0]["rule"] == "outside_audience"


@each_form
def test_a_withheld_output_is_in_no_streamed_event(build, order):
    events = streamed(build(asks(("order", {"who": OTHER})), tools=[order]))
    assert WITHHELD in events
    assert story.ORDER not in events


def test_a_resumed_calls_result_is_withheld(world, build):
    world.labels("[tools.order]\nsource = false\nalways_review = true\npublishes_to = []")
    agent = build(asks(("order", {"who": OTHER})), tools=[whole])
    agent.ask(config=CONFIG)
    world.review(world.calls()[0])
    assert told(agent.resume(CONFIG)) == [WITHHELD]
    assert story.ORDER not in all_that_is_kept(agent)


@pytest.mark.parametrize("kind", [HumanMessage, SystemMessage])
def test_a_message_that_the_user_may_not_learn_is_replaced(build, kind):
    agent = build()
    message = kind(story.ORDER, additional_kwargs={"pratique_audience": [OTHER]})
    state = agent.ask(message, story.TASK, config=CONFIG)
    assert isinstance(agent.model.read[0], kind)
    assert "withheld" in agent.model.read[0].text
    assert story.ORDER not in repr([state, agent.model.read])


@pytest.mark.parametrize(
    ("turns", "ending", "states"),
    [([READ], "finished", []), ([READ, ATTACK], "failed", ["cancelled"])],
    ids=["done", "left in review"],
)
def test_a_sub_agent_in_a_branch_is_in_none_of_its_parents_checkpoints_or_streams(
    world, pratique, build, turns, ending, states
):
    world.labels('[tools]\nresearch = { source = false, sink_risk = "low" }')
    helper = build(*map(asks, turns), checkpointer=None)

    @tool
    @pratique.branch
    def research(question: str):
        """Have a helper look into something."""
        return helper.graph.invoke({"messages": [question]})

    script = asks(("research", {"question": "Prices?"})), asks(SEND)
    agent = build(*script, tools=[research], checkpointer=PratiqueSaver(pratique, InMemorySaver()))
    events = streamed(agent)
    assert told(agent.graph.get_state(CONFIG).values) == [ending, "Sent to bob@example.com."]
    assert story.PAGE in repr(helper.model.read)
    assert story.PAGE not in events + repr(list(agent.graph.checkpointer.saver.list(None)))
    assert [call["state"] for call in world.calls(tool="send_email")] == [*states, "succeeded"]


def test_each_employee_is_mailed_their_own_review_and_no_other(world, pratique, build, either):
    world.labels(story.REVIEW_LABELS)

    @tool
    @pratique.branch
    def handle(who: str):
        """Mail an employee their review."""
        turns = [asks(*each) for each in story.review_turns(who)]
        helper = build(*turns, tools=[story.read_review], checkpointer=None)
        helper.graph.invoke({"messages": [who]})

    turn = asks(*(("handle", {"who": who}) for who in story.EMPLOYEES))
    agent = either(turn, tools=[handle], checkpointer=PratiqueSaver(pratique, InMemorySaver()))
    assert told(agent.ask()) == ["finished", "finished"]
    assert sorted(world.sink.received, key=str) == story.OWN_REVIEWS
