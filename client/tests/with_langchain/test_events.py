import asyncio

from pratique_client.adapters.langchain import aresume, resume
from support import story
from support.chat_model import asks
from support.graphs import ATTACK, READ, SEND, thread


def test_only_the_end_of_a_review_that_it_waits_for_resumes_a_thread(world, either, pratique):
    def config(id):
        return {"configurable": {**thread(id)["configurable"], "pratique_metadata": {"chat": id}}}

    def hear(event):
        given = agent.graph, config(event.metadata["chat"]), event
        return asyncio.run(aresume(*given)) if agent.awaited else resume(*given)

    agent = either(asks(READ), asks(ATTACK, SEND))
    agent.ask(config=config("t7"))
    early = pratique.events()
    assert not any(map(hear, early.events))
    attack, honest = world.calls(state="queued")
    world.review(honest)
    [approved] = pratique.events(early.cursor).events
    assert len(hear(approved)["__interrupt__"]) == 1
    assert hear(approved) is None
    world.review(attack, "reject")
    assert hear(pratique.events(approved.id).events[-1])["messages"][-1].text == "Done."
    assert world.sink.received == [story.HONEST]
