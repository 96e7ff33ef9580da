"""An erasure blots its words out of a thread's checkpoints, and the thread goes on."""

from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from pratique_client.adapters.langchain import PratiqueSaver, thread_run
from support import story
from support.chat_model import asks
from support.graphs import READ, SEND, thread, told

SECRET = "I live at 4 Elm Road in Winterthur."


def erase(world, **target):
    world.api("security").post("/erasures", json={"reason": "Asked.", **target}).raise_for_status()


def erase_page(world):
    erase(world, source=world.calls(tool="read_page")[0]["result"]["source"])


def remember(pratique, id="t"):
    with thread_run(pratique, thread(id)) as run:
        return run.propose_observation(SECRET).record.id


def stored(saver, id="t"):
    return repr(list(saver.list({"configurable": {"thread_id": id}})))


def test_a_chat_goes_on_clean_without_the_erased_words(world, pratique, either):
    inner = InMemorySaver()
    agent = either(AIMessage("So 4 Elm Road it is."), checkpointer=PratiqueSaver(pratique, inner))
    agent.ask(f"Good morning. {SECRET} Mail Bob later.")
    before = len(list(inner.list(None)))
    erase(world, record=remember(pratique))
    again = either(AIMessage("-"), asks(SEND), checkpointer=PratiqueSaver(world.client(), inner))
    first, reply, *_ = [each.text for each in again.ask("Mail him now.")["messages"]]
    assert first.replace("█", "").split() == ["Good", "morning.", ".", "Mail", "Bob", "later."]
    assert (reply, world.sink.received) == ("So ██████████ it is.", [story.HONEST])
    assert "Elm" not in stored(inner) + repr(inner.blobs) + repr(inner.writes)
    assert len(list(inner.list(None))) > before


def test_a_waiting_call_outlasts_the_erasure_and_runs_once(world, pratique, build):
    mail = {"to": "bob@example.com", "body": "Hello."}
    inner, sending = InMemorySaver(), asks(("send_email", mail))
    sending.content = story.PAGE
    agent = build(asks(READ), sending, checkpointer=PratiqueSaver(pratique, inner))
    agent.ask()
    erase_page(world)
    world.review(world.calls(state="queued")[0])
    assert told(agent.resume())[-1] == "Sent to bob@example.com."
    assert (len(world.calls(tool="send_email")), world.sink.received) == (1, [mail])
    assert story.PAGE not in stored(inner)


@pytest.mark.parametrize("target", ["record", "user"])
def test_listing_reaches_idle_threads_and_spares_other_people(world, pratique, build, target):
    with SqliteSaver.from_conn_string(":memory:") as inner:
        saver = PratiqueSaver(pratique, inner)
        agent = build(AIMessage("Noted."), checkpointer=saver)
        agent.ask(SECRET, config=thread("told"))
        agent.ask("Hello.", config=thread("other"))
        agent.ask(SECRET, config=thread("bobs", "bob"))
        erase(world, **{target: {"record": remember(pratique, "told"), "user": story.USER}[target]})
        left = {"record": {"told", "other", "bobs"}, "user": {"bobs"}}[target]
        assert {each.config["configurable"]["thread_id"] for each in saver.list(None)} == left
        assert ("Elm" in stored(inner, "told"), "Elm" in stored(inner, "bobs")) == (False, True)


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_an_erasure_during_a_turn_reaches_what_is_saved_after_it(
    world, pratique, build, durability
):
    def forget() -> str:
        """Forget the address."""
        erase(world, record=remember(pratique))
        return "Forgotten."

    world.labels('[tools]\nforget = { source = false, sink_risk = "low" }')
    inner, turns = InMemorySaver(), [AIMessage("Noted."), asks(("forget", {}))]
    turns.append(AIMessage(f"I forgot this: {SECRET}"))
    agent = build(*turns, tools=[forget], checkpointer=PratiqueSaver(pratique, inner))
    for text in (SECRET, "Forget it.", "Hello."):
        state = agent.graph.invoke({"messages": [text]}, thread(), durability=durability)
    assert (len(state["messages"]), "Elm" in stored(inner)) == (8, False)


@pytest.mark.parametrize("kind", ["delta", "transcript"])
def test_channels_that_are_kept_outside_the_checkpoint_are_blotted_too(world, pratique, kind):
    def joined(state, writes):
        return [*state, *(each for write in writes for each in write)]

    channel = DeltaChannel(joined) if kind == "delta" else TranscriptChannel(list)
    graph = StateGraph(TypedDict("State", {"messages": Annotated[list, channel]}))
    graph.add_node("reply", lambda _: {"messages": [AIMessage("Noted.")]}).add_edge(START, "reply")
    graph = graph.compile(PratiqueSaver(pratique, InMemorySaver()))
    with thread_run(pratique, thread()) as run:
        run.message(SECRET)
    graph.invoke({"messages": [AIMessage(SECRET)]}, thread())
    erase(world, record=remember(pratique))
    state = graph.invoke({"messages": [AIMessage("Hello.")]}, thread())
    texts = [each.text.strip("█.") for each in state["messages"]]
    assert texts == ["", "Noted", "Hello", "Noted"]


def test_each_text_is_copied_once_and_without_its_credentials(world, pratique, build):
    inner, long = InMemorySaver(), "Lorem ipsum dolor. " * 9000
    for text in ("DB_PASSWORD=correct-horse-battery-9", long, "Thanks."):
        build(checkpointer=PratiqueSaver(world.client(), inner)).ask(text)
    states = world.python("""
        from memory.models import Snapshot
        print([*Snapshot.objects.filter(tenant_id=actor.tenant_id).values_list("state")])
    """)
    assert (states.count("DB_PASSWORD="), "horse" in states) == (1, False)
    assert len(long) < len(states) < len(long) + 2000
