"""Finding the servers in an MCP host's settings file, and the values of its variables."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pratique_client.models import Json

CONFIG_BYTES = 1024 * 1024

# A file in one of these belongs to the project above it.
_HOST_FOLDERS = {".codex", ".cursor", ".gemini", ".roo", ".vscode", ".zed"}
_SECTIONS = ("mcpServers", "servers", "mcp.servers", "mcp_servers", "context_servers")
_STRING = r'"(?:[^"\\\n]|\\.)*"?'
_COMMENT = re.compile(rf"({_STRING})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>[A-Za-z]+):(?!-))?(?P<name>[^{}]+?)(?::-(?P<default>[^}]*))?\}"
    r"|\$(?P<bare>[A-Za-z_]\w*)"
)
_ONLY_A_VARIABLE = re.compile(r"(Bearer )?\$[A-Z_][A-Z0-9_]*")
_TWICE = object()  # stands for the value of a name that an object repeats


class ConfigError(ValueError):
    pass


class HostFile:
    def __init__(self, path: Path, workspace: str = "") -> None:
        self.is_toml = path.suffix.lower() == ".toml"
        self.document = _parsed(read_text(path), is_toml=self.is_toml)
        self._is_geminis = path.parent.name == ".gemini"
        in_project = path.parent.name in _HOST_FOLDERS and path.parents[1] != Path.home()
        self.project = str(path.parents[1]) if in_project else ""
        self.workspace = Path(workspace or self.project).expanduser().absolute()
        projects = typed(self.document, "projects", dict)  # Claude Code's servers for one folder
        self._local = typed(projects, str(self.workspace), dict)
        self._mcp = typed(self.document, "mcp", dict)

    def entries(self) -> Json:
        """Return the servers' entries by name, but for those that the file's own lists turn off."""
        holders = (self.document, self._mcp, self._local)
        sections = [
            typed(each, name, dict) for each in holders for name in _SECTIONS if name in each
        ]
        if not sections:
            raise ConfigError('it needs the form {"mcpServers": {"NAME": {"command": ...}}}.')
        lists = ("excluded", "disabledMcpServers", "disabledMcpjsonServers")
        off = {
            server for each in holders for name in lists for server in names_in(each, name) or ()
        }
        allowed = names_in(self._mcp, "allowed")
        return {
            name: entry
            for section in sections
            for name, entry in section.items()
            if name not in off and (allowed is None or name in allowed)
        }

    def expand(self, text: str, where: str, own: Mapping[str, str], *, script: bool = False) -> str:
        """Fill in the variables in the field `where` of a server whose `env` is `own`.

        In a shell's `script`, `$NAME` is the shell's, except in a file of Gemini CLI.
        """

        def value(match: re.Match[str]) -> str:
            kind, name, bare = match["kind"], match["name"] or match["bare"], match["bare"]
            if bare and script and not self._is_geminis:
                return match[0]
            if where == "args" and not kind and name in own and name not in os.environ:
                return match[0]  # as hosts do: the server fills it in, and `ps` shows no secret
            found = self._variable(kind, name, own)
            if not found and match["default"] is not None:
                return match["default"]
            if found is not None:
                return found
            if bare and not (where != "args" and _ONLY_A_VARIABLE.fullmatch(text)):
                return match[0]  # such as part of a password
            if not kind and not name.isidentifier():
                return match[0]
            via = f"read from {_input_variable(name)}, " if kind == "input" else ""
            raise ConfigError(
                f"`{where}` uses {match[0]}, {via}which the gateway's environment lacks."
            )

        return text if self.is_toml else _VARIABLE.sub(value, text)  # Codex has no variables

    def read(self, name: str) -> str:
        """Return the text of a file that the settings name."""
        try:
            return read_text(self.workspace / Path(name).expanduser())
        except ConfigError as error:
            raise ConfigError(f"{name}: {error}") from None

    def _variable(self, kind: str | None, name: str, own: Mapping[str, str]) -> str | None:
        environment = {**os.environ, **own}
        if kind == "file":
            return self.read(name).strip()
        if kind == "input":  # VS Code would ask the user
            inputs = [*typed(self.document, "inputs", list), *typed(self._mcp, "inputs", list)]
            stated = (
                x.get("default") for x in inputs if isinstance(x, dict) and x.get("id") == name
            )
            default = next((each for each in stated if isinstance(each, str)), None)
            return environment.get(_input_variable(name), default)
        if kind:
            return environment.get(name) if kind == "env" else None
        folders = ("workspaceFolder", "workspaceRoot", "CLAUDE_PROJECT_DIR")
        predefined = {
            **dict.fromkeys(folders, str(self.workspace)),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            **dict.fromkeys(("cwd", "PWD"), str(Path.cwd())),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": str(Path.home()),
        }
        return (predefined | environment).get(name)


def typed(entry: Json, name: str, kind: type) -> Any:
    """Return a field's value, or the kind's empty value if the field is absent."""
    value = entry.get(name)
    if value is _TWICE:
        raise ConfigError(f"{name!r} appears twice in one object.")
    if value is not None and not isinstance(value, kind):
        what = {bool: "true or false", dict: "an object", list: "a list", str: "a string"}[kind]
        raise ConfigError(f"`{name}` must be {what}.")
    return value or kind()


def names_in(entry: Json, name: str) -> list[str] | None:
    """Return a list of names, or None if the field is absent."""
    if not all(isinstance(each, str) for each in typed(entry, name, list)):
        raise ConfigError(f"`{name}` must be a list of names.")
    return entry.get(name)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(CONFIG_BYTES + 1)
        if len(data) > CONFIG_BYTES:
            raise ConfigError(f"it is larger than {CONFIG_BYTES} bytes.")
        return re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise ConfigError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError("it is not UTF-8. Save it as UTF-8.") from None


def _input_variable(id: str) -> str:
    return "INPUT_" + re.sub(r"\W", "_", id).upper()


def _parsed(text: str, *, is_toml: bool) -> Json:
    try:
        if sys.version_info >= (3, 11) and is_toml:  # the `mcp` extra needs 3.11 anyway
            import tomllib

            return tomllib.loads(text)
        for noise in (_COMMENT, _LAST_COMMA):  # blanked, so that an error's position holds
            text = noise.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)
        document = json.loads(text, object_pairs_hook=_marking_repeats)
    except RecursionError:
        raise ConfigError("it is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"line {error.lineno}, column {error.colno}: {error.msg}. JSON has straight double "
            "quotes, and writes a backslash twice."
        ) from None
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
    return document if isinstance(document, dict) else {}


def _marking_repeats(pairs: list[tuple[str, Any]]) -> Json:
    counts = Counter(name for name, _ in pairs)
    return {name: _TWICE if counts[name] > 1 else value for name, value in pairs}
