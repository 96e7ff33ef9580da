"""Gemini CLI's hook events and replies.

Its events name no call and no sub-agent, so a sub-agent's calls count as the chat's own. A waiting
call is always blocked: without a terminal, Gemini CLI waits for ever at an `ask`, and its events
do not say whether it has one.
"""

import os
import re
from typing import Any

from pratique_client._transport.reports import text_of
from pratique_client.hook.commands import located
from pratique_client.hook.events import (
    BadEvent,
    Event,
    Reply,
    ToolUse,
    Verdict,
    mapping,
    served,
    text,
)
from pratique_client.models import Json

_ATTACHMENTS = "--- Content from referenced files ---"  # the text of each `@file` follows this
# Gemini CLI drops or decodes these, in several steps, and so would use another file than is named.
_RESPELLED = re.compile(r"^@|^file://|\x00|%[0-9A-Fa-f]{2}")
# A word as JavaScript's `\s` bounds it, which is how `web_fetch` finds the URLs in its prompt.
_WORD = re.compile(r"(?:[^\s\ufeff]|[\x1c-\x1f\x85])+")
_LINK = re.compile(r"://|\.[A-Za-z]{2,63}[/?]")  # a model reads the prompt, and needs no scheme


def read(raw: Json) -> Event | None:
    chat, cwd = text(raw, "session_id"), text(raw, "cwd")
    event = Event("start", chat, os.path.realpath(cwd), hides_refusals=True)
    match text(raw, "hook_event_name"):
        case "SessionStart":
            return event
        case "BeforeAgent":
            typed = text(raw, "prompt", "").partition(_ATTACHMENTS)[0]
            return event._replace(kind="prompt", text=typed.removesuffix("\n"))
        case "BeforeTool":
            return event._replace(kind="call", use=_use(raw, cwd))
        case "AfterTool":
            response = mapping(raw, "tool_response")
            output, failed = _output(response.get("llmContent")), bool(response.get("error"))
            return event._replace(kind="result", use=_use(raw, cwd), text=output, failed=failed)
        case "AfterAgent":
            return event._replace(kind="stop")
    if "tool_input" in raw:
        raise BadEvent(f"Gemini has no event {raw['hook_event_name']!r}. Is the hook's HOST right?")
    return None


def write(event: Event, verdict: Verdict) -> Reply:
    return Reply({} if verdict.action == "pass" else {"decision": "deny", "reason": verdict.reason})


def _use(raw: Json, cwd: str) -> ToolUse:
    name, arguments = text(raw, "tool_name"), dict(mapping(raw, "tool_input"))
    if raw.get("mcp_context"):  # its `tool_name` does not show where the server's name ends
        origin = mapping(raw, "mcp_context")
        tool = f"{text(origin, 'server_name')}__{text(origin, 'tool_name')}"
        return served("gemini", tool, arguments)._replace(remarks=["wait_for_previous"])
    if name == "replace" and arguments.get("old_string"):
        _refuse_search(text(arguments, "file_path"), cwd)
    for key in ("file_path", "dir_path"):
        if isinstance(arguments.get(key), str):
            arguments[key] = _resolved(arguments[key], cwd)
    if name == "run_shell_command":
        arguments = located(arguments, arguments.get("dir_path") or cwd)
    if name == "web_fetch":
        asked = f"{text(arguments, 'url', '')} {text(arguments, 'prompt', '')}".strip(" ")
        arguments["urls"] = list(filter(_LINK.search, _WORD.findall(asked))) or [asked]
    return ToolUse(
        f"gemini__{name}",
        arguments,
        remarks=["description", "wait_for_previous"],
        file_texts=["content", "old_string", "new_string"],
        is_command=name == "run_shell_command",
    )


def _resolved(path: str, cwd: str) -> str:
    """Return the file that Gemini CLI will use. It takes `..` out before it follows links."""
    if _RESPELLED.search(path):
        raise BadEvent("Give the plain absolute path: no leading `@` or `file://`, and no `%XX`.")
    return os.path.realpath(os.path.normpath(os.path.join(cwd, path)))  # noqa: PTH118 - pathlib is slow to import


def _refuse_search(path: str, cwd: str) -> None:
    """Refuse an edit for which Gemini CLI would look for a file of that name in other folders."""
    if not (path.startswith("/") or os.path.lexists(_resolved(path, cwd))):
        raise BadEvent("There is no file at that relative path. Give the file's absolute path.")


def _output(content: Any) -> str:
    """Return the text of a tool's parts, without the bytes of images and other media."""
    if isinstance(content, list):
        return "\n".join(map(_output, content))
    if isinstance(content, dict) and "inlineData" in content:
        return "[media]"
    return text_of(content.get("text", content) if isinstance(content, dict) else content)
