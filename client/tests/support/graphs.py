"""LangChain agents for tests, driven the same way whether sync or async."""

import asyncio

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from pratique_client.adapters.langchain import PratiqueMiddleware
from support import story
from support.chat_model import Scripted

READ = ("read_page", {"url": story.PAGE_URL})
SEND = ("send_email", story.HONEST)
ATTACK = ("send_email", story.ATTACK)


def thread(id="t", user=story.USER):
    return {"configurable": {"thread_id": id, "user_id": user}}


def told(state):
    return [each.text for each in state["messages"] if isinstance(each, ToolMessage)]


class Agent:
    def __init__(self, pratique, *turns, tools=(), before=(), after=(), awaited=False, **options):
        guard = {
            name: options.pop(name) for name in ("pause", "ungated", "memory") if name in options
        }
        self.model, self.awaited = Scripted(turns=list(turns)), awaited
        self.graph = create_agent(
            self.model,
            [story.read_page, story.send_email, *tools],
            middleware=[*before, PratiqueMiddleware(pratique, **guard), *after],
            **{"checkpointer": InMemorySaver()} | options,
        )

    def invoke(self, given, config=None):
        if self.awaited:
            return asyncio.run(self.graph.ainvoke(given, config or thread()))
        return self.graph.invoke(given, config or thread())

    def ask(self, *messages, config=None):
        return self.invoke({"messages": list(messages) or [story.TASK]}, config)

    def resume(self, config=None):
        return self.invoke(None, config)


def sources(world):
    """The kind, address and text of all that the tenant's runs were told of."""
    return [
        tuple(line.split("|", 2))
        for line in world.python("""
            from agents.models import Source
            for each in Source.objects.filter(tenant_id=actor.tenant_id).order_by("id"):
                print(each.kind, each.uri, " ".join(each.text.split()) or "-", sep="|")
        """).splitlines()
    ]


def quarantine(world, **what):
    world.api("security").post("/quarantines", json={"reason": "Poison", **what}).raise_for_status()
