"""Servers of each transport, and what happens when one of them, or Pratique, is not there."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from mcp import MCPError

from support import story
from support.mcp_host import CLEAN, GATEWAY, OFFICE, standing, text, write_config
from support.waiting import eventually

PAGE = {"url": story.PAGE_URL}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def office_on_http(world, transport, port):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [sys.executable, "-m", "support.mcp_office", transport, str(port)]
    with subprocess.Popen(command, cwd=world.folder) as process:
        try:
            eventually(listening)
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("transport", "path"), [("http", "mcp"), ("sse", "sse"), ("sse", "events")]
)
def test_an_http_server_gets_its_headers_and_an_approval_outlasts_its_outage(
    world, gateway, office, transport, path
):
    office(more=["header"])
    world.labels('[tools.header]\nsink_risk = "low"')
    port = free_port()
    remote = {"url": f"http://127.0.0.1:{port}/{path}", "headers": {"X-Team": "a"}, "prefix": ""}
    with gateway(servers={"office": remote}) as host:
        with office_on_http(world, transport, port):
            eventually(lambda: "header" in host.names())
            assert host.told("header") == "a"
            host.call_tool("send_email", story.HONEST)
        [call] = world.calls(state="queued")
        world.review(call)
        assert "office is not available" in host.told("read_page", PAGE)
        assert standing(host.status(call))["state"] == "approved"
        with office_on_http(world, transport, port):
            assert eventually(lambda: world.sink.received) == [story.HONEST]


def test_servers_that_cannot_start_do_not_stop_the_others(world, gateway):
    servers = {
        "missing": {"command": str(world.folder / "missing")},
        "crashing": {"command": sys.executable, "args": ["-c", "print('Not JSON')"]},
        "office": OFFICE,
    }
    with gateway(servers=servers) as host:
        assert host.names()[:2] == ["read_page", "send_email"]
        assert host.told("read_page", PAGE) == story.PAGE
        assert "crashing is not available" in host.told("crashing__anything")
        assert len(host.list_resources().resources) == 1


def test_a_call_that_kills_its_server_is_unknown_and_is_not_repeated(world, gateway, office):
    office(more=["die"])
    world.labels('[tools.die]\nsink_risk = "low"')
    with gateway() as host:
        assert "may or may not have taken effect" in host.told("die")
        assert host.told("read_page", PAGE) == story.PAGE
    assert [call["state"] for call in world.calls()] == ["unknown", "succeeded"]
    assert len(world.sink.received) == 1


@pytest.mark.parametrize("status", ["504", "303", "202", "200"])
def test_a_call_that_ran_behind_a_proxys_own_answer_is_unknown(world, gateway, office, status):
    office(lost="send_email", status=status)
    world.labels('[tools.send_email]\nsink_risk = "low"')
    port = free_port()
    remote = {"url": f"http://127.0.0.1:{port}/mcp", "prefix": ""}
    with office_on_http(world, "http", port), gateway(servers={"office": remote}) as host:
        answer = host.call_tool("send_email", story.HONEST)
    assert world.sink.received == [story.HONEST]
    assert [call["state"] for call in world.calls()] == ["unknown"]
    assert "Do not repeat it" in text(answer)


def test_a_call_that_a_relaying_server_gave_up_on_is_unknown(world, gateway, office):
    office(more=["relay"])
    world.labels('[tools.relay]\nsink_risk = "low"')
    with gateway() as host:
        assert standing(host.call_tool("relay"))["state"] == "unknown"


def test_a_call_that_the_host_cancels_is_cancelled_at_its_server_and_is_unknown(
    world, gateway, office
):
    office(more=["endless"])
    world.labels('[tools.endless]\nsink_risk = "low"')
    with gateway() as host:
        waiting = host.portal.start_task_soon(host.client.call_tool, "endless")
        eventually(lambda: world.sink.received)
        waiting.cancel()
        eventually(lambda: world.calls(state="unknown") and len(world.sink.received) == 2)
        assert host.told("read_page", PAGE) == story.PAGE
    assert [mail["body"] for mail in world.sink.received] == ["Begun.", "Cancelled."]


def test_with_pratique_down_tools_are_listed_but_nothing_runs_or_is_read(world, gateway):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"PRATIQUE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with gateway(env=down) as host:
            assert "send_email" in host.names()
            answer = host.call_tool("send_email", story.HONEST)
            with pytest.raises(MCPError, match="Pratique did not answer"):
                host.read_resource("office://memo")
            with pytest.raises(MCPError, match="Pratique did not answer"):
                host.get_prompt("brief", PAGE)
    assert answer.is_error
    assert "Pratique did not answer" in text(answer)
    assert world.sink.received == []


def test_a_run_that_is_to_start_clean_gets_no_list_that_pratique_has_not_seen(world, gateway):
    with gateway(*CLEAN, env={"PRATIQUE_KEY": "revoked"}) as host, pytest.raises(MCPError):
        host.list_tools()


def test_no_server_inherits_pratiques_key(world, gateway, office):
    office(more=["environment"])
    world.labels('[tools.environment]\nsink_risk = "low"')
    with gateway(env={"PRATIQUE_APP_KEY": "the-users-key"}) as host:
        environment = host.told("environment")
    assert json.loads(environment)["SINK_URL"] == world.sink.url
    assert world.key not in environment
    assert "the-users-key" not in environment


def test_the_check_names_a_server_that_is_down_and_the_gateway_ends_with_its_host(world):
    write_config(world.folder / "servers.json", {"gone": {"command": "./gone"}, "office": OFFICE})
    run = partial(subprocess.run, cwd=world.folder, capture_output=True, text=True, timeout=300)
    checked = run([GATEWAY, "--check", "servers.json"])
    assert checked.returncode == 1
    assert "'gone' is not available: FileNotFoundError" in checked.stderr
    assert "send_email: labelled" in checked.stdout

    served = run([GATEWAY, "servers.json"], input="")
    assert (served.returncode, served.stdout) == (0, "")
