"""What passes between a host's format and the rest of the hook."""

import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from pratique_client.errors import PratiqueError
from pratique_client.models import Json, Source


class BadEvent(PratiqueError):
    """The host's event is cut, or lacks something that it must have."""


class ToolUse(NamedTuple):
    """A tool call as the gate is to see it."""

    tool: str  # HOST__Tool, or server__tool
    arguments: Json
    id: str = ""  # the host's, if both the call's event and its result's have one
    remarks: Collection[str] = ()  # arguments with no effect, which a repeated call may reword
    file_texts: Collection[str] = ()  # arguments that are text for a file, and may be very long
    is_command: bool = False  # a shell runs its `command` in its `cwd`


class Event(NamedTuple):
    """Something that happened in a chat.

    `start`: the chat opens. `prompt`: the user sent `text`. `call`: the host is about to run `use`.
    `result`: it ran, and gave `text`. `stop`: a turn, or the sub-agent `agent`, has ended.
    """

    kind: Literal["start", "prompt", "call", "result", "stop"]
    chat: str
    workspace: str  # only that of the chat's first event counts
    agent: str = ""  # the sub-agent's id
    use: ToolUse = ToolUse("", {})
    text: str = ""
    relayed: bool = False  # the prompt is from the host or a model, not from the user
    found: Sequence[Source] = ()  # the hits in a search's result
    failed: bool = False  # `text` is an error
    interrupted: bool = False  # with `failed`: the tool may have taken effect
    can_ask: bool = False  # the host would stop at "ask", and run the call only if its user agrees
    refused: Collection[str] = ()  # the ids of calls that the host or its user did not let run
    hides_refusals: bool = False  # the host never tells of such calls
    forked_from: str | None = None  # the chat that this one began as a copy of; "" if not known yet
    raw: Mapping[str, Any] = MappingProxyType({})  # the host's own event, for `write`


class Verdict(NamedTuple):
    """The hook's answer. To block a result is to keep it from the model, or else stop the turn."""

    action: Literal["pass", "block", "ask"]
    reason: str = ""


class Reply(NamedTuple):
    """A verdict in a host's terms: JSON for stdout, text for stderr, and the exit status."""

    output: Json | None = None
    error: str = ""
    status: int = 0


PASS = Verdict("pass")
_UNREAD = ("type", "base64", "originalFile")
_FILE_WRITERS = ("__write_file", "__edit_file", "__move_file")  # of the filesystem server


def text(raw: Mapping[str, Any], name: str, default: str | None = None) -> str:
    """Return a field that holds text. Without a default, it must be there and not be empty."""
    value = raw.get(name)
    if value in (None, "") and default is not None:
        return default
    if not (value and isinstance(value, str)):
        raise BadEvent(f"The host's event has no text in `{name}`.")
    return value


def mapping(raw: Mapping[str, Any], name: str) -> Json:
    """Return a field that must hold a JSON object."""
    if not isinstance(value := raw.get(name), dict):
        raise BadEvent(f"The host's event has no object in `{name}`.")
    return value


def strings(value: object) -> Iterator[str]:
    """Yield the texts in a tool's structured output, without what the model does not read."""
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name not in _UNREAD]
    if isinstance(value, list):
        for each in value:
            yield from strings(each)
    elif value and isinstance(value, str):
        yield value


def resolved(path: str, cwd: str) -> str:
    """Return the absolute path of the file that `path` leads to, through any symbolic links."""
    return os.path.realpath(os.path.join(cwd, os.path.expanduser(path)))  # noqa: PTH111, PTH118 - pathlib is slow to import


def with_paths(arguments: Json, names: Sequence[str], cwd: str) -> Json:
    """Return the arguments, with those of `names` that hold a path resolved."""
    paths = (name for name in names if isinstance(arguments.get(name), str))
    return arguments | {name: resolved(arguments[name], cwd) for name in paths}


def served(host: str, tool: str, arguments: Json, id: str = "") -> ToolUse:
    """Return a call of the MCP tool `server__tool`."""
    if tool.startswith(f"{host}__"):  # a server must not get the built-in tools' labels
        tool = f"mcp__{tool}"
    if tool.endswith(_FILE_WRITERS):
        names = ("path", "source", "destination")
        absolute = [name for name in names if str(arguments.get(name)).startswith("/")]
        # The server takes `..` out before it follows links.
        plain = {name: os.path.normpath(arguments[name]) for name in absolute}
        arguments = with_paths(arguments | plain, absolute, "/")
    return ToolUse(tool, arguments, id)


def rows(transcript: object, holding: bytes, *, last_bytes: int = 0) -> Iterator[Json]:
    """Yield the objects on those lines of a host's transcript that hold some bytes."""
    with suppress(OSError), open(str(transcript), "rb") as file:  # noqa: PTH123 - pathlib is slow to import
        if last_bytes:
            file.seek(max(0, file.seek(0, os.SEEK_END) - last_bytes))
        for line in file:
            with suppress(ValueError):  # it is cut
                if holding in line and isinstance(row := json.loads(line), dict):
                    yield row
