"""Prints agents/packs/digests.json: what the gateway registers for each pack's real server."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from support.mcp_host import BIN, GATEWAY, write_config
from support.server import ROOT, running_server
from support.sink import running_sink
from support.world import World

HERE = Path(__file__).resolve().parent
NODE = HERE / "node_modules/.bin"
QUIET = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS": "1",
    "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}


def servers(world):
    def entry(command, *args, **env):
        return {"command": str(command), "args": args, "env": QUIET | env}

    site = {"URL": world.sink.url, "PERSONAL_TOKEN": "unused"}
    sites = {f"{app}_{name}": site[name] for app in ("JIRA", "CONFLUENCE") for name in site}
    return {
        "atlassian": entry(
            ROOT / ".venv-packs/bin/mcp-atlassian", TOOLSETS="all", PYTHONHASHSEED="0", **sites
        ),
        "chrome-devtools": entry(NODE / "chrome-devtools-mcp"),
        "context7": entry(NODE / "context7-mcp"),
        "fetch": entry(BIN / "mcp-server-fetch"),
        "filesystem": entry(HERE.parent / "node_modules/.bin/mcp-server-filesystem", "."),
        "git": entry(BIN / "mcp-server-git"),
        "memory": entry(NODE / "mcp-server-memory"),
        "notion": entry(NODE / "notion-mcp-server"),
        "playwright": entry(NODE / "playwright-mcp"),
    }


def registered(world):
    """Return the digests by server and tool."""
    env = {"HOME": world.folder, "PATH": os.environ["PATH"]}
    env |= {"PRATIQUE_URL": world.url, "PRATIQUE_KEY": world.key}
    for name, entry in servers(world).items():  # in turn, so that none is slow to start
        write_config(world.folder / "servers.json", {name: entry})
        check = [GATEWAY, "--check", "servers.json"]
        subprocess.run(check, env=env, cwd=world.folder, stdout=sys.stderr, check=True)
    rows = world.python("""
        from agents.tools.registry import tools_of
        for tool in tools_of(actor.tenant_id).exclude(name__endswith="resources.read"):
            print(*tool.name.split("__", 1), tool.definition_digest)
    """)
    found = {}
    for server, tool, digest in map(str.split, rows.splitlines()):
        found.setdefault(server, {})[tool] = digest
    return found


with ExitStack() as stack:
    folder = Path(stack.enter_context(TemporaryDirectory()))
    server, sink = stack.enter_context(running_server(folder)), stack.enter_context(running_sink())
    print(json.dumps(registered(World(server, sink, folder, stack)), indent=2, sort_keys=True))
