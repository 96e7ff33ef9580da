"""Audiences and branches in the OpenAI Agents SDK and Pydantic AI."""

import pydantic
import pydantic_ai
import pytest

from pratique_client import Output, ToolFailed
from pratique_client.errors import WITHHELD
from support import story
from support.frameworks import ATTACK, HONEST, READ, OpenAI, Pydantic

OTHER = "fay@example.com"


def order(who: str, fail: bool = False):
    """Look up an order."""
    if fail:
        raise ToolFailed(story.ORDER, audience=[who])
    return Output(story.ORDER, audience=[who])


@pytest.fixture
def run(world, pratique):
    world.labels(story.ORDER_LABEL)
    with pratique.run(story.USER, addresses=[story.ADDRESS]) as run:
        yield run


@pytest.mark.parametrize(("mode", "fail"), [("sync", False), ("stream", False), ("async", True)])
def test_a_withheld_result_is_in_no_transcript(framework, pratique, run, mode, fail):
    script = [[("order", {"who": OTHER, "fail": fail})], "Done."]
    agent = framework(pratique, script, [order], mode=mode)
    agent.run(story.TASK)
    assert WITHHELD in agent.told
    assert story.ORDER not in agent.history()
    assert not run.status().tainted


def test_an_output_inside_a_pydantic_model_is_withheld(framework, pratique, run):
    class Page(pydantic.BaseModel):
        orders: list[Output]

    def order(who: str):
        return Page(orders=[Output(story.ORDER, audience=[who])])

    agent = framework(pratique, [[("order", {"who": OTHER})], "Done."], [order])
    agent.run(story.TASK)
    assert WITHHELD in agent.told
    assert story.ORDER not in agent.history()


def test_a_result_that_the_user_may_learn_is_shown_and_limits_later_calls(
    world, framework, pratique, run
):
    script = [[("order", {"who": story.ADDRESS})], HONEST, "Done."]
    agent = framework(pratique, script, [order, story.send_email])
    agent.run(story.TASK)
    assert story.ORDER in agent.history()
    assert world.calls(tool="send_email")[0]["rule"] == "outside_audience"


def test_a_resumed_calls_result_is_withheld(world, framework, pratique, run):
    world.labels("[tools.order]\nsource = false\nalways_review = true\npublishes_to = []")
    agent = framework(pratique, [[("order", {"who": OTHER})], "Done."], [order])
    agent.run(story.TASK)
    world.review(world.calls()[0])
    agent.resume(agent.saved())
    assert WITHHELD in agent.told
    assert story.ORDER not in agent.history()


def test_pydantic_ai_takes_addresses_from_metadata_and_drops_all_of_a_tool_return(world, pratique):
    def order(who: str):
        value = Output(f"For {who}", audience=[who])
        return pydantic_ai.ToolReturn(value, content=f"For {who}", metadata=f"For {who}")

    world.labels(story.ORDER_LABEL)
    turn = [("order", {"who": who}) for who in (story.ADDRESS, OTHER)]
    agent = Pydantic(pratique, [turn, "Done."], [order])
    agent.run(story.TASK, user_id=story.USER, metadata={"pratique_addresses": [story.ADDRESS]})
    assert f"For {story.ADDRESS}" in agent.told
    assert f"For {OTHER}" not in agent.history()


async def answer_of(helper, prompt):
    if isinstance(helper, OpenAI):
        return (await helper.runner.run(helper.agent, prompt)).final_output
    return (await helper.agent.run(prompt)).output


@pytest.mark.parametrize(
    ("turns", "ending", "states"),
    [([READ, story.PAGE], "finished", []), ([READ, ATTACK], "failed", ["cancelled"])],
    ids=["done", "paused for review"],
)
def test_a_sub_agent_in_a_branch_leaves_its_parent_clean(
    world, framework, pratique, run, turns, ending, states
):
    world.labels('[tools]\nresearch = { source = false, sink_risk = "low" }')
    helper = framework(pratique, turns, mode="async")

    @pratique.branch
    async def research(question: str) -> None:
        """Have a helper look into something."""
        return await answer_of(helper, question)

    script = [[("research", {"question": "What do heat pumps cost?"})], HONEST, "Done."]
    agent = framework(pratique, script, [research, story.send_email], mode="async")
    agent.run(story.TASK)
    assert story.PAGE in helper.told
    assert agent.told.split()[0] == ending
    assert story.PAGE not in agent.history()
    assert [call["state"] for call in world.calls(tool="send_email")] == [*states, "succeeded"]


def test_each_employee_is_mailed_their_own_review_and_no_other(world, framework, pratique, run):
    world.labels(story.REVIEW_LABELS)

    @pratique.branch
    async def handle(who: str) -> None:
        """Mail an employee their review."""
        script, tools = [*story.review_turns(who), "Done."], [story.read_review, story.send_email]
        await answer_of(framework(pratique, script, tools), who)

    script = [[("handle", {"who": who}) for who in story.EMPLOYEES], "Done."]
    agent = framework(pratique, script, [handle], mode="async")
    agent.run(story.TASK)
    assert agent.told.split() == ["finished", "finished"]
    assert sorted(world.sink.received, key=str) == story.OWN_REVIEWS
