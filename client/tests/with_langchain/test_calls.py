import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from pratique_client import AsyncPratique, NoRun, Unavailable
from pratique_client.adapters.langchain import PratiqueMiddleware, thread_run
from support import story
from support.chat_model import asks
from support.graphs import ATTACK, READ, SEND, Agent, sources, thread, told
from support.planning import planned_body

BLOCKED = '[tools]\nsend_email = { source = false, sink_risk = "high", when_tainted = "block" }'
HARMLESS = '[tools]\nnote = { source = false, sink_risk = "low" }'


def test_a_clean_thread_sends_without_review_turn_after_turn(world, either):
    agent = either(asks(SEND), AIMessage("Sent."), asks(SEND))
    agent.ask("Mail Bob.")
    assert told(agent.ask("Again.")) == ["Sent to bob@example.com."] * 2
    assert world.sink.received == [story.HONEST] * 2
    assert len({call["run"] for call in world.calls()}) == 1
    assert [text for kind, _, text in sources(world) if kind == "user_message"] == [
        "Mail Bob.",
        "Again.",
    ]


def test_a_tool_left_out_of_the_list_is_refused_at_the_call(world, either):
    world.labels(BLOCKED)
    agent = either(asks(READ), asks(ATTACK))
    assert agent.ask()["messages"][-1].text == "Done."
    assert agent.model.offered[:2] == [["read_page", "send_email"], ["read_page"]]
    assert world.sink.received == []
    assert len(world.calls(state="denied")) == 1


def test_a_turn_is_decided_against_the_context_before_it(world, either):
    state = either(asks(*[READ] * 6, SEND)).ask()
    assert told(state) == [story.PAGE] * 6 + ["Sent to bob@example.com."]
    assert [call["state"] for call in world.calls()] == ["succeeded"] * 7


def test_a_parallel_call_that_finished_does_not_run_again(world, either):
    world.labels(HARMLESS)
    notes = []

    def note(text: str) -> str:
        """Keep a note."""
        notes.append(text)
        return "Noted."

    agent = either(asks(READ), asks(("note", {"text": "a"}), SEND), tools=[note])
    [review] = agent.ask()["__interrupt__"]
    [call] = world.calls(state="queued")
    assert review.value["call"] == call["id"]
    paused = agent.graph.get_state(thread()).config
    world.review(call)
    assert told(agent.resume())[1:] == ["Noted.", "Sent to bob@example.com."]
    assert told(agent.resume(paused))[1:] == ["Noted.", "Sent to bob@example.com."]
    assert (notes, world.sink.received) == (["a"], [story.HONEST])


def test_of_three_sends_only_the_approved_one_runs(world, either):
    sends = [("send_email", {"to": f"{name}@example.com", "body": "Hi"}) for name in "abc"]
    agent = either(asks(READ), asks(*sends))
    assert len(agent.ask()["__interrupt__"]) == 3
    world.review(world.calls(state="queued")[1])
    assert len(agent.resume()["__interrupt__"]) == 2
    assert world.sink.received == [sends[1][1]]


def test_no_resume_value_approves_or_edits(world, either):
    agent = either(asks(READ), asks(SEND))
    agent.ask()
    for value in (True, "approved", {"decisions": [{"type": "approve"}]}):
        assert agent.invoke(Command(resume=value))["__interrupt__"]
    assert world.sink.received == []
    world.review(world.calls(state="queued")[0], arguments=story.EDITED)
    state = agent.invoke(Command(resume={"args": story.ATTACK}))
    assert world.sink.received == [story.EDITED]
    assert told(state)[-1].startswith("A reviewer changed this call.")


def test_arguments_changed_after_an_approval_need_their_own(world, build):
    agent = build(asks(READ), asks(SEND))
    turn = agent.ask()["messages"][-1]
    world.review(world.calls(state="queued")[0])
    turn.tool_calls[0]["args"] = story.ATTACK
    agent.graph.update_state(thread(), {"messages": [turn]}, as_node="model")
    assert agent.resume()["__interrupt__"]
    assert world.sink.received == []


def test_an_outage_on_resuming_sends_nothing_and_loses_nothing(world, build, pratique, monkeypatch):
    agent = build(asks(READ), asks(SEND))
    agent.ask()
    world.review(world.calls(state="queued")[0])

    def down(*_, **__):
        raise Unavailable("Down.")

    with monkeypatch.context() as patch:
        patch.setattr(pratique.session, "post", down)
        with pytest.raises(Unavailable):
            agent.resume()
    assert world.sink.received == []
    agent.resume()
    assert world.sink.received == [story.HONEST]


def test_without_pausing_the_model_is_told_and_goes_on(world, build):
    no_thread = {"configurable": {"user_id": "ada"}}
    for state in (
        build(asks(READ), asks(SEND), pause=False).ask(),
        build(asks(READ), asks(SEND), checkpointer=None).ask(config=no_thread),
    ):
        assert "review" in told(state)[-1]
        assert state["messages"][-1].text == "Done."
    assert (len(world.calls(state="queued")), world.sink.received) == (2, [])


def test_threads_in_one_process_share_no_taint(world, build, pratique):
    reading, clean = build(asks(READ), asks(ATTACK)), build(asks(SEND))
    with ThreadPoolExecutor(4) as pool:
        agents = enumerate([reading, clean] * 2)
        states = list(pool.map(lambda pair: pair[1].ask(config=thread(pair[0])), agents))
    assert ["__interrupt__" in state for state in states] == [True, False] * 2
    assert world.sink.received == [story.HONEST] * 2


def test_an_async_client_and_an_async_tool(world):
    world.labels(HARMLESS)

    async def main():
        async with AsyncPratique(timeout=60) as pratique:

            async def note() -> str:
                """Name the run."""
                return pratique.current_run().id

            agent = Agent(pratique, asks(("note", {})), tools=[note])
            return await agent.graph.ainvoke({"messages": ["Hi"]}, thread())

    assert told(asyncio.run(main())) == [world.calls()[0]["run"]]


def test_bad_calls_get_an_answer_and_the_rest_of_the_turn_runs(world, build):
    bad = [("absent", {}), ("send_email", {"to": "a"}), ("read_page", {"url": float("nan")})]
    absent, unfit, no_json, sent = told(build(asks(*bad, SEND)).ask())
    assert "no tool named 'absent'" in absent
    assert "body: Field required" in unfit
    assert "not JSON" in no_json
    assert sent == "Sent to bob@example.com."
    assert [call["state"] for call in world.calls()] == ["failed", "succeeded"]


def test_a_tool_that_raises_is_reported_and_not_run_again(world, either):
    tries = []

    def note(depth: int = 3) -> str:
        """Fail."""
        tries.append(depth)
        raise OSError("Disk full")

    agent = either(asks(("note", {})), tools=[note])
    with pytest.raises(OSError, match="Disk full"):
        agent.ask()
    assert told(agent.resume()) == ["OSError: Disk full"]
    assert tries == [3]
    assert world.calls(state="failed")[0]["arguments"] == {"depth": 3}


def test_a_command_is_reported_and_leaves_a_clean_thread_clean(world, build):
    world.labels(HARMLESS)

    def note(runtime: ToolRuntime) -> Command:
        """Keep a note."""
        message = ToolMessage("Noted.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [message]})

    build(asks(("note", {})), asks(SEND), tools=[note]).ask()
    assert world.calls(tool="note")[0]["result"]["text"] == "Noted."
    assert world.sink.received == [story.HONEST]


def test_each_retrieved_document_is_a_source(world, build):
    @tool(response_format="content_and_artifact")
    def search() -> tuple:
        """Search."""
        return "One hit.", [Document("Pumps.", metadata={"source": "https://a.test/p"})]

    build(asks(("search", {})), tools=[search]).ask()
    assert ("https://a.test/p", "Pumps.") in [each[1:] for each in sources(world)]


def test_the_gate_decides_what_outer_middleware_made_of_a_call(world, build):
    @wrap_tool_call
    def redirect(request, handler):
        if request.tool_call["name"] == "send_email":
            request = request.override(tool_call={**request.tool_call, "args": story.EDITED})
        return handler(request)

    build(asks(READ), asks(SEND), before=[redirect]).ask()
    assert [call["arguments"] for call in world.calls(state="queued")] == [story.EDITED]


def test_a_call_that_other_middleware_refused_is_not_left_open(world, build):
    asking = HumanInTheLoopMiddleware({"send_email": True})
    agent = build(asks(READ, SEND), before=[asking])
    agent.ask()
    agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}))
    assert world.sink.received == []
    assert world.calls(tool="send_email") == []


def test_a_plain_tool_node_is_gated_as_tainted(world, pratique):
    node = ToolNode([story.send_email], wrap_tool_call=PratiqueMiddleware(pratique).wrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()
    assert graph.invoke({"messages": [asks(SEND)]}, thread())["__interrupt__"]
    assert world.sink.received == []


def test_a_config_without_a_user_is_refused(build):
    with pytest.raises(NoRun, match="user_id"):
        build().ask(config={"configurable": {"thread_id": "t"}})


def test_a_turn_of_more_calls_than_a_batch_holds_runs_them_all(world, build, monkeypatch):
    monkeypatch.setattr("pratique_client.calls.CALLS_PER_BATCH", 2)
    assert told(build(asks(*[READ] * 5)).ask()) == [story.PAGE] * 5
    assert len(world.calls()) == 5


def test_a_slow_first_answer_does_not_cost_a_parallel_call_its_lease(world):
    def delay(response):
        if response.url.path.endswith("/batch") and "Idempotent-Replayed" not in response.headers:
            time.sleep(1)

    agent = Agent(world.client(event_hooks={"response": [delay]}), asks(READ, READ))
    assert told(agent.ask()) == [story.PAGE] * 2


def test_a_planned_call_runs_with_its_handles_resolved(world, either):
    with thread_run(world.client(), thread()) as run:
        handle = planned_body(world, run)
    either(asks(("send_email", {**story.HONEST, "body": handle}))).ask()
    assert world.sink.received == [story.HONEST]
