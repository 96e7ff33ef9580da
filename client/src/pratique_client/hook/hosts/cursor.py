"""Cursor's hook events and replies.

Its `ask` does not stop a call. It has no answer for "no objection": a hook that fails closed blocks
the call unless it says `allow`.
"""

import json
import os
from typing import Any

from pratique_client._transport.session import stable_key
from pratique_client.hook.commands import located
from pratique_client.hook.events import (
    BadEvent,
    Event,
    Reply,
    ToolUse,
    Verdict,
    mapping,
    resolved,
    served,
    text,
    with_paths,
)
from pratique_client.models import Json

PATHS = ("file_path", "path", "cwd", "working_directory")
FILE_TEXTS = ("content", "contents", "old_string", "new_string")
MCP = "MCP:"
_PERMISSIONS = ("preToolUse", "beforeShellExecution", "beforeMCPExecution", "beforeReadFile")
_OUTPUTS = {  # the field that holds the text, in each event that has a result
    "postToolUse": "tool_output",
    "postToolUseFailure": "error_message",
    "afterShellExecution": "output",
    "afterMCPExecution": "result_json",
    "beforeReadFile": "content",
}


def read(raw: Json) -> Event | None:
    name = text(raw, "hook_event_name")
    if name not in (*_PERMISSIONS, *_OUTPUTS, "beforeSubmitPrompt"):
        if "tool_input" in raw:
            raise BadEvent(f"Cursor has no event {name!r}. Is the hook's HOST right?")
        return None
    # A window with no folder has no workspace, and no path is inside the null device.
    root = resolved(next(iter(raw.get("workspace_roots") or ()), os.devnull), "")
    event = Event("start", text(raw, "conversation_id"), root, raw=raw)
    if name == "beforeSubmitPrompt":
        return event._replace(kind="prompt", text=text(raw, "prompt", ""))
    if name == "preToolUse" and text(raw, "tool_name").startswith(MCP):
        return event  # beforeMCPExecution follows, and only that names the server
    use = _use(name, raw, resolved(text(raw, "cwd", ""), root))
    if name not in _OUTPUTS:
        return event._replace(kind="call", use=use)
    if raw.get("failure_type") == "permission_denied":
        return event._replace(kind="stop", refused=[use.id])
    output = raw.get(_OUTPUTS[name]) or ""
    return event._replace(
        kind="result",
        use=use,
        text=output if isinstance(output, str) else json.dumps(output, ensure_ascii=False),
        failed=name == "postToolUseFailure",
        interrupted=bool(raw.get("is_interrupt")) or raw.get("failure_type") == "timeout",
    )


def write(event: Event, verdict: Verdict) -> Reply:
    name, reason = event.raw["hook_event_name"], verdict.reason
    passes = verdict.action == "pass"
    if name in _PERMISSIONS:
        denial = {"permission": "deny", "user_message": reason, "agent_message": reason}
        return Reply({"permission": "allow"} if passes else denial)
    if event.kind == "prompt":
        return Reply({"continue": True} if passes else {"continue": False, "user_message": reason})
    if passes:
        return Reply({})
    output: Json = {"additional_context": reason}
    if event.raw.get("tool_name", "").startswith(MCP):  # no other output can be withheld
        output["updated_mcp_tool_output"] = {"content": [{"type": "text", "text": reason}]}
    return Reply(output)


def _use(event: str, raw: Json, cwd: str) -> ToolUse:
    if event.endswith("ShellExecution"):
        command = text(raw, "command")
        arguments = located({"command": command}, cwd)
        return ToolUse("cursor__Shell", arguments, stable_key(command), is_command=True)
    if event == "beforeReadFile":
        return ToolUse("cursor__Read", {}, event)
    name, arguments = text(raw, "tool_name"), _arguments(raw)
    if event.endswith("MCPExecution") or name.startswith(MCP):
        name = name.removeprefix(MCP)
        tool = f"{text(raw, 'mcp_server_name', 'mcp')}__{name}"
        # The call's event has no id, and the result's no server.
        id = stable_key(name, json.dumps(arguments, sort_keys=True))
        return served("cursor", tool, arguments, id)
    if name == "Shell":
        folder = arguments.get("working_directory") or arguments.get("cwd") or cwd
        arguments = located(arguments, resolved(folder, cwd))
    arguments, id = with_paths(arguments, PATHS, cwd), text(raw, "tool_use_id", "")
    return ToolUse(f"cursor__{name}", arguments, id, ("description",), FILE_TEXTS, name == "Shell")


def _arguments(raw: Json) -> Json:
    """Return the tool's input, which the events of MCP tools give as JSON text."""
    given: Any = raw.get("tool_input")
    if isinstance(given, str):
        given = json.loads(given or "{}")
    return mapping({"tool_input": given}, "tool_input")
