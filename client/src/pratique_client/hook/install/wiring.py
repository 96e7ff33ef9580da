"""Where each host keeps its hooks, and what makes it block when the hook fails."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pratique_client.hook.install import json_text
from pratique_client.hook.install.files import Draft, Keys, dotted
from pratique_client.models import Json

# A host lets a call through if its hook exits with any status but 2, and Codex and Gemini CLI also
# if it gives no reason. So this follows the command, in words that bash, zsh and fish all read.
_OR_BLOCK = " || /bin/sh -c 'echo Blocked by pratique-hook. >&2; exit 2'"
_EVERY_TOOL = (None, "", "*", ".*")


class Place(NamedTuple):
    """One of the hook's entries in a settings file."""

    keys: Keys
    matcher: str | None
    handler: Json


@dataclass(frozen=True)
class Wiring:
    host: str
    title: str
    folder: str  # in the home, or in a project
    file: str
    blocking: tuple[str, ...]  # the events that must not pass unseen
    other: tuple[str, ...]  # a block would be ignored, or would make the model go on for ever
    fields: Json  # of each entry. The timeout is well past that at which the hook gives up
    fail_closed: Json  # more fields, of a blocking entry
    folder_variable: str = ""  # moves the user's folder
    home_variable: str = ""  # moves the home that holds it
    grouped: bool = True  # entries stand in groups, and it is the group that has a matcher
    comments: bool = False
    off_switches: Mapping[Keys, object] = field(default_factory=dict)
    user_note: str = "It is then guarded in all your projects."
    project_note: str = "It is then guarded in this project, once you trust the folder."

    def user_folder(self) -> Path:
        if moved := os.environ.get(self.folder_variable):
            return Path(moved).resolve()
        return Path(os.environ.get(self.home_variable) or Path.home(), self.folder)

    def installed_options(self, settings: Draft) -> list[str]:
        """Return the options of the hook's command, if it is in the settings already."""
        for place in self._places(settings, self.blocking[0]):
            return _words(place.handler)[2:]
        return []

    def add_hook(self, settings: Draft, command: str) -> list[Place]:
        """Add the hook to each event, or update it where it is. Returns its entries."""
        for keys, off in self.off_switches.items():
            value = json_text.get(settings, keys, self.comments)
            if off in (value if isinstance(value, list) else [value]):
                raise settings.error(f"`{dotted(keys)}` turns the hook off. Change that")
        if not self.grouped and json_text.get(settings, ("version",), self.comments) is None:
            json_text.put(settings, ("version",), 1)
        places: list[Place] = []
        for event in self.blocking + self.other:
            handler = {"type": "command", "command": command, **self.fields}
            if event in self.blocking:
                handler |= {"command": command + _OR_BLOCK, **self.fail_closed}
            for place in list(self._places(settings, event)):
                if place.matcher not in _EVERY_TOOL:
                    raise settings.error(f"the hook must see every {event}. Remove its matcher")
                json_text.put(settings, place.keys, handler)
            if not any(self._places(settings, event)):
                entry = {"hooks": [handler]} if self.grouped else handler  # no matcher: every tool
                json_text.append(settings, ("hooks", event), entry)
            places += self._places(settings, event)
        return places

    def _places(self, settings: Draft, event: str) -> Iterator[Place]:
        for keys, entry in self._objects(settings, ("hooks", event)):
            handlers = (
                self._objects(settings, (*keys, "hooks")) if self.grouped else [(keys, entry)]
            )
            for handler_keys, handler in handlers:
                program, host, *_ = [*_words(handler), "", ""]
                if (Path(program).name, host) == ("pratique-hook", self.host):
                    yield Place(handler_keys, entry.get("matcher"), handler)

    def _objects(self, settings: Draft, keys: Keys) -> list[tuple[Keys, Any]]:
        found = json_text.get(settings, keys, self.comments)
        if found is None:
            return []
        if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
            raise settings.error(f"`{dotted(keys)}` is not a list of objects")
        return [((*keys, index), each) for index, each in enumerate(found)]


def _words(handler: Json) -> list[str]:
    with suppress(ValueError):  # an unclosed quote, in somebody else's command
        return shlex.split(str(handler.get("command")).removesuffix(_OR_BLOCK))
    return []


_ALL = (
    Wiring(
        "claude-code",
        "Claude Code",
        ".claude",
        "settings.json",
        blocking=("PreToolUse", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure"),
        other=("SessionStart", "Stop", "SubagentStop"),
        fields={"timeout": 30},
        fail_closed={"onFailure": "block"},
        folder_variable="CLAUDE_CONFIG_DIR",
        off_switches={("disableAllHooks",): True},
    ),
    Wiring(
        "codex",
        "Codex",
        ".codex",
        "hooks.json",
        blocking=("PreToolUse", "UserPromptSubmit", "PostToolUse"),
        other=("SessionStart", "Stop", "SubagentStop"),
        fields={"timeout": 30},
        fail_closed={"onFailure": "block"},
        folder_variable="CODEX_HOME",
        user_note="It is then guarded in all your projects, if /hooks lists the hook as trusted.",
        project_note="It is NOT guarded until you trust this folder, and then the hook in /hooks.",
    ),
    Wiring(
        "gemini",
        "Gemini CLI",
        ".gemini",
        "settings.json",
        blocking=("BeforeTool", "BeforeAgent", "AfterTool"),
        other=("SessionStart", "AfterAgent"),
        fields={"name": "pratique-hook", "timeout": 30_000},
        fail_closed={},
        home_variable="GEMINI_CLI_HOME",
        comments=True,
        off_switches={
            ("hooksConfig", "enabled"): False,
            ("hooksConfig", "disabled"): "pratique-hook",
        },
        user_note="It is then guarded in the folders that you trust. In others it runs no hooks.",
    ),
    Wiring(
        "cursor",
        "Cursor",
        ".cursor",
        "hooks.json",
        blocking=("preToolUse", "beforeSubmitPrompt", "beforeMCPExecution"),
        other=("postToolUse", "postToolUseFailure"),
        fields={"timeout": 30},
        fail_closed={"failClosed": True},
        grouped=False,
    ),
)
WIRINGS = {wiring.host: wiring for wiring in _ALL}
