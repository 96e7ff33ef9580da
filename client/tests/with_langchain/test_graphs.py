"""Calls that wait in a graph of one's own, or in an agent inside a larger graph."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from pratique_client import RunPaused
from pratique_client.adapters.followup import CANCELLED
from pratique_client.adapters.langchain import PratiqueMiddleware, PratiqueSaver
from support import story
from support.chat_model import Scripted, asks
from support.graphs import ATTACK, READ, SEND, thread, told

MAIL, NEWS = {"messages": ["Mail Bob."]}, {"messages": ["Any news?"]}


def states(world):
    return [call["state"] for call in world.calls(tool="send_email")]


def own_graph(pratique, *turns, saver=None, begin=False):
    model, middleware = Scripted(turns=list(turns)), PratiqueMiddleware(pratique)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([story.send_email], wrap_tool_call=middleware.wrap_tool_call))
    graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    if begin:
        graph.add_node("pratique", middleware.before_agent).add_edge("pratique", "model")
    graph.add_edge(START, "pratique" if begin else "model")
    return graph.compile(checkpointer=saver or InMemorySaver())


def larger_graph(saver=None, **agents):
    graph = StateGraph(MessagesState)
    for name, agent in agents.items():
        graph.add_node(name, agent.graph).add_edge(START, name)
    return graph.compile(checkpointer=saver or InMemorySaver())


def test_a_graph_that_begins_with_the_middleware_cancels_and_says_so(world, pratique):
    graph = own_graph(pratique, asks(SEND, ATTACK), begin=True)
    graph.invoke(MAIL, thread())
    world.review(world.calls(state="queued")[0])
    assert told(graph.invoke(NEWS, thread())) == [CANCELLED] * 2
    assert (states(world), world.sink.received) == (["cancelled"] * 2, [])


def test_the_saver_cancels_the_calls_of_a_plain_tool_node(world, pratique):
    graph = own_graph(pratique, asks(SEND, ATTACK), saver=PratiqueSaver(pratique, InMemorySaver()))
    graph.invoke(MAIL, thread())
    graph.invoke(None, thread())
    assert states(world) == ["queued"] * 2
    graph.invoke(NEWS, thread())
    assert states(world) == ["cancelled"] * 2


def test_a_plain_tool_node_cancels_a_dropped_call_before_it_waits_for_another(world, pratique):
    graph = own_graph(pratique, asks(SEND), asks(SEND))
    graph.invoke(MAIL, thread())
    world.review(world.calls(state="queued")[0])
    graph.invoke(NEWS, thread())
    assert states(world) == ["cancelled", "queued"]
    world.review(world.calls(state="queued")[0])
    graph.invoke(None, thread())
    assert world.sink.received == [story.HONEST]


def test_a_plain_tool_node_keeps_its_call_when_the_state_is_updated(world, pratique):
    graph = own_graph(pratique, asks(SEND))
    graph.invoke(MAIL, thread())
    graph.update_state(thread(), {"messages": []}, as_node="model")
    world.review(world.calls(state="queued")[0])
    graph.invoke(None, thread())
    assert world.sink.received == [story.HONEST]


def test_threads_that_share_a_run_keep_each_others_calls(world, pratique):
    graph = own_graph(pratique, asks(SEND))
    with pratique.run(story.USER) as run:
        run.message(story.PAGE, author="outsider")
        for name in ("one", "two"):
            graph.invoke(MAIL, thread(name))
    assert states(world) == ["queued"] * 2


def test_a_larger_graph_inside_a_run_cancels_and_says_so(world, build, pratique):
    graph = larger_graph(agent=build(asks(SEND), checkpointer=None))
    with pratique.run(story.USER):
        assert graph.invoke(MAIL, thread())["__interrupt__"]  # any node may have written it
        assert told(graph.invoke(NEWS, thread())) == [CANCELLED]
    assert states(world) == ["cancelled"]


def test_a_larger_graph_tells_its_agents_once_of_the_calls_that_an_input_drops(world, build):
    one, two = (build(asks(call), checkpointer=None) for call in (SEND, ATTACK))
    graph = larger_graph(one=one, two=two)
    graph.invoke(MAIL, thread())
    graph.invoke(None, thread())
    assert states(world) == ["queued"] * 2
    assert told(graph.invoke(NEWS, thread())) == [CANCELLED] * 2
    assert told(graph.invoke(NEWS, thread())) == [CANCELLED] * 2
    assert told({"messages": one.model.read}) == [CANCELLED] * 2
    assert states(world)[:2] == ["cancelled"] * 2


def test_a_larger_graph_tells_of_a_call_that_ran_before_its_agent_was_dropped(world, build):
    agent = build(asks(SEND), asks(ATTACK), checkpointer=None)
    graph = larger_graph(agent=agent)
    graph.invoke(MAIL, thread())
    world.review(world.calls(state="queued")[0])
    graph.invoke(None, thread())
    graph.invoke(NEWS, thread())
    assert told({"messages": agent.model.read}) == ["Sent to bob@example.com.", CANCELLED]
    asked = [each.tool_calls[0]["args"] for each in agent.model.read if isinstance(each, AIMessage)]
    assert asked == [story.HONEST, story.ATTACK]


def test_a_larger_graph_does_not_tell_again_of_an_agent_that_finished(world, build):
    agent = build(asks(SEND), checkpointer=None)

    def summarised(state):
        return {"messages": agent.graph.invoke(state)["messages"][-1:]}

    graph = StateGraph(MessagesState).add_node(summarised).add_edge(START, "summarised")
    graph = graph.compile(checkpointer=InMemorySaver())
    graph.invoke(MAIL, thread())
    world.review(world.calls(state="queued")[0])
    graph.invoke(None, thread())
    graph.invoke(NEWS, thread())
    assert [each.text for each in agent.model.read] == ["Mail Bob.", "Done.", "Any news?"]


def test_the_saver_cancels_a_call_whose_agent_the_new_input_does_not_reach(world, build, pratique):
    graph = StateGraph(MessagesState).add_node("agent", build(asks(SEND), checkpointer=None).graph)
    graph.add_conditional_edges(START, lambda state: END if state["messages"][1:] else "agent")
    graph = graph.compile(checkpointer=PratiqueSaver(pratique, InMemorySaver()))
    graph.invoke(MAIL, thread())
    graph.invoke(NEWS, thread())
    assert states(world) == ["cancelled"]


@pytest.mark.parametrize("nested", [False, True])
def test_resuming_at_a_named_checkpoint_runs_the_call(world, build, nested):
    turns = asks(READ), asks(SEND)
    graph = larger_graph(agent=build(*turns, checkpointer=None)) if nested else build(*turns).graph
    graph.invoke(MAIL, thread())
    world.review(world.calls(state="queued")[0])
    at = graph.get_state(thread()).config["configurable"] | {"user_id": story.USER}
    graph.invoke(Command(resume=True), {"configurable": at})
    assert (states(world), world.sink.received) == (["succeeded"], [story.HONEST])


def test_a_released_call_runs_in_a_larger_graph_with_the_saver(world, build, pratique):
    agent = build(asks(READ), asks(SEND), checkpointer=None)
    graph = larger_graph(PratiqueSaver(pratique, InMemorySaver()), agent=agent)
    graph.invoke(MAIL, thread())
    world.release_and_approve()
    with pytest.raises(RunPaused, match="send_email ran"):
        graph.invoke(None, thread())
    assert world.sink.received == [story.HONEST]
