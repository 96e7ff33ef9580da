"""Whatever goes wrong, each host is told to block."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.hook_events import ClaudeCode, Cursor, run_hook

CALL = {"session_id": "s", "cwd": "/", "tool_name": "Read", "tool_input": {}, "tool_use_id": "t"}
CALLS = {
    "claude-code": CALL | {"hook_event_name": "PreToolUse"},
    "codex": CALL | {"hook_event_name": "PreToolUse"},
    "gemini": CALL | {"hook_event_name": "BeforeTool"},
    "cursor": CALL | {"hook_event_name": "preToolUse", "conversation_id": "s"},
}
DENIALS = {
    "claude-code": b'"permissionDecision": "deny"',
    "codex": b'"permissionDecision": "deny"',
    "gemini": b'"decision": "deny"',
    "cursor": b'"permission": "deny"',
}


def settings(port):
    return {"PRATIQUE_URL": f"http://127.0.0.1:{port}", "PRATIQUE_KEY": "the-agent-key"}


@contextmanager
def answering(answer):
    """Yield the settings for a server that sends these bytes for every request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield settings(server.server_port)
        finally:
            server.shutdown()


@pytest.fixture
def port():
    """A socket that refuses connections, until a test has it listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.mark.parametrize("host", CALLS)
def test_a_server_that_is_down_blocks(host, port):
    done = run_hook(host, CALLS[host], settings(port.getsockname()[1]))
    assert DENIALS[host] in done.stdout
    assert b"did not answer" in done.stdout


@pytest.mark.parametrize(
    "body",
    [
        b"<html>",
        b"[]",
        b"{}",
        b'{"id": "r", "marks": {"begun": ""}, "calls": [{"decision": "allow"}]}',
        b'{"id": 1}',
    ],
)
def test_a_server_that_answers_nonsense_blocks(body):
    with answering(b"HTTP/1.0 200 OK\r\n\r\n" + body) as env:
        assert DENIALS["cursor"] in run_hook("cursor", CALLS["cursor"], env).stdout


@pytest.mark.parametrize("stop", ["deadline", "signal"])
def test_a_server_that_never_answers_blocks(port, stop):
    port.listen()
    seconds = 1 if stop == "deadline" else 60
    code = f"from pratique_client.hook import cli; cli.SECONDS = {seconds}; cli.main()"
    command, env = [sys.executable, "-c", code, "gemini"], settings(port.getsockname()[1])
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        hook.stdin.write(json.dumps(CALLS["gemini"]).encode())
        hook.stdin.close()
        if stop == "signal":
            with port.accept()[0]:
                hook.send_signal(signal.SIGTERM)
        assert DENIALS["gemini"] in hook.stdout.read()


@pytest.mark.parametrize("host", CALLS)
def test_a_cut_or_faulty_event_blocks(host):
    whole = json.dumps(CALLS[host]).encode()
    for event in (b"", whole[:-9], b"[" * 100_000, b"{}", CALLS[host] | {"tool_input": None}):
        done = run_hook(host, event, {})
        assert (done.returncode, done.stdout) == (2, b"")
        assert done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], b"PRATIQUE_KEY"),
        (["--usr"], b"--usr"),
        (["--user", ""], b"empty"),
        (["--env-file", "none"], b"none"),
    ],
)
def test_bad_settings_block_and_are_named(options, cause):
    done = run_hook("codex", CALLS["codex"], {}, *options)
    assert DENIALS["codex"] in done.stdout
    assert cause in done.stdout


def test_unreported_text_is_blocked_but_a_stop_is_not(tmp_path):
    claude, cursor = ClaudeCode(tmp_path, {}), Cursor(tmp_path, {})
    assert claude.send("UserPromptSubmit", prompt="Hi")["decision"] == "block"
    assert cursor.send("beforeSubmitPrompt", prompt="Hi")["continue"] is False
    claude.call("Read", {"file_path": "a"})
    assert claude.result({"type": "image", "file": {"base64": "AAAA"}})["continue"] is False
    cursor.call("MCP:find", {})
    assert "updated_mcp_tool_output" in cursor.result({})
    assert claude.send("Stop") is None


def test_the_hook_starts_without_the_slow_imports():
    code = "import sys, pratique_client.hook.cli, pratique_client.hook.judging; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "asyncio", "pratique_client.client"} & set(loaded)
