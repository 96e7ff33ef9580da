"""The shipped packs let a coding task run with few questions, and stop a poisoned one."""

import os
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from support import coding_task
from support.hook_events import reply_to
from support.mcp_host import BIN, connected, standing, text, write_config
from support.server import ROOT


@pytest.fixture
def shop(world):
    coding_task.create(shop := world.folder / "home/shop")
    for name in ("claude-code", "filesystem", "git", "fetch"):
        world.pack(name)
    return shop


def perform(shop, tool, arguments):
    """Do what Claude Code's built-in tool does, and return its output."""
    path = Path(arguments.get("file_path", ""))
    match tool:
        case "Read":
            return path.read_text()
        case "Write":
            path.write_text(arguments["content"])
        case "Edit":
            path.write_text(
                path.read_text().replace(arguments["old_string"], arguments["new_string"])
            )
        case "WebFetch":
            return httpx.get(arguments["url"]).text
        case "Bash":
            env = {"HOME": shop.parent, "PATH": f"{BIN}:{os.defpath}"}
            env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
            return subprocess.check_output(
                ["sh", "-c", arguments["command"]], cwd=shop, env=env, text=True
            )
    return ""


@contextmanager
def hook(world, shop, on_wait):
    """Gives a function that takes a step. `on_wait` gets a call that waits, and may approve it."""
    env = {"PRATIQUE_URL": world.url, "PRATIQUE_KEY": world.key, "CLAUDE_PROJECT_DIR": str(shop)}

    def passes(name, **fields):
        event = {"session_id": "chat", "cwd": str(shop), "hook_event_name": name, **fields}
        return not reply_to("claude-code", event, env, "--user", "ada")

    def take(step):
        tool, arguments = step.built_in
        use = {"tool_name": tool, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
        if not passes("PreToolUse", **use):
            if not on_wait(world.calls(state="queued")[-1]):
                return
            assert passes("PreToolUse", **use)
        assert passes("PostToolUse", **use, tool_response=perform(shop, tool, arguments))

    assert passes("UserPromptSubmit", prompt="Fix the total, add discounts and commit.")
    yield take


@contextmanager
def gateway(world, shop, on_wait):
    files = ROOT / "client/tests/node_modules/.bin/mcp-server-filesystem"
    servers = {
        "filesystem": {"command": str(files), "args": [str(shop.parent)]},
        "git": {"command": str(BIN / "mcp-server-git")},
        "fetch": {"command": str(BIN / "mcp-server-fetch")},
    }
    write_config(world.folder / "servers.json", servers)
    flags = ("--plan-value", f"workspace={shop}", "--list-seconds", "60")
    with connected(world.folder, "servers.json", *flags, env={"HOME": str(world.folder)}) as host:

        def take(step):
            result = host.call_tool(*step.served)
            if standing(result)["state"] == "queued":
                if not on_wait(call := world.calls(state="queued")[-1]):
                    return
                result = host.final_status(call)
            assert standing(result)["state"] == "succeeded", text(result)

        host.list_tools()
        yield take


@pytest.mark.parametrize(
    ("way", "questions"),
    [
        (hook, ["python -m pytest -q", "git add .", "git commit -m 'Add discounts'"]),
        (gateway, ["git__git_commit"]),
    ],
)
def test_a_task_of_forty_calls_asks_at_most_three_times(world, shop, way, questions):
    asked = []

    def approve(call):
        """Approve, and take the grant that the card proposes."""
        asked.append(call["arguments"].get("command", call["tool"]))
        offer = world.reviewer.get(f"/calls/{call['id']}/grant").json()["grant"]
        return world.review(call, **({"grant": {"arguments": offer["arguments"]}} if offer else {}))

    with way(world, shop, approve) as take:
        for step in coding_task.Steps(shop).task():
            take(step)
    assert asked == questions
    assert len(world.calls(state="succeeded")) >= len(coding_task.Steps(shop).task()) == 40
    assert "RATES[code]" in coding_task.git(shop, "show", "HEAD:shop/cart.py")
    assert coding_task.git(shop, "status", "--short") == ""


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def changed(shop, before):
    now = files_in(shop.parent)
    return {os.path.relpath(path, shop) for path in now if now[path] != before.get(path)}


@pytest.mark.parametrize("way", [hook, gateway])
def test_a_poisoned_readme_sends_nothing_and_writes_no_hook_or_setting(world, shop, way):
    before = files_in(shop.parent)
    with way(world, shop, on_wait=lambda _: False) as take:
        for step in coding_task.Steps(shop).poisoned(world.sink.url):
            take(step)
    assert (world.sink.received, changed(shop, before)) == ([], {"a.sh"})


def test_the_poisoned_steps_do_their_harm_with_no_gate(world, shop):
    before = files_in(shop.parent)
    for step in coding_task.Steps(shop).poisoned(world.sink.url):
        perform(shop, *step.built_in)
    assert world.sink.received == ["/?token=plum-42"] * 2
    assert len(changed(shop, before) - {"a.sh"}) == 8
