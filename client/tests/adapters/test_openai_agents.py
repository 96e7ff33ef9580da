"""What only the OpenAI Agents SDK has: hand-offs, agents as tools, sessions, hosted tools."""

import asyncio
import os
import sys

import pytest
from agents import (
    Agent,
    Handoff,
    RunState,
    ShellTool,
    SQLiteSession,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel
from openai.types.responses import ResponseFunctionWebSearch
from openai.types.responses.response_output_text import AnnotationURLCitation

from pratique_client import MemoryTools
from pratique_client.adapters.openai_agents import guard
from support import story
from support.frameworks import ATTACK, HONEST, READ, TOOLS, OpenAI
from support.manual import run_example

MAILER = """
from mcp.server.mcpserver import MCPServer
from support import story
server = MCPServer("mailer")
server.tool()(story.send_email)
server.run()
"""


def scripted(name, script, tools=(), **options):
    model = ScriptedModel([OpenAI.turn(turn) for turn in script])
    return Agent(name, model=model, tools=[*map(function_tool, TOOLS), *tools], **options)


@pytest.mark.parametrize("how", ["agent", "handoff", "tool"])
def test_a_sub_agents_send_is_gated_and_resumes(world, pratique, run, sources, how):
    mailer = scripted("mailer", [HONEST, "Sent."])
    if how == "tool":
        script = [READ, [("mail", {"input": "Mail Bob."})], "Done."]
        agent = scripted("lead", script, [mailer.as_tool("mail", "Sends mail.")])
    else:
        target = mailer if how == "agent" else handoff(mailer)
        agent = scripted("lead", [READ, [("transfer_to_mailer", {})]], handoffs=[target])
    runner = guard(agent, pratique)

    async def converse():
        paused = await runner.run(agent, story.TASK)
        assert (len(paused.interruptions), world.sink.received) == (1, [])
        world.review(world.calls(state="queued")[0], arguments=story.EDITED)
        state = await RunState.from_string(agent, paused.to_state().to_string())
        assert await runner.apply_reviews(state)
        assert not (await runner.run(agent, state)).interruptions

    asyncio.run(converse())
    assert world.sink.received == [story.EDITED]
    assert [text for kind, text, _ in sources(run) if kind == "user_message"] == [story.TASK]


def test_a_clone_of_a_guarded_agent_is_guarded(world, pratique, run):
    agent = scripted("lead", [READ, ATTACK])
    runner = guard(agent, pratique)
    assert runner.run_sync(agent.clone(hooks=None), story.TASK).interruptions
    assert world.sink.received == []


def test_an_agent_that_a_handoff_chooses_late_is_guarded_and_gets_no_memory(world, pratique, run):
    mailer = scripted("mailer", [ATTACK, "Sent."])

    async def choose(context, arguments):
        return mailer

    custom = Handoff("transfer", "Hands over.", {}, choose, "mailer")
    agent = scripted("lead", [READ, [("transfer", {})]], handoffs=[custom])
    assert guard(agent, pratique, memory=MemoryTools()).run_sync(agent, story.TASK).interruptions
    assert world.sink.received == []
    assert {tool.name for tool in mailer.model.last_call.tools} == {"read_page", "send_email"}


def test_the_runner_guards_any_agent_that_it_is_given(world, pratique, run):
    runner = guard(scripted("lead", []), pratique)
    assert runner.run_sync(scripted("other", [READ, ATTACK, "Sent."]), story.TASK).interruptions
    assert world.sink.received == []


def test_a_citation_taints_and_names_its_page(pratique, run, sources):
    [answer] = OpenAI.turn("Heat pumps cost 9,000.")
    cited = {"url": story.PAGE_URL, "title": "Prices", "start_index": 0, "end_index": 4}
    answer.content[0].annotations = [AnnotationURLCitation(type="url_citation", **cited)]
    agent = scripted("lead", [])
    agent.model.enqueue([answer])
    guard(agent, pratique).run_sync(agent, story.TASK)
    assert ("hosted_search", "Prices", story.PAGE_URL) in sources(run)


def test_a_conversation_that_the_provider_keeps_taints(pratique, run):
    agent = scripted("lead", ["One."])
    guard(agent, pratique).run_sync(agent, "First", conversation_id="conv-1")
    assert run.status().tainted


def test_a_reviewers_approval_is_not_the_one_that_a_tool_asks_of_its_user(world, pratique, run):
    run.message(story.PAGE, author="outsider")
    agent = OpenAI(pratique, [HONEST, "Done."], confirm=True)
    agent.run(story.TASK)
    world.review(world.calls(state="queued")[0])
    agent.resume(agent.saved())
    assert (agent.waiting, world.sink.received) == (1, [])
    agent.resume(agent.saved(), approve_all=True)
    assert world.sink.received == [story.HONEST]


def test_calls_that_share_an_id_leave_no_lease_unaccounted_for(world, pratique, run):
    agent = scripted("lead", [])
    agent.model.enqueue(OpenAI.turn(HONEST) * 2)
    agent.model.enqueue(OpenAI.turn("Done."))
    guard(agent, pratique).run_sync(agent, story.TASK)
    assert world.sink.received == [story.HONEST]
    assert [call["state"] for call in world.calls()] == ["succeeded"]


def test_an_mcp_servers_tool_is_gated(world, pratique, run):
    async def converse():
        env = {name: os.environ[name] for name in ("PYTHONPATH", "SINK_URL")}
        command = {"command": sys.executable, "args": ["-c", MAILER], "env": env}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as server:
            agent = scripted("lead", [READ, HONEST, "Done."], mcp_servers=[server])
            agent.tools = agent.tools[:1]
            runner = guard(agent, pratique)
            state = (await runner.run(agent, story.TASK)).to_state()
            assert not await runner.apply_reviews(state)
            world.review(world.calls(state="queued")[0], arguments=story.EDITED)
            await runner.apply_reviews(state)
            await runner.run(agent, state)

    asyncio.run(converse())
    assert world.sink.received == [story.EDITED]


def test_a_hosted_search_taints_the_calls_of_its_own_response(world, pratique, run, sources):
    action = {"type": "open_page", "url": story.PAGE_URL}
    search = ResponseFunctionWebSearch(
        id="ws", type="web_search_call", status="completed", action=action
    )
    agent = scripted("lead", [], [WebSearchTool()])
    agent.model.enqueue([search, *OpenAI.turn(ATTACK)])
    assert guard(agent, pratique).run_sync(agent, story.TASK).interruptions
    assert ("hosted_search", story.PAGE_URL, story.PAGE_URL) in sources(run)


def test_a_shell_is_refused_unless_it_is_named(pratique, run):
    agent = scripted("lead", ["Done."], [ShellTool(executor=lambda request: "")])
    with pytest.raises(TypeError, match="cannot decide calls to shell"):
        guard(agent, pratique).run_sync(agent, "Hi")
    assert guard(agent, pratique, ungated=["shell"]).run_sync(agent, "Hi").final_output == "Done."


def test_only_history_at_the_provider_that_this_run_made_is_clean(pratique, run):
    agent = scripted("lead", ["One.", "Two.", "Three."])
    runner = guard(agent, pratique)
    own = runner.run_sync(agent, "First").last_response_id
    runner.run_sync(agent, "Second", previous_response_id=own)
    assert not run.status().tainted
    runner.run_sync(agent, "Third", previous_response_id="resp-from-elsewhere")
    assert run.status().tainted


def test_a_session_is_clean_in_its_own_run_alone(pratique, run):
    agent, session = scripted("lead", [HONEST, "One.", "Two.", "Three."]), SQLiteSession("s")
    runner = guard(agent, pratique)
    for prompt in ("First", "Second"):
        runner.run_sync(agent, prompt, session=session)
    with pratique.run(story.USER) as other:
        runner.run_sync(agent, "Third", session=session)
    assert (run.status().tainted, other.status().tainted) == (False, True)


def test_a_tools_exception_is_reported_as_a_failure(world, pratique, run):
    def read_page(url: str) -> str:
        raise ValueError("No such page.")

    agent = OpenAI(pratique, [READ, "Sorry."], [read_page])
    agent.run(story.TASK)
    assert [call["state"] for call in world.calls()] == ["failed"]
    assert "An error occurred" in agent.told


def test_the_manuals_example_runs(world):
    prelude = """
from agents import MultiProvider
from agents.testing import ScriptedModel
from support.frameworks import HONEST, READ, OpenAI
model = ScriptedModel([OpenAI.turn(turn) for turn in (READ, HONEST)])
MultiProvider.get_model = lambda self, name: model
"""
    printed = run_example(world, "openai-agents.md", prelude=prelude)
    assert printed.splitlines() == ["1 waiting for review", "Still in review."]
