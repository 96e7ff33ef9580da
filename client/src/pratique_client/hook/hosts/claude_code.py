"""Claude Code's hooks: https://code.claude.com/docs/en/hooks."""

import json
import os
from contextlib import suppress
from typing import Any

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
    strings,
    text,
    with_paths,
)
from pratique_client.models import Json, Source

PATHS = ("file_path", "notebook_path", "path")
FILE_TEXTS = ("content", "old_string", "new_string", "new_source")
SHELLS = ("Bash", "PowerShell", "Monitor")
SEARCHES = ("Glob", "Grep")
MODES_THAT_ASK = ("default", "acceptEdits", "plan")
TAIL_BYTES = 256_000  # of a transcript, which only grows
_CHOICES = ("type", "status", "mode")  # fields of an output that allow only a few values


def read(raw: Json) -> Event | None:
    name = text(raw, "hook_event_name")
    if "cursor_version" in raw:  # Cursor also runs Claude Code's hooks, with events of its own
        return None
    chat, cwd = text(raw, "session_id"), text(raw, "cwd")
    workspace = resolved(os.environ.get("CLAUDE_PROJECT_DIR", ""), cwd)
    event = Event("start", chat, workspace, text(raw, "agent_id", ""), raw=raw)
    event = event._replace(forked_from=_origin(raw))
    match name:
        case "SessionStart":
            return event
        case "UserPromptSubmit":
            prompt = text(raw, "prompt", "")
            # What a background task or another agent says comes as a prompt too, inside a tag.
            relayed = prompt.lstrip().startswith("<") or raw.get("source", "user") not in (
                "user",
                "sdk",
            )
            return event._replace(kind="prompt", text=prompt, relayed=relayed, refused=_errors(raw))
        case "PreToolUse":
            # Under `claude -p` and the SDKs, a program answers the prompt.
            attended = not os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
            attended &= os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
            can_ask = attended and raw.get("permission_mode") in MODES_THAT_ASK
            return event._replace(kind="call", use=_use(raw, cwd), can_ask=can_ask)
        case "PostToolUse":
            use, output = _use(raw, cwd), raw.get("tool_response")
            hits = _hits(output) if raw["tool_name"] == "WebSearch" else []
            return event._replace(kind="result", use=use, text=_text_of(raw), found=hits)
        case "PostToolUseFailure":
            error, interrupted = text(raw, "error", ""), bool(raw.get("is_interrupt"))
            return event._replace(
                kind="result", use=_use(raw, cwd), text=error, failed=True, interrupted=interrupted
            )
        case "Stop" | "SubagentStop":
            return event._replace(kind="stop", refused=_errors(raw))
    if "tool_input" in raw and not name.startswith("Permission"):
        raise BadEvent(f"Claude Code has no event {name!r}. Is the hook's HOST right?")
    return None


def write(event: Event, verdict: Verdict) -> Reply:
    name, reason = event.raw["hook_event_name"], verdict.reason
    if verdict.action == "pass":
        return Reply()  # "allow" would skip Claude Code's own prompt
    if event.kind == "call":
        decision = "ask" if verdict.action == "ask" else "deny"
        answer = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return Reply({"hookSpecificOutput": {"hookEventName": name, **answer}})
    output: Json = {"decision": "block", "reason": reason}
    if event.kind == "result":
        output |= {"continue": False, "stopReason": reason}
    if name == "PostToolUse":
        stand_in = _stand_in(event.raw["tool_name"], event.raw.get("tool_response"), reason)
        output["hookSpecificOutput"] = {"hookEventName": name, "updatedToolOutput": stand_in}
    return Reply(output)


def _use(raw: Json, cwd: str) -> ToolUse:
    name, arguments = text(raw, "tool_name"), mapping(raw, "tool_input")
    id = text(raw, "tool_use_id", "")
    if name.startswith("mcp__"):
        return served("claude-code", name.removeprefix("mcp__"), arguments, id)
    if name in SHELLS:
        arguments = located(arguments, cwd)
    elif name in SEARCHES:
        arguments = arguments | {"path": arguments.get("path") or cwd}
    arguments = with_paths(arguments, PATHS, cwd)
    return ToolUse(
        f"claude-code__{name}", arguments, id, ("description",), FILE_TEXTS, name in SHELLS
    )


def _text_of(raw: Json) -> str:
    output = raw.get("tool_response")
    if raw["tool_name"].startswith("mcp__") and isinstance(output, dict):
        return json.dumps(output, ensure_ascii=False)
    return "\n".join(strings(output))


def _hits(output: Any) -> list[Source]:
    """Return a web search's links. Among its `results` are also a model's comments, as strings."""
    results = output.get("results", ()) if isinstance(output, dict) else ()
    hits = (hit for each in results if isinstance(each, dict) for hit in each.get("content", ()))
    return [Source(hit.get("title", ""), hit["url"]) for hit in hits]


def _stand_in(tool: str, output: Any, notice: str) -> Any:
    """Return an output without its text. Claude Code ignores one that has another shape."""
    if tool.startswith("mcp__"):
        return [{"type": "text", "text": notice}]
    if tool == "Read":  # the notice would not do as an image's bytes
        lines = {"numLines": 1, "startLine": 1, "totalLines": 1}
        return {"type": "text", "file": {"filePath": "", "content": notice, **lines}}
    return _blanked(output)


def _blanked(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: each if name in _CHOICES else _blanked(each) for name, each in value.items()}
    return type(value)() if isinstance(value, str | list) else value


def _errors(raw: Json) -> list[str]:
    """Return the ids of recent calls that ended in an error. No event tells of a refused call."""
    path, ids = raw.get("agent_transcript_path") or raw.get("transcript_path"), []
    for row in rows(path, b'"is_error"', last_bytes=TAIL_BYTES):
        with suppress(LookupError, TypeError, AttributeError):  # it is no message
            parts = row["message"]["content"]
            ids += [part["tool_use_id"] for part in parts if part.get("is_error")]
    return ids


def _origin(raw: Json) -> str | None:
    """Return the chat that this one is a fork of. Only its copies of the model's answers say."""
    for row in rows(raw.get("transcript_path"), b'"assistant"'):
        if row.get("type") == "assistant":
            origin = row.get("requestSessionId") or row.get("forkedFrom", {}).get("sessionId")
            return str(origin) if origin else None
    return "" if raw.get("source") == "fork" else None  # the transcript is written a moment later
