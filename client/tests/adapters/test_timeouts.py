"""Whichever library loses the answer, the call is `unknown` and the model is told so."""

import asyncio
import json
import os
import socket
import sys

import httpx2
import pytest
import requests
from agents.mcp import MCPServerStdio
from pydantic_ai import Agent

from pratique_client.adapters.pydantic_ai import Guard
from support import story
from support.frameworks import HONEST, OpenAI, Pydantic


@pytest.mark.parametrize("library", [httpx2, requests])
def test_a_timeout_is_unknown_and_a_refused_connection_is_a_failure(pratique, run, library):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        pratique.tool(name="read_page")(lambda: library.post(url, timeout=0.5))
        assert run.call("read_page").call.state == "unknown"
    with pratique.run(story.USER) as clean:
        assert clean.call("read_page").call.state == "failed"


@pytest.mark.parametrize(("status", "state"), [(504, "unknown"), (404, "failed")])
def test_a_timeout_that_a_go_between_reports_is_unknown(pratique, run, status, state):
    response = httpx2.Response(status, request=httpx2.Request("POST", "https://shop.test/"))
    pratique.tool(name="read_page")(lambda: response.raise_for_status())
    assert run.call("read_page").call.state == state


def test_pydantic_ais_tool_timeout_is_unknown_and_asks_for_no_retry(world, pratique, run):
    async def send_email(to: str, body: str) -> str:
        story.send_email(to, body)
        return await asyncio.sleep(60)

    agent = Pydantic(pratique, [HONEST, "Unsure."])
    model, guard = agent.agent.model, Guard(pratique)
    agent.agent = Agent(model, tools=[send_email], tool_timeout=0.1, capabilities=[guard])
    agent.run("Go.")
    assert (states(world), world.sink.received) == (["unknown"], [story.HONEST])
    assert agent.told.endswith("Do not repeat it.")


def states(world):
    return [call["state"] for call in world.calls()]


def through_mcp(world, pratique, *tools, seconds=120, **options):
    """Have the Agents SDK call each tool of a real MCP server in turn, and return the agent."""
    (world.folder / "office.json").write_text(json.dumps({"more": tools}))
    world.labels("[tools]\n" + "".join(f'{name}.sink_risk = "low"\n' for name in tools))
    env = {name: os.environ[name] for name in ("PYTHONPATH", "SINK_URL")}
    command = {"command": sys.executable, "args": ["-m", "support.mcp_office"], "env": env}
    agent = OpenAI(pratique, [*([(name, {})] for name in tools), "Unsure."], [])
    options |= {"client_session_timeout_seconds": 120, "cache_tools_list": True}

    async def converse():
        async with MCPServerStdio(command | {"cwd": world.folder}, **options) as server:
            await server.list_tools()
            server.session._session_read_timeout_seconds = seconds  # only now: starting is slow
            agent.agent.mcp_servers = [server]
            await agent.runner.run(agent.agent, "Go.")

    asyncio.run(converse())
    return agent


def test_an_mcp_server_that_dies_after_the_effect_leaves_the_call_unknown(world, pratique, run):
    agent = through_mcp(world, pratique, "die")
    assert (states(world), len(world.sink.received)) == (["unknown"], 1)
    assert agent.told.endswith("Do not repeat it.")


def test_an_mcp_error_is_a_failure_and_a_timeout_is_not_retried(world, pratique, run):
    retries = {"max_retry_attempts": 2, "retry_backoff_seconds_base": 0}
    agent = through_mcp(world, pratique, "fail", "relay", "endless", seconds=2, **retries)
    assert states(world) == ["failed", "unknown", "unknown"]
    assert [mail["body"] for mail in world.sink.received].count("Begun.") == 1
    assert "Full." in agent.told.splitlines()
