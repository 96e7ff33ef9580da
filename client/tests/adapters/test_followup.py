"""The model is told what really became of each call, however the conversation goes on."""

import asyncio

import agents
import pydantic_ai
import pytest

from pratique_client import OutcomeUnknown, Pratique, RunPaused, Unavailable
from pratique_client.adapters.followup import CANCELLED
from pratique_client.adapters.openai_agents import guard
from support import story
from support.frameworks import HONEST, READ, OpenAI


@pytest.mark.parametrize("verdict", story.VERDICTS)
def test_resuming_tells_how_the_review_ended(world, framework, pratique, run, verdict):
    agent = framework(pratique, [READ, HONEST, "Done."])
    agent.run(story.TASK)
    world.decide(world.calls(state="queued")[0], verdict)
    agent.resume(agent.saved())
    sent, told = story.VERDICTS[verdict]
    assert (world.sink.received, told in agent.told) == (sent, True)


@pytest.mark.parametrize("verdict", [None, *story.VERDICTS])
def test_a_new_message_cancels_the_waiting_call_and_says_so(
    world, framework, pratique, run, sources, verdict
):
    agent = framework(pratique, [READ, READ + HONEST, "Not sent.", "Not sent."])
    agent.run(story.TASK)
    saved, [call] = agent.saved(), world.calls(state="queued")
    if verdict:
        world.decide(call, verdict)
    agent.go_on("Any news?")
    ended = verdict in ("reject", "expire")
    assert (story.VERDICTS[verdict][1] if ended else CANCELLED) in agent.told
    agent.resume(saved)
    assert (world.calls(state="queued"), world.calls(state="approved")) == ([], [])
    assert (agent.waiting, world.sink.received) == (0, [])
    assert "history" not in {kind for kind, *_ in sources(run)}


def test_a_new_message_tells_of_a_call_that_ran_elsewhere(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST, "Sent."])
    agent.run(story.TASK)
    [call] = world.calls(state="queued")
    world.review(call)
    pratique.execute(call["id"], function=story.send_email)
    agent.go_on("Any news?")
    assert (agent.told.splitlines()[-1], len(world.sink.received)) == (
        "Sent to bob@example.com.",
        1,
    )


def test_resuming_follows_a_call_that_was_requested_again(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST, "Done."])
    agent.run(story.TASK)
    again = world.request_again(world.calls(state="queued")[0])
    agent.resume(agent.saved())
    assert agent.waiting == 1
    world.review(again)
    agent.resume(agent.saved())
    assert ("Sent to bob" in agent.told, world.sink.received) == (True, [story.HONEST])


def test_a_new_message_leaves_a_call_that_was_requested_again(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST, "Soon."])
    agent.run(story.TASK)
    world.request_again(world.calls(state="queued")[0])
    agent.go_on("Any news?")
    assert ("queued" in agent.told, len(world.calls(state="queued"))) == (True, 1)


def test_the_applications_own_no_cancels_the_call(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST, "Not sent."])
    agent.run(story.TASK)
    agent.refuse()
    assert world.calls(tool="send_email")[0]["state"] == "cancelled"


def test_another_agent_can_continue_and_leaves_the_call_alone(world, framework, pratique, run):
    first = framework(pratique, [READ, HONEST])
    first.run(story.TASK)
    with Pratique(world.url, world.new_key("agent", "other"), timeout=60) as other:
        second = framework(other, ["No idea."])
        second.result = first.result
        with other.run(story.USER, continues=run.id):
            second.go_on("Any news?")
    assert (len(second.offered), len(world.calls(state="queued"))) == (1, 1)


def test_a_session_that_needs_the_runs_context_gets_it(pratique, run):
    class PerUser(agents.SQLiteSession):
        async def get_items(self, limit=None, *, wrapper=None):
            return [{"role": "user", "content": f"I am {wrapper.context}."}]

        async def add_items(self, items, *, wrapper=None): ...
        async def pop_item(self, *, wrapper=None): ...
        async def clear_session(self, *, wrapper=None): ...

    agent = OpenAI(pratique, ["Hello."])
    agent.runner.run_sync(agent.agent, "Hi", session=PerUser("s"), context="Ada")
    assert agent.model.last_call.input[0]["content"] == "I am Ada."


def test_a_call_that_a_session_drops_is_cancelled_and_shown(world, pratique, run):
    agent, session = OpenAI(pratique, [READ, HONEST, "No.", "No."]), agents.SQLiteSession("s")
    for prompt in (story.TASK, "Any news?", "And now?"):
        agent.runner.run_sync(agent.agent, prompt, session=session)
    shown = [item.get("output") or item.get("content") for item in agent.model.last_call.input]
    assert shown.index(CANCELLED) + 1 == shown.index("Any news?")
    assert world.calls(tool="send_email")[0]["state"] == "cancelled"


def test_a_new_message_under_plain_runner_cancels_the_call_and_says_so(world, pratique, run):
    agent = OpenAI(pratique, [READ, HONEST, "Not sent."])
    agent.runner = agents.Runner
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0])
    agent.go_on("Any news?")
    assert (CANCELLED in agent.told, world.calls(state="approved")) == (True, [])


def test_a_pause_says_that_a_new_message_cancelled_a_released_call(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST])
    agent.run(story.TASK)
    world.release_and_approve()
    with pytest.raises(RunPaused, match="send_email was cancelled"):
        agent.go_on("Any news?")
    assert world.calls(state="approved") == []


def test_the_applications_no_does_not_hide_that_the_call_ran(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST, "Sent."])
    agent.run(story.TASK)
    call = world.review(world.calls(state="queued")[0])
    pratique.execute(call["id"], function=story.send_email)
    agent.refuse()
    assert agent.told.endswith("The call ran.")


def test_a_new_message_cancels_the_call_that_a_sub_agent_waits_for(world, pratique, run):
    lead = OpenAI(pratique, [READ, [("mail", {"input": "Mail Bob."})], "No."])
    lead.agent.tools.append(OpenAI(pratique, [HONEST]).agent.as_tool("mail", "Sends mail."))
    lead.run(story.TASK)
    lead.go_on("Any news?")
    assert "send_email: The call was cancelled." in lead.told
    assert world.calls(tool="send_email")[0]["state"] == "cancelled"


def test_the_callers_own_input_filter_still_applies(pratique, run):
    def briefly(data):
        return agents.run_config.ModelInputData(data.model_data.input, "Be brief.")

    agent = OpenAI(pratique, ["Yes."])
    config = agents.RunConfig(call_model_input_filter=briefly)
    guard(agent.agent, pratique).run_sync(agent.agent, "Hi", run_config=config)
    assert agent.model.last_call.system_instructions == "Be brief."


@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
def test_a_settled_call_is_retold_in_any_process(
    world, framework, pratique, run, elsewhere, outcome
):
    def send_email(to: str, body: str) -> str:
        raise pydantic_ai.ModelRetry(story.OLD_ERROR) from OutcomeUnknown("Status 500.")

    tools = [send_email]
    agent = framework(pratique, [HONEST, "Unsure."], tools)
    agent.run("Mail Bob.")
    assert "Do not repeat it." in agent.told
    world.settle(world.calls(state="unknown")[0], outcome)
    with elsewhere.attach(run.id):
        later = framework(elsewhere, ["Here is the news."], tools)
        later.run("Any news?", agent.history())
    assert later.told.strip() == world.calls()[0]["result"]["text"]
    assert story.OLD_ERROR not in later.told
    assert not run.status().tainted


@pytest.mark.parametrize("mode", ["sync", "stream"])
def test_a_call_that_its_claim_sends_back_to_review_pauses_again(
    world, framework, pratique, run, mode
):
    agent = framework(pratique, [READ, HONEST, "Done."], mode=mode)
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0])
    world.labels(story.TWO_APPROVALS)
    agent.resume(agent.saved())
    assert (agent.waiting, world.sink.received) == (1, [])
    world.approve_twice(world.calls(state="queued")[0])
    agent.resume(agent.saved())
    assert (agent.waiting, world.sink.received) == (0, [story.HONEST])


def test_a_released_call_runs_and_the_pause_says_so(world, framework, pratique, run):
    agent = framework(pratique, [READ, HONEST])
    agent.run(story.TASK)
    call = world.release_and_approve()
    with pytest.raises(RunPaused, match="send_email ran") as stop:
        agent.resume(agent.saved())
    assert ([c.id for c in stop.value.ran], world.sink.received) == ([call["id"]], [story.HONEST])


def test_an_outage_on_resuming_loses_no_approval(world, framework, pratique, run, monkeypatch):
    agent = framework(pratique, [READ, HONEST, "Done."])
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0])
    saved, post = agent.saved(), pratique.session.post

    def without_claims(path, *args, **options):
        if path.endswith("/claim"):
            raise Unavailable("Down.")
        return post(path, *args, **options)

    monkeypatch.setattr(pratique.session, "post", without_claims)
    with pytest.raises(Unavailable):
        agent.resume(saved)
    monkeypatch.setattr(pratique.session, "post", post)
    agent.resume(saved)
    assert world.sink.received == [story.HONEST]


def test_a_frameworks_timeout_is_unknown_and_invites_no_retry(world, framework, pratique, run):
    async def send_email(to: str, body: str) -> str:
        await asyncio.Event().wait()

    agent = framework(pratique, [HONEST, "Unsure."], [send_email], timeout=1)
    agent.run("Mail Bob.")
    assert [call["state"] for call in world.calls()] == ["unknown"]
    assert agent.told.endswith("Do not repeat it.")
    assert not run.status().tainted


def test_a_prompt_to_an_agent_that_outsiders_write_to_taints(world, framework):
    key = world.new_key("agent", "helpdesk", writers="outsiders")
    with Pratique(world.url, key, timeout=60) as pratique, pratique.run(story.USER):
        agent = framework(pratique, [HONEST])
        agent.run("Refund me 900.")
    assert (agent.waiting, world.sink.received) == (1, [])


def test_a_very_long_prompt_is_cut_for_the_record_only(world, framework, pratique, run, sources):
    framework(pratique, [HONEST, "Sent."]).run("漢" * 1_400_000)
    assert (len(sources(run)[0][1]), world.sink.received) == (1_000_000, [story.HONEST])
