"""An MCP host: the official client, with the gateway as its one server."""

import json
import os
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support.waiting import eventually

BIN = Path(sys.executable).parent
GATEWAY = str(BIN / "pratique-mcp")
PASSED_ON = ("PRATIQUE_URL", "PRATIQUE_KEY", "SINK_URL", "PYTHONPATH", "NO_PROXY")
OFFICE = {
    "command": sys.executable,
    "args": ["-m", "support.mcp_office"],
    "env": {"SINK_URL": "${SINK_URL}", "PYTHONPATH": "${PYTHONPATH}"},
    "prefix": "",
}
CLEAN = ("--start-clean", "--conversation", "chat-1")


class Host:
    """The client's methods, without `await`."""

    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __getattr__(self, name):
        method = getattr(self.client, name)
        return lambda *args, **options: self.portal.call(partial(method, *args, **options))

    def names(self):
        return [tool.name for tool in self.list_tools().tools]

    def told(self, tool, arguments=None):
        return text(self.call_tool(tool, arguments))

    def status(self, call):
        return self.call_tool("pratique_status", {"call": call["id"]})

    def final_status(self, call):
        eventually(lambda: standing(self.status(call))["state"] not in ("approved", "dispatched"))
        return self.status(call)


def text(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


def standing(result):
    assert "pratique/call" in (result.meta or {}), text(result)
    return result.meta["pratique/call"]


def write_config(path, servers):
    Path(path).write_text(json.dumps({"mcpServers": servers}))


@contextmanager
def connected(folder, *arguments, command=GATEWAY, env=None, **options):
    env = {name: os.environ[name] for name in PASSED_ON} | (env or {})
    gateway = StdioServerParameters(command=command, args=list(arguments), env=env, cwd=folder)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(gateway, cache=None, **options)) as client,
    ):
        yield Host(portal, client)
