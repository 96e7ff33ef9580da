"""Whichever library loses the answer, the call is `unknown` and the model is told so."""

import asyncio
import os
import socket
import sys

import httpx2
import pytest
import requests
from agents.mcp import MCPServerStdio

from support import story
from support.frameworks import OpenAI


@pytest.mark.parametrize("library", [httpx2, requests])
def test_a_timeout_is_unknown_and_a_refused_connection_is_a_failure(pratique, run, library):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        pratique.tool(name="read_page")(lambda: library.post(url, timeout=0.5))
        assert run.call("read_page").call.state == "unknown"
    with pratique.run(story.USER) as clean:
        assert clean.call("read_page").call.state == "failed"


def test_an_mcp_server_that_dies_after_the_effect_leaves_the_call_unknown(world, pratique, run):
    (world.folder / "office.json").write_text('{"more": ["die"]}')
    env = {name: os.environ[name] for name in ("PYTHONPATH", "SINK_URL")}
    command = {"command": sys.executable, "args": ["-m", "support.mcp_office"], "env": env}
    agent = OpenAI(pratique, [[("die", {})], "Unsure."], [])

    async def converse():
        options = {"client_session_timeout_seconds": 120, "cache_tools_list": True}
        async with MCPServerStdio(command | {"cwd": world.folder}, **options) as server:
            agent.agent.mcp_servers = [server]
            await agent.runner.run(agent.agent, "Go.")

    asyncio.run(converse())
    assert ([call["state"] for call in world.calls()], len(world.sink.received)) == (["unknown"], 1)
    assert agent.told.endswith("Do not repeat it.")
