"""Reading the `mcpServers` file that MCP hosts use."""

import json
import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pratique_client._transport.session import logger
from pratique_client.models import Json

CONFIG_BYTES = 1024 * 1024

_URL_FIELDS = ("url", "serverUrl", "httpUrl")
_FIELDS = {"type", "command", "args", "env", "cwd", "headers", "disabled", "prefix", *_URL_FIELDS}
_TRANSPORTS = {"stdio": "stdio", "sse": "sse", "http": "http", "streamablehttp": "http"}
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}")


class ConfigError(ValueError):
    pass


@dataclass(frozen=True)
class ServerConfig:
    name: str
    prefix: str
    transport: str
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)


def plain_name(name: str) -> str:
    """Replace the characters in a name that Pratique or a model provider would refuse."""
    return re.sub(r"^-|[^A-Za-z0-9_-]", "_", name)


def read_config(path: Path, *, key: str) -> list[ServerConfig]:
    """Return the enabled servers. A server that would be handed Pratique's `key` is an error."""
    servers = []
    for name, entry in _entries(path).items():
        try:
            if not isinstance(entry, dict):
                raise ConfigError("must be an object with `command` or `url`.")
            if not _typed(entry, "disabled", bool, "true or false"):
                servers.append(_checked(_server(name, entry), key))
        except ConfigError as error:
            raise ConfigError(f"server {name!r}: {error}") from None
    if not servers:
        raise ConfigError("it lists no enabled server.")
    [(prefix, count)] = Counter(server.prefix for server in servers).most_common(1)
    if count > 1:
        names = " and ".join(repr(each.name) for each in servers if each.prefix == prefix)
        raise ConfigError(f"{names} have the same prefix, {prefix!r}. Give one another `prefix`.")
    return servers


def _entries(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            data = file.read(CONFIG_BYTES + 1)
        if len(data) > CONFIG_BYTES:
            raise ConfigError(f"it is larger than {CONFIG_BYTES} bytes.")
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise ConfigError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigError("it is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError("it is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"line {error.lineno}, column {error.colno}: {error.msg}. JSON has straight double "
            "quotes, no comments and no trailing commas, and writes a backslash twice."
        ) from None
    entries = isinstance(document, dict) and document.get("mcpServers", document.get("servers"))
    if not isinstance(entries, dict):
        raise ConfigError('it needs the form {"mcpServers": {"NAME": {"command": ...}}}.')
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ConfigError(f"{name!r} appears twice in one object.")
    return dict(pairs)


def _server(name: str, entry: Json) -> ServerConfig:
    if unknown := sorted(entry.keys() - _FIELDS):
        logger.warning("Server %r: the gateway ignores %s.", name, ", ".join(unknown))
    command = _text(entry, "command")
    url = next(filter(None, (_text(entry, each) for each in _URL_FIELDS)), "")
    if bool(command) == bool(url):
        raise ConfigError("give either `command` or `url`.")
    if url and not url.lower().startswith(("http://", "https://")):
        raise ConfigError("`url` must start with https:// or http://.")
    guess = "stdio" if command else "sse" if url.split("?")[0].endswith("/sse") else "http"
    transport = _TRANSPORTS.get(re.sub("[-_]", "", _text(entry, "type").lower()) or guess)
    if not transport or (transport == "stdio") != bool(command):
        raise ConfigError("`type` must be stdio with a `command`, or http or sse with a `url`.")
    prefix = f"{plain_name(name)}__" if entry.get("prefix") is None else _text(entry, "prefix")
    if prefix != plain_name(prefix):
        raise ConfigError("`prefix` may hold letters, digits, _ and -.")
    return ServerConfig(
        name,
        prefix,
        transport,
        command=os.path.expanduser(command),  # noqa: PTH111 - Path would drop a leading "./"
        args=[_value(each, "args") for each in _typed(entry, "args", list, "a list")],
        env=_table(entry, "env"),
        cwd=os.path.expanduser(_text(entry, "cwd")),  # noqa: PTH111 - Path would make "" into "."
        url=url,
        headers=_table(entry, "headers"),
    )


def _checked(server: ServerConfig, key: str) -> ServerConfig:
    if any(Path(each).stem == "pratique-mcp" for each in (server.command, *server.args[:3])):
        raise ConfigError(
            "this is the gateway itself. Move the other servers to a file of their own, "
            "or the host will also reach them directly."
        )
    handed = (server.url, *server.args, *server.env.values(), *server.headers.values())
    if any(key in each for each in handed):
        raise ConfigError("it would be handed Pratique's key. Only the gateway may hold that.")
    return server


def _typed(entry: Json, name: str, kind: type, what: str) -> Any:
    value = entry.get(name)
    if value is not None and not isinstance(value, kind):
        raise ConfigError(f"`{name}` must be {what}.")
    return value or kind()


def _text(entry: Json, name: str) -> str:
    return _value(_typed(entry, name, str, "a string"), name).strip()


def _table(entry: Json, name: str) -> dict[str, str]:
    table = _typed(entry, name, dict, "an object")
    return {each: _value(value, f"{name}.{each}") for each, value in table.items()}


def _value(value: Any, where: str) -> str:
    def expand(match: re.Match[str]) -> str:
        found: str | None = os.environ.get(match[1], match[2])
        if found is None:
            raise ConfigError(f"`{where}` uses {match[0]}, which the gateway's environment lacks.")
        return found

    if isinstance(value, int | float):
        return json.dumps(value)
    if not isinstance(value, str):
        raise ConfigError(f"`{where}` must hold text.")
    return _VARIABLE.sub(expand, value)
