"""The model is told what really became of each call, however the thread goes on."""

import pytest
from langchain.agents.middleware import PIIMiddleware, wrap_tool_call
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from pratique_client import OutcomeUnknown, Pratique, RunPaused
from pratique_client.adapters.followup import CANCELLED
from pratique_client.adapters.langchain import PratiqueSaver
from support import story
from support.chat_model import asks
from support.graphs import ATTACK, READ, SEND, Agent, sources, thread, told


def pay() -> str:
    """Pay."""
    raise OutcomeUnknown(story.OLD_ERROR)


def states(world):
    return [call["state"] for call in world.calls(tool="send_email")]


@pytest.mark.parametrize("verdict", story.VERDICTS)
def test_resuming_tells_how_the_review_ended(world, build, verdict):
    agent = build(asks(READ), asks(SEND))
    agent.ask()
    world.decide(world.calls(state="queued")[0], verdict)
    sent, text = story.VERDICTS[verdict]
    assert (text in told(agent.resume())[-1], world.sink.received) == (True, sent)


def test_a_new_message_cancels_the_waiting_call_and_keeps_the_one_that_ran(world, either, pratique):
    saver = PratiqueSaver(pratique, InMemorySaver())
    agent = either(asks(READ), asks(READ, SEND), checkpointer=saver)
    agent.ask()
    state = agent.ask("Any news?")
    assert [each.text for each in agent.model.read[-3:]] == [story.PAGE, CANCELLED, "Any news?"]
    assert told(state) == told(agent.resume()) == [story.PAGE, story.PAGE, CANCELLED]
    assert (states(world), world.sink.received) == (["cancelled"], [])
    assert "history" not in [kind for kind, *_ in sources(world)]


@pytest.mark.parametrize("verdict", story.VERDICTS)
def test_a_new_message_after_the_review_says_that_nothing_ran(world, build, verdict):
    agent = build(asks(READ), asks(SEND))
    agent.ask()
    world.decide(world.calls(state="queued")[0], verdict)
    sent, text = story.VERDICTS[verdict]
    assert (CANCELLED if sent else text) in told(agent.ask("Any news?"))[-1]
    assert (world.calls(state="approved"), world.sink.received) == ([], [])


def test_the_model_can_ask_again_and_the_call_then_runs_once(world, build):
    agent = build(asks(READ), asks(SEND), asks(SEND))
    agent.ask()
    assert agent.ask("Any news?")["__interrupt__"]
    world.review(world.calls(state="queued")[0])
    agent.resume()
    assert (states(world), world.sink.received) == (["cancelled", "succeeded"], [story.HONEST])


def test_resuming_follows_a_call_that_was_requested_again(world, build):
    agent = build(asks(READ), asks(SEND))
    agent.ask()
    again = world.request_again(world.calls(state="queued")[0])
    assert agent.resume()["__interrupt__"][0].value["call"] == again["id"]
    world.review(again)
    assert told(agent.resume())[-1] == "Sent to bob@example.com."
    assert world.sink.received == [story.HONEST]


def test_a_call_that_the_application_answers_itself_is_cancelled(world, build):
    agent = build(asks(READ), asks(SEND))
    agent.ask()
    refusal = ToolMessage("The user said no.", tool_call_id="call_0")
    agent.graph.update_state(thread(), {"messages": [refusal]}, as_node="tools")
    assert told(agent.resume())[-1] == "The user said no."
    assert states(world) == ["cancelled"]


def test_a_new_message_cancels_the_call_that_a_subagent_waits_for(world, build, pratique):
    world.labels('[tools]\ndelegate = { source = false, sink_risk = "low" }')
    mailer = Agent(pratique, asks(SEND), checkpointer=None).graph

    def delegate() -> str:
        """Hand the mail on."""
        return told(mailer.invoke({"messages": ["Mail Bob."]}))[-1]

    agent = build(asks(READ), asks(("delegate", {})), tools=[delegate])
    agent.ask()
    assert "send_email: The call was cancelled." in told(agent.ask("Any news?"))[-1]
    assert states(world) == ["cancelled"]


def test_another_thread_that_is_shown_the_transcript_leaves_the_call_waiting(world, build):
    agent = build(asks(READ), asks(SEND))
    shown = [*agent.ask()["messages"], "Give this chat a title."]
    assert "queued" in told(agent.ask(*shown, config=thread("title")))[-1]
    world.review(world.calls(state="queued")[0])
    agent.resume()
    assert world.sink.received == [story.HONEST]


def test_a_thread_inside_a_run_cancels_the_call_of_its_last_invocation(world, build, pratique):
    agent = build(asks(READ), asks(SEND))
    with pratique.run(story.USER):
        agent.ask()
        assert told(agent.ask("Any news?"))[-1] == CANCELLED
    assert states(world) == ["cancelled"]


def test_a_placeholder_does_not_hide_that_a_call_ran(world, build):
    agent = build(asks(READ), asks(SEND, ATTACK))
    agent.ask()
    world.review(world.calls(state="queued")[0])
    agent.resume()
    placeholders = [ToolMessage("Cancelled.", tool_call_id=f"call_{index}") for index in range(2)]
    *_, ran, waited = told(agent.ask(*placeholders, "Any news?"))
    assert (ran.endswith("The call ran."), waited) == (True, "Cancelled.")
    assert states(world) == ["succeeded", "cancelled"]


def test_an_answer_that_other_middleware_redacts_stays_redacted(world, build):
    agent = build(
        asks(READ), asks(SEND), before=[PIIMiddleware("email", apply_to_tool_results=True)]
    )
    agent.ask()
    world.review(world.calls(state="queued")[0])
    agent.resume()
    assert agent.model.read[-1].text.startswith("Sent to [REDACTED_EMAIL]")
    assert "Sent to [REDACTED_EMAIL]." in [text for *_, text in sources(world)]


@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
@pytest.mark.parametrize("then", ["resumed", "resumed early", "dropped", "caught"])
def test_a_settled_call_no_longer_gives_its_old_error(world, build, outcome, then):
    @wrap_tool_call
    def catching(request, handler):
        try:
            return handler(request)
        except OutcomeUnknown as error:
            return ToolMessage(str(error), tool_call_id=request.tool_call["id"])

    world.labels("[tools]\npay = { source = false }")
    agent = build(asks(("pay", {})), tools=[pay], before=[catching] if then == "caught" else [])
    if then == "caught":
        agent.ask()
        assert agent.model.read[-1].text.endswith("Do not repeat it.")
    else:
        with pytest.raises(OutcomeUnknown):
            agent.ask()
    if then == "resumed early":
        assert told(agent.resume())[0].endswith("Do not repeat it.")
    world.settle(world.calls(state="unknown")[0], outcome)
    state = agent.resume() if then == "resumed" else agent.ask("Any news?")
    [call] = world.calls()
    assert told(state) == [call["result"]["text"]]
    assert story.OLD_ERROR not in str(agent.model.read)


def test_without_pausing_a_later_turn_hears_how_the_review_ended(world, build):
    agent = build(asks(READ), asks(SEND), pause=False)
    agent.ask()
    assert "queued" in told(agent.ask("Any news?"))[-1]
    world.review(world.calls(state="queued")[0], "reject")
    assert "rejected" in told(agent.ask("And now?"))[-1]


def test_a_call_that_its_claim_sends_back_to_review_interrupts_again(world, either):
    agent = either(asks(READ), asks(SEND))
    agent.ask()
    world.review(world.calls(state="queued")[0])
    world.labels(story.TWO_APPROVALS)
    assert (len(agent.resume()["__interrupt__"]), world.sink.received) == (1, [])
    world.approve_twice(world.calls(state="queued")[0])
    agent.resume()
    assert world.sink.received == [story.HONEST]


@pytest.fixture(params=["with the saver", "middleware alone"])
def saver(request, pratique):
    plain = InMemorySaver()
    return PratiqueSaver(pratique, plain) if request.param == "with the saver" else plain


def test_a_released_call_runs_and_the_pause_says_so(world, either, saver):
    agent = either(asks(READ), asks(SEND), checkpointer=saver)
    agent.ask()
    call = world.release_and_approve()
    with pytest.raises(RunPaused, match="send_email ran") as stop:
        agent.resume()
    assert ([c.id for c in stop.value.ran], world.sink.received) == ([call["id"]], [story.HONEST])
    with pytest.raises(RunPaused):
        agent.ask("Go on.")
    assert len(agent.model.offered) == 2


def test_a_pause_names_a_released_call_that_ran_elsewhere(world, build, pratique, saver):
    agent = build(asks(READ), asks(SEND), checkpointer=saver)
    agent.ask()
    pratique.execute(world.release_and_approve()["id"], function=story.send_email)
    with pytest.raises(RunPaused, match="send_email ran"):
        agent.ask("Any news?")


def test_a_pause_says_that_a_new_message_cancelled_a_released_call(world, build, saver):
    agent = build(asks(READ), asks(SEND), checkpointer=saver)
    agent.ask()
    world.release_and_approve()
    with pytest.raises(RunPaused, match="send_email was cancelled"):
        agent.ask("Any news?")
    assert states(world) == ["cancelled"]


def test_an_unmarked_message_to_an_agent_that_outsiders_write_to_taints(world):
    key = world.new_key("agent", "helpdesk", writers="outsiders")
    with Pratique(world.url, key, timeout=60) as pratique:
        assert Agent(pratique, asks(SEND)).ask("Refund me 900.")["__interrupt__"]
    assert world.sink.received == []


def test_an_outsiders_very_long_message_taints(world, build):
    ticket = HumanMessage("x" * 1_000_001, additional_kwargs={"pratique_author": "outsider"})
    assert build(asks(SEND)).ask(ticket)["__interrupt__"]
    assert world.sink.received == []
