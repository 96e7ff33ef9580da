"""A chat as a host's hooks see it: the events in that host's documentation, sent to the hook."""

import io
import json
import os
import subprocess
import sys
import uuid
from unittest import mock

from pratique_client._transport.session import logger
from pratique_client.hook.cli import Hook

LABELS = """
[tools.HOST__Read]
source = true
sink_risk = "low"

[tools.HOST__Write]
source = false
approver = "either"
low_risk_when = { file_path = { inside = "{{workspace}}" } }

[tools.HOST__SHELL]
source = true
approver = "either"
open_arguments = ["description"]
low_risk_when = { command = { runs = [["ls"]] } }

[tools.HOST__WebFetch]
source = true
sink_risk = "low"
url_arguments = ["url"]

[tools.HOST__WebSearch]
source = true
sink_risk = "low"
search = true
"""


def run_hook(host, event, env, *options):
    command = [sys.executable, "-m", "pratique_client.hook", host, *options]
    given = event if isinstance(event, bytes) else json.dumps(event).encode()
    return subprocess.run(command, input=given, env=env, capture_output=True, timeout=60)


def reply_to(host, event, env, *options):
    """Return the hook's JSON output, if it has any. It runs in this process, which is quicker."""
    with (
        mock.patch.dict(os.environ, env, clear=True),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode()))),
        mock.patch.object(logger, "disabled"),
    ):
        reply = Hook(host, list(options)).reply()
    assert (reply.status, reply.error) == (0, "")
    return reply.output


class Chat:
    in_processes = False  # as events that race must be

    def __init__(self, folder, env):
        self.folder, self.env, self.id = folder, env, str(uuid.uuid4())
        self.options = ["--user", "ann"]

    def send(self, name, **fields):
        """Run the hook on an event, and return its JSON output, if it has any."""
        if not self.in_processes:
            return reply_to(self.host, self.event(name, **fields), self.env, *self.options)
        done = run_hook(self.host, self.event(name, **fields), self.env, *self.options)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout or "null")


class ClaudeCode(Chat):
    host, shell = "claude-code", "Bash"

    def event(self, name, **fields):
        return {
            "session_id": self.id,
            "transcript_path": str(self.folder / "transcript.jsonl"),
            "cwd": str(self.folder),
            "permission_mode": "default",
            "hook_event_name": name,
            **fields,
        }

    def call(self, tool, arguments, **fields):
        """Return the hook's decision, or "pass" if it gives none. `last` is then the call."""
        self.last = {"tool_name": tool, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
        self.last |= fields
        if (output := self.send("PreToolUse", **self.last)) is None:
            return "pass"
        self.reason = output["hookSpecificOutput"]["permissionDecisionReason"]
        return output["hookSpecificOutput"]["permissionDecision"]

    def result(self, output):
        return self.send("PostToolUse", **self.last, tool_response=output)


class Codex(ClaudeCode):
    host = "codex"


class Cursor(Chat):
    host, shell = "cursor", "Shell"

    def event(self, name, **fields):
        return {
            "conversation_id": self.id,
            "generation_id": "g1",
            "hook_event_name": name,
            "cursor_version": "3.18.25",
            "workspace_roots": [str(self.folder)],
            "transcript_path": None,
            **fields,
        }

    def call(self, tool, arguments):
        self.last = {"tool_name": tool, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
        output = self.send("preToolUse", **self.last, cwd=str(self.folder))
        self.reason = output.get("agent_message")
        return output["permission"]

    def result(self, output):
        return self.send("postToolUse", **self.last, tool_output=json.dumps(output))
