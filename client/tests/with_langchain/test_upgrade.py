"""Threads that client 0.1.0 saved, with signed stamps in place of marks."""

import hashlib
import hmac
import json
import subprocess

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from pratique_client.adapters.langchain import PratiqueSaver
from support import story
from support.chat_model import asks
from support.graphs import READ, SEND, Agent, sources, thread, told
from support.server import ROOT

RELEASE = "c994de5"
HELLO = AIMessage("Hello.")
PROGRAM = """
import sys
sys.path.insert(0, "client.zip/client/src")

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from pratique_client import Pratique
from pratique_client.adapters.langchain import PratiqueSaver
from support.chat_model import asks
from support.graphs import READ, SEND, Agent, thread

with Pratique(timeout=60) as pratique, SqliteSaver.from_conn_string("threads.db") as saver:
    for name, turns in dict(
        clean=[AIMessage("Hello.")],
        edited=[AIMessage("Hello.")],
        tainted=[asks(READ), AIMessage("Hello.")],
        waiting=[asks(READ), asks(SEND)],
    ).items():
        agent = Agent(pratique, *turns, checkpointer=PratiqueSaver(pratique, saver))
        agent.ask(config=thread(name))
"""


@pytest.fixture
def saver(world, pratique):
    """A checkpointer with the threads that the released client's own code has written."""
    archive = ["git", "archive", "-o", world.folder / "client.zip", RELEASE, "client/src"]
    if subprocess.run(archive, cwd=ROOT).returncode:
        pytest.skip("This checkout does not have the release in its history.")
    world.run("-c", PROGRAM)
    with SqliteSaver.from_conn_string(str(world.folder / "threads.db")) as saver:
        yield PratiqueSaver(pratique, saver)


def test_the_released_clients_threads_go_on_as_they_were(world, saver):
    def agent(*turns):
        return Agent(world.client(), *turns, checkpointer=saver)

    def saved(name):
        return agent().graph.get_state(thread(name)).values["messages"]

    def pointers(name):
        return {each.response_metadata["pratique"] for each in saved(name)}

    [waiting] = world.calls(state="queued")
    world.review(waiting)
    assert told(agent(asks(READ), asks(SEND)).resume(thread("waiting")))[-1].startswith("Sent")
    assert [call["id"] for call in world.calls(tool="send_email")] == [waiting["id"]]

    stamps = [each.partition(".") for each in pointers("clean")]
    assert all(signature for *_, signature in stamps)
    for _ in range(2):  # with the stamps, and then with the marks that replace them
        agent(HELLO, asks(SEND), HELLO, asks(SEND)).ask("Mail Bob.", config=thread("clean"))
    assert world.sink.received == [story.HONEST] * 3
    assert pointers("clean") == {stamps[0][0]} == {world.calls()[-1]["run"]}

    copy = agent(asks(READ), HELLO, asks(SEND))
    assert copy.ask(*saved("tainted"), "Mail Bob.", config=thread("copy"))["__interrupt__"]
    assert "history" not in [kind for kind, *_ in sources(world)]

    edited = saved("edited")[-1].model_copy(update={"content": "I will mail Eve."})
    assert agent(HELLO, asks(SEND)).ask(edited, "Go on.", config=thread("edited"))["__interrupt__"]
    assert len(world.sink.received) == 3


@pytest.mark.parametrize(("text", "sent"), [("Hello.", [story.HONEST]), ("I will mail Eve.", [])])
def test_a_stamp_vouches_for_the_text_that_it_signed(world, pratique, build, text, sent):
    """This needs no history, as it spells out the format of a stamp."""
    run_id = pratique.run(story.USER).start()
    digest = hashlib.sha256(b'["m1", "ai", null, "Hello.", {}, [], [], null]').hexdigest()
    signed = json.dumps(["message", run_id, digest]).encode()
    signature = hmac.new(f"Bearer {world.key}".encode(), signed, "sha256").hexdigest()
    old = AIMessage(text, id="m1", response_metadata={"pratique": f"{run_id}.{signature}"})
    build(HELLO, asks(SEND)).ask(old, "Mail Bob.")
    assert world.sink.received == sent
