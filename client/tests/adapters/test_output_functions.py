"""Pydantic AI's output functions, which the model calls to end a run."""

import asyncio
import json
from functools import partial

import pytest
from pydantic_ai import Agent, PromptedOutput, TextOutput
from pydantic_ai.output import Choice, Choices

from pratique_client import Pending
from pratique_client.adapters.pydantic_ai import Guard
from support import story
from support.frameworks import READ, Pydantic

FINISH = [("final_result", story.HONEST)]


def ending_in(output, pratique, script, mode="sync", **options):
    agent = Pydantic(pratique, script, mode=mode)
    guard, model = Guard(pratique, **options), agent.agent.model
    agent.agent = Agent(model, tools=[story.read_page], output_type=output, capabilities=[guard])
    return agent


@pytest.mark.parametrize("mode", ["sync", "stream"])
def test_a_clean_run_calls_it_once_under_its_own_name(world, pratique, run, mode):
    agent = ending_in(story.send_email, pratique, [FINISH], mode)
    agent.run("Mail Bob.")
    [call] = world.calls(tool="send_email", state="succeeded")
    assert (call["arguments"], world.sink.received) == (story.HONEST, [story.HONEST])
    assert (agent.output, run.status().tainted) == ("Sent to bob@example.com.", False)


def test_partial_output_does_not_reach_it(world, pratique, run):
    agent = ending_in(story.send_email, pratique, [FINISH]).agent

    async def stream():
        async with agent.run_stream("Mail Bob.") as result:
            outputs = [each async for each in result.stream_output(debounce_by=None)]
            return [*outputs, await result.get_output()]

    assert set(asyncio.run(stream())) == {"Sent to bob@example.com."}
    assert world.sink.received == [story.HONEST]


def test_in_a_tainted_run_it_waits_for_a_review(world, pratique, run):
    with pytest.raises(Pending) as waiting:
        ending_in(story.send_email, pratique, [READ, FINISH]).run(story.TASK)
    assert world.sink.received == []
    world.review(world.calls(state="queued")[0])
    pratique.execute(waiting.value.call, function=story.send_email)
    assert world.sink.received == [story.HONEST]


def test_after_a_refusal_the_model_may_answer_otherwise(world, pratique, run):
    world.labels('[tools]\nsend_email = { source = false, when_tainted = "block" }')
    agent = ending_in([story.send_email, str], pratique, [READ, FINISH, "I may not."])
    agent.run(story.TASK)
    assert (agent.output, world.sink.received) == ("I may not.", [])


def test_a_lone_argument_keeps_its_name(world, pratique, run):
    def notify(to: str) -> str:
        return to

    ending_in(notify, pratique, [[("final_result", {"to": "bob"})]]).run("Tell Bob.")
    assert world.calls(tool="notify")[0]["arguments"] == {"to": "bob"}


def test_one_of_several_in_a_prompted_output_is_gated_too(world, pratique, run):
    chosen = json.dumps({"result": {"kind": "send_email", "data": story.ATTACK}})
    with pytest.raises(Pending):
        ending_in(PromptedOutput([story.send_email, int]), pratique, [READ, chosen]).run(story.TASK)
    assert world.calls(tool="output")[0]["arguments"] == {"output": story.ATTACK}
    assert world.sink.received == []


def test_a_function_of_the_text_is_gated_unless_it_is_named(pratique, run):
    def shout(text: str) -> str:
        return text.upper()

    with pytest.raises(Pending):
        ending_in(TextOutput(shout), pratique, [READ, "Done."]).run(story.TASK)
    agent = ending_in(TextOutput(shout), pratique, ["Done."], ungated=["shout"])
    agent.run("Again.")
    assert agent.output == "DONE."


def test_the_action_of_a_choice_is_gated_under_its_functions_name(world, pratique, run):
    mail = Choice("Mail Bob.", value=partial(story.send_email, **story.HONEST))
    choices = Choices({"mail": mail, "rest": Choice("Do nothing.", value=0)})
    pick = [("final_result", {"response": "mail"})]
    ending_in(choices, pratique, [pick]).run("Mail Bob.")
    with pytest.raises(Pending):
        ending_in(choices, pratique, [READ, pick]).run(story.TASK)
    calls = [(call["state"], call["arguments"]) for call in world.calls(tool="send_email")]
    assert calls == [("succeeded", story.HONEST), ("queued", story.HONEST)]
    assert world.sink.received == [story.HONEST]
