"""Codex's hook events and replies.

Codex runs a call unless it is told `deny` with a reason: an `ask` counts as a failed hook. So a
waiting call is always blocked.
"""

import os
import re

from pratique_client._transport.reports import text_of
from pratique_client.hook.commands import located
from pratique_client.hook.events import (
    BadEvent,
    Event,
    Reply,
    ToolUse,
    Verdict,
    mapping,
    resolved,
    rows,
    served,
    text,
    with_paths,
)
from pratique_client.models import Json

# A line of a patch that names a file. Codex trims white space, which for it lacks \x1c to \x1f.
_PATCH_HEADER = re.compile(r"\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*[\S\x1c-\x1f])")


def read(raw: Json) -> Event | None:
    chat, cwd, agent = text(raw, "session_id"), text(raw, "cwd"), text(raw, "agent_id", "")
    event = Event("start", chat, os.path.realpath(cwd), agent, hides_refusals=True)
    if not agent:
        about = next(rows(raw.get("transcript_path"), b""), {}).get("payload", {})
        event = event._replace(forked_from=about.get("forked_from_id"))
    match text(raw, "hook_event_name"):
        case "SessionStart":
            return event
        case "UserPromptSubmit":
            return event._replace(kind="prompt", text=text(raw, "prompt", ""))
        case "PreToolUse":
            return event._replace(kind="call", use=_use(raw, cwd))
        case "PostToolUse":
            output = text_of(raw.get("tool_response"))
            return event._replace(kind="result", use=_use(raw, cwd), text=output)
        case "Stop" | "SubagentStop":
            return event._replace(kind="stop")
    if "tool_input" in raw and raw["hook_event_name"] != "PermissionRequest":
        raise BadEvent(f"Codex has no event {raw['hook_event_name']!r}. Is the hook's HOST right?")
    return None


def write(event: Event, verdict: Verdict) -> Reply:
    if verdict.action == "pass":
        return Reply()
    if event.kind != "call":
        return Reply({"decision": "block", "reason": verdict.reason})
    denial = {"permissionDecision": "deny", "permissionDecisionReason": verdict.reason}
    return Reply({"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}})


def _use(raw: Json, cwd: str) -> ToolUse:
    """Return the call. `cwd` is the folder that this call runs in, which the model may choose."""
    name, call_id = text(raw, "tool_name"), text(raw, "tool_use_id", "")
    arguments = mapping(raw, "tool_input")
    if name.startswith("mcp__"):
        return served("codex", name.removeprefix("mcp__"), arguments, call_id)
    if name == "apply_patch":
        arguments = arguments | {"paths": _patched_files(text(arguments, "command"), cwd)}
        return ToolUse("codex__apply_patch", arguments, call_id, file_texts=["command"])
    if name == "Bash":
        return ToolUse("codex__Bash", located(arguments, cwd), call_id, is_command=True)
    return ToolUse(f"codex__{name}", with_paths(arguments, ["path"], cwd), call_id)


def _patched_files(patch: str, cwd: str) -> list[str]:
    """Return every file that a patch may write, move or delete."""
    headers = map(_PATCH_HEADER.match, patch.split("\n"))
    names = [header[1] for header in headers if header]
    if not names:
        raise BadEvent("The patch names no file, as `*** Update File: PATH` would.")
    # Codex takes `..` out of a path before it follows links, and the system does so afterwards.
    plain = [os.path.normpath(os.path.join(cwd, os.path.expanduser(name))) for name in names]  # noqa: PTH111, PTH118 - pathlib is slow to import
    return list(dict.fromkeys(resolved(path, cwd) for path in plain + names))
