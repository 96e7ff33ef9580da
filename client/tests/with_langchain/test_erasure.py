"""An erasure reaches the checkpoints of the threads that were shown the text, and no others."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from pratique_client.adapters.langchain import PratiqueSaver, thread_run
from support import story
from support.chat_model import asks
from support.graphs import READ, SEND, thread

SECRET = "I live at 4 Elm Road in Winterthur."


def erase(world, **target):
    world.api("security").post("/erasures", json={"reason": "Asked.", **target}).raise_for_status()


def threads_in(saver):
    return {each.config["configurable"]["thread_id"] for each in saver.list(None)}


def test_a_thread_that_read_an_erased_source_is_deleted_and_starts_anew(world, pratique, either):
    inner = InMemorySaver()
    agent = either(asks(READ), asks(SEND), checkpointer=PratiqueSaver(pratique, inner))
    agent.ask()
    erase(world, source=world.calls(tool="read_page")[0]["result"]["source"])
    agent.model.turns = []
    agent.ask("Hello.")
    assert [each.text for each in agent.ask("Again.")["messages"]][::2] == ["Hello.", "Again."]
    assert story.PAGE not in repr(list(inner.list(None)))
    assert world.calls(tool="send_email")[0]["state"] == "cancelled"


@pytest.mark.parametrize("target", ["record", "user"])
def test_listing_sweeps_the_threads_that_hold_erased_text(world, pratique, build, target):
    with SqliteSaver.from_conn_string(":memory:") as inner:
        saver = PratiqueSaver(pratique, inner)
        agent = build(AIMessage("Noted."), checkpointer=saver)
        agent.ask(SECRET, config=thread("told"))
        agent.ask("Hello.", config=thread("other"))
        agent.ask(SECRET, config=thread("bobs", "bob"))
        with thread_run(pratique, thread("told")) as run:
            record = run.propose_observation(SECRET).record.id
        erase(world, **{target: {"record": record, "user": story.USER}[target]})
        left = {"record": {"other", "bobs"}, "user": {"bobs"}}[target]
        assert (threads_in(saver), threads_in(inner)) == (left, left)


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_an_erasure_during_a_turn_reaches_what_is_saved_after_it(
    world, pratique, build, durability
):
    def forget() -> str:
        """Forget the page."""
        erase(world, source=world.calls(tool="read_page")[0]["result"]["source"])
        return "Forgotten."

    world.labels('[tools]\nforget = { source = false, sink_risk = "low" }')
    turns = asks(READ), AIMessage("Read."), asks(("forget", {}))
    agent = build(*turns, tools=[forget], checkpointer=PratiqueSaver(pratique, InMemorySaver()))

    def say(text):
        return agent.graph.invoke({"messages": [text]}, thread(), durability=durability)["messages"]

    say(story.TASK)
    say("Forget it.")
    agent.model.turns = []
    assert [len(say(text)) for text in ("Hello.", "Again.")] == [2, 4]
