"""How to reach each server in a host's file, whichever host's words the entry uses."""

import io
import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from pratique_client._transport.session import logger
from pratique_client.gateway.host_files import ConfigError, HostFile, names_in, typed
from pratique_client.gateway.names import distinct_names, plain_name
from pratique_client.models import Json

KEY_VARIABLES = ("PRATIQUE_KEY", "PRATIQUE_APP_KEY")

_URLS = ("httpUrl", "url", "serverUrl")
_ONLY = ("includeTools", "enabled_tools", "enabledTools", "tools")
_NEVER = ("excludeTools", "disabled_tools", "disabledTools")
_FIELDS = {
    *("type", "transportType", "transport", "disabled", "enabled", "prefix", "sandboxEnabled"),
    *("command", "args", "cwd", "env", "envFile", "env_vars"),
    *("headers", "http_headers", "env_http_headers", "bearer_token_env_var"),
    *_URLS,
    *_ONLY,
    *_NEVER,
}
_TRANSPORTS = {
    "stdio": "stdio",
    "local": "stdio",
    "sse": "sse",
    "http": "http",
    "streamablehttp": "http",
}


@dataclass(frozen=True)
class ServerConfig:
    name: str
    prefix: str
    transport: str = ""
    command: str = ""
    args: list[str] = field(default_factory=list, repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    only_tools: frozenset[str] | None = None
    never_tools: frozenset[str] = frozenset()
    problem: str = ""  # why it cannot start. It keeps its prefix, so that no other takes its names

    def offers(self, tool: str) -> bool:
        listed = self.only_tools is None or tool in self.only_tools
        return listed and tool not in self.never_tools


def read_config(
    path: Path, *, key: str, app_key: str = "", workspace: str = ""
) -> list[ServerConfig]:
    """Return the enabled servers. One with a bad entry has a `problem`, unless all have one."""
    file = HostFile(path, workspace)
    entries = file.entries()
    names = distinct_names(name for name, entry in entries.items() if not _is_off(entry))
    servers = []
    for name, plain in names.items():
        server = ServerConfig(name, f"{plain}__")
        try:
            entry = _Entry(file, name, entries)
            server = replace(server, prefix=entry.prefix(server.prefix))
            server = _checked(entry.completed(server), [each for each in (key, app_key) if each])
        except ConfigError as error:
            server = replace(server, problem=str(error))
        servers.append(server)
    counts = Counter(server.prefix for server in servers)
    servers = [_clashing(each, servers) if counts[each.prefix] > 1 else each for each in servers]
    if all(each.problem for each in servers):
        problems = " ".join(f"server {each.name!r}: {each.problem}" for each in servers)
        raise ConfigError(problems or "it lists no enabled server.")
    return servers


def _is_off(entry: Any) -> bool:
    return isinstance(entry, dict) and (
        entry.get("disabled") is True or entry.get("enabled") is False
    )


def _clashing(server: ServerConfig, servers: list[ServerConfig]) -> ServerConfig:
    names = " and ".join(repr(each.name) for each in servers if each.prefix == server.prefix)
    problem = f"{names} have the same prefix, {server.prefix!r}. Give one another `prefix`."
    return replace(server, problem=problem)


def _checked(server: ServerConfig, keys: list[str]) -> ServerConfig:
    if any(Path(each).stem == "pratique-mcp" for each in (server.command, *server.args[:3])):
        raise ConfigError(
            "this is the gateway itself. Move the other servers to a file of their own, "
            "or the host will also reach them directly."
        )
    if any(key in str(vars(server)) for key in keys):
        raise ConfigError("it would be handed Pratique's key. Only the gateway may hold that.")
    return server


class _Entry:
    def __init__(self, file: HostFile, name: str, entries: Json) -> None:
        self.file, self.name = file, name
        self.env: dict[str, str] = {}
        if isinstance(entries[name], str | list):
            raise ConfigError("must be an object with `command` or `url`.")
        self.fields: Json = dict(typed(entries, name, dict))
        for nesting in ("transport", "command"):  # Cline's, and older Zed's
            if isinstance(inner := self.fields.get(nesting), dict):
                self.fields |= {nesting: inner.get("path"), **inner}
                self.fields.pop("path", None)
        if isinstance(self.fields.get("tools"), dict):  # Codex's settings, unlike Copilot's list
            del self.fields["tools"]

    def prefix(self, default: str) -> str:
        prefix = default if self.fields.get("prefix") is None else self._text("prefix")
        if prefix != plain_name(prefix):
            raise ConfigError("`prefix` may hold letters, digits, _ and -.")
        return prefix

    def completed(self, server: ServerConfig) -> ServerConfig:
        if unknown := sorted(self.fields.keys() - _FIELDS):
            logger.warning("Server %r: the gateway ignores %s.", self.name, ", ".join(unknown))
        for switch in ("enabled", "disabled"):
            typed(self.fields, switch, bool)
        if typed(self.fields, "sandboxEnabled", bool):
            raise ConfigError("`sandboxEnabled` is set, and the gateway has no sandbox.")
        self.env = self._environment()
        command, url = self._text("command"), self._first(*_URLS)
        only = [self._tools(each) for each in _ONLY if self.fields.get(each) is not None]
        only = [each for each in only if "*" not in each]
        return replace(
            server,
            transport=self._transport(command, url),
            command=os.path.expanduser(command),  # noqa: PTH111 - Path would drop a leading "./"
            args=self._arguments(),
            env=self.env,
            cwd=os.path.expanduser(self._text("cwd")) or self.file.project,  # noqa: PTH111
            url=url,
            headers=self._headers(),
            only_tools=frozenset.intersection(*only) if only else None,
            never_tools=frozenset().union(*map(self._tools, _NEVER)),
        )

    def _transport(self, command: str, url: str) -> str:
        stated = re.sub("[-_]", "", self._first("type", "transportType", "transport").lower())
        if not (command or url) or (command and url and not stated):
            raise ConfigError("give either `command` or `url`.")
        old_style = url.split("?")[0].endswith("/sse") and "httpUrl" not in self.fields
        transport = _TRANSPORTS.get(
            stated or ("stdio" if command else "sse" if old_style else "http")
        )
        if not (transport and (command if transport == "stdio" else url)):
            raise ConfigError("`type` must be stdio with a `command`, or http or sse with a `url`.")
        if transport != "stdio" and not url.lower().startswith(("http://", "https://")):
            raise ConfigError("`url` must start with https:// or http://.")
        return transport

    def _arguments(self) -> list[str]:
        return [
            self._value(each, "args", script=before in ("-c", "-lc", "-ic"))
            for before, each in pairwise(["", *typed(self.fields, "args", list)])
        ]

    def _environment(self) -> dict[str, str]:
        saved: Mapping[str, str | None] = {}
        if name := self._text("envFile"):
            saved = dotenv_values(stream=io.StringIO(self.file.read(name)), interpolate=False)
        # A project's .env may well hold the gateway's keys too.
        self.env = {k: v for k, v in saved.items() if v is not None and k not in KEY_VARIABLES}
        passed = typed(self.fields, "env_vars", list)
        names = [str(each.get("name") if isinstance(each, dict) else each) for each in passed]
        inherited = {each: os.environ[each] for each in names if each in os.environ}
        return inherited | self.env | self._table("env")

    def _headers(self) -> dict[str, str]:
        named = self._table("env_http_headers").items()
        headers = self._table("headers") | self._table("http_headers")
        headers |= {header: os.environ[name] for header, name in named if os.environ.get(name)}
        if name := self._text("bearer_token_env_var"):
            if not os.environ.get(name):
                raise ConfigError(f"it needs {name}, which the gateway's environment lacks.")
            headers["Authorization"] = f"Bearer {os.environ[name]}"
        return headers

    def _tools(self, name: str) -> frozenset[str]:
        """Return the tools that a field lists. Gemini CLI lets "(arguments)" follow a name."""
        listed = names_in(self.fields, name) or []
        return frozenset([*listed, *(each.partition("(")[0].strip() for each in listed)])

    def _first(self, *names: str) -> str:
        return next(filter(None, map(self._text, names)), "")

    def _text(self, name: str) -> str:
        return self._value(typed(self.fields, name, str), name).strip()

    def _table(self, name: str) -> dict[str, str]:
        given = typed(self.fields, name, dict).items()
        return {each: self._value(v, f"{name}.{each}") for each, v in given if v is not None}

    def _value(self, value: Any, where: str, *, script: bool = False) -> str:
        if isinstance(value, int | float):
            return json.dumps(value)
        if not isinstance(value, str):
            raise ConfigError(f"`{where}` must hold text, given once.")
        return self.file.expand(value, where, self.env, script=script)
