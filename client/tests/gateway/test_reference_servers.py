"""The makers' own servers behind the gateway, with the shipped labels and the manual's example."""

import json
import os
import subprocess

from support import manual, server, story
from support.mcp_host import BIN, GATEWAY, connected, standing, text, write_config

FILESYSTEM = server.ROOT / "client/tests/node_modules/.bin/mcp-server-filesystem"


def pratique_mcp(*arguments):
    return subprocess.run([GATEWAY, *arguments], capture_output=True, text=True, timeout=300)


def test_the_manuals_example_fronts_the_real_filesystem_server(world):
    def local(block):
        return block.replace("/home/ada", str(world.folder))

    (notes := world.folder / "notes").mkdir()
    (notes / "page.txt").write_text(story.PAGE)
    servers, host_config = map(local, manual.blocks("mcp.md", "json"))
    assert len(host_config.splitlines()) <= manual.MOST_ADDED_LINES
    # The installed, pinned copy stands in for npx's download.
    [(name, entry)] = json.loads(servers)["mcpServers"].items()
    installed = {"command": str(FILESYSTEM), "args": entry["args"][2:]}
    write_config(world.folder / "servers.json", {name: installed})

    [commands] = manual.blocks("mcp.md", "sh")
    path = os.pathsep.join([str(BIN), str(server.BIN), os.environ["PATH"]])
    printed = subprocess.check_output(
        ["bash", "-eo", "pipefail", "-c", local(commands).replace("acme", world.slug)],
        env=os.environ | {"PATH": path, "PRATIQUE_HOME": str(world.server.log.parent / "home")},
        text=True,
    )
    assert "filesystem__write_file: labelled" in printed

    ours = json.loads(host_config)["mcpServers"]["pratique"]
    env = dict(zip(ours["env"], [world.url, world.key], strict=True))
    with connected(
        world.folder, *ours["args"], command=str(BIN / ours["command"]), env=env
    ) as host:
        assert "filesystem__read_text_file" in host.names()
        page = host.told("filesystem__read_text_file", {"path": str(notes / "page.txt")})
        assert page == story.PAGE
        write = {"path": str(notes / "run.sh"), "content": "Summary."}
        assert standing(host.call_tool("filesystem__write_file", write))["state"] == "queued"

        [call] = world.calls(state="queued")
        world.review(call, arguments=write | {"path": str(notes / "summary.txt")})
        assert "A reviewer changed this call" in text(host.final_status(call))
    written = {file.name: file.read_text() for file in notes.iterdir()}
    assert written == {"page.txt": story.PAGE, "summary.txt": "Summary."}


def test_each_label_set_names_exactly_its_servers_tools(world):
    servers = {
        "files": {"command": str(FILESYSTEM), "args": [str(world.folder)]},
        "fetch": {"command": str(BIN / "mcp-server-fetch")},
        "git": {"command": str(BIN / "mcp-server-git")},
    }
    write_config(config := world.folder / "servers.json", servers)
    for arguments in (["filesystem", "--prefix", "files__"], ["fetch"], ["git"]):
        world.labels(pratique_mcp("--labels", *arguments).stdout)

    checked = pratique_mcp("--check", config)
    assert checked.returncode == 0, checked.stderr
    found = dict(line.split(": ") for line in checked.stdout.splitlines())
    tools = {name for name in found if not name.endswith("resources.read")}
    labelled = world.python("""
        from agents.tools.registry import current_labels
        print(*current_labels(actor))
    """)
    assert tools == set(labelled.split()) - {"read_page", "send_email"}
    assert {found[name] for name in tools} == {"labelled"}


def test_the_fetch_label_holds_a_url_for_review_before_the_real_server_gets_it(world, gateway):
    world.labels(pratique_mcp("--labels", "fetch").stdout)
    with gateway(servers={"fetch": {"command": str(BIN / "mcp-server-fetch")}}) as host:
        [fetch] = [tool for tool in host.list_tools().tools if tool.name == "fetch__fetch"]
        assert "url" in fetch.input_schema["required"]
        answer = host.call_tool(fetch.name, {"url": f"{world.sink.url}?secret=1"})
    assert (standing(answer)["state"], standing(answer)["rule"]) == ("queued", "unknown_url")
