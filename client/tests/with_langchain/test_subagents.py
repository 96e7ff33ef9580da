import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from pratique_client import Pratique
from pratique_client.adapters.langchain import PratiqueSaver
from support import story
from support.chat_model import asks
from support.graphs import READ, SEND, Agent, sources, thread, told

DELEGATE = ("delegate", {"task": "Do it."})


@pytest.fixture(autouse=True)
def labels(world):
    world.labels('[tools]\ndelegate = { source = false, sink_risk = "low" }')


def delegate_to(pratique, *turns):
    graph = Agent(pratique, *turns, checkpointer=None).graph

    def delegate(task: str) -> str:
        """Hand a task on."""
        return told(graph.invoke({"messages": [task]}))[-1]

    async def adelegate(task: str) -> str:
        return told(await graph.ainvoke({"messages": [task]}))[-1]

    return StructuredTool.from_function(delegate, adelegate)


def test_a_send_handed_to_a_subagent_is_reviewed_and_then_runs_once(world, either, pratique):
    agent = either(
        asks(READ),
        asks(DELEGATE),
        tools=[delegate_to(pratique, asks(SEND))],
        checkpointer=PratiqueSaver(pratique, InMemorySaver()),
    )
    assert agent.ask()["__interrupt__"]
    assert agent.resume()["__interrupt__"]
    [call] = world.calls(state="queued")
    assert world.sink.received == []
    world.review(call)
    assert told(agent.resume())[-1] == "Sent to bob@example.com."
    assert world.sink.received == [story.HONEST]
    assert pratique.attach(call["run"]).status().state == "ended"


def test_a_clean_agents_subagent_is_clean(world, build, pratique):
    build(asks(DELEGATE), tools=[delegate_to(pratique, asks(SEND))]).ask()
    assert world.sink.received == [story.HONEST]


def test_a_subagents_prompt_is_not_the_users_words(world, build, pratique):
    build(asks(DELEGATE), tools=[delegate_to(pratique, asks(SEND))]).ask()
    assert [text for kind, _, text in sources(world) if kind == "user_message"] == [story.TASK]


def test_what_a_subagent_with_its_own_key_reads_taints_the_parent(world, build):
    with Pratique(world.url, world.new_key("agent", "reader"), timeout=60) as reader:
        agent = build(asks(DELEGATE), asks(SEND), tools=[delegate_to(reader, asks(READ))])
        assert agent.ask()["__interrupt__"]
    assert world.sink.received == []


def test_a_tools_own_interrupt_still_works(build):
    def delegate(task: str) -> str:
        """Ask the user."""
        return interrupt("Which?")

    agent = build(asks(DELEGATE), tools=[delegate])
    assert agent.ask()["__interrupt__"][0].value == "Which?"
    assert told(agent.invoke(Command(resume="That one."))) == ["That one."]


@pytest.mark.parametrize("marks", [{}, {"pratique_author": "user"}], ids=["unmarked", "marked"])
def test_in_a_larger_graph_only_a_marked_message_is_the_users(world, build, marks):
    outer = StateGraph(MessagesState).add_node("agent", build(asks(SEND), checkpointer=None).graph)
    graph = outer.add_edge(START, "agent").compile(checkpointer=InMemorySaver())
    graph.invoke({"messages": [HumanMessage("Mail Bob.", additional_kwargs=marks)]}, thread())
    assert world.sink.received == ([story.HONEST] if marks else [])
