"""The `pratique-mcp` command."""

import argparse
import asyncio
import getpass
import logging
import os
import socket
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from pratique_client import AsyncPratique, Pratique, PratiqueError
from pratique_client.app import AsyncApp
from pratique_client.gateway.conversation import DEFAULT_CONVERSATION, Identity
from pratique_client.gateway.host_files import ConfigError
from pratique_client.gateway.names import plain_name

LIST_SECONDS = 4  # some hosts give up on a list after five


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    logging.basicConfig(format="pratique-mcp: %(message)s")
    if options.labels:
        sys.exit(_print_pack(options.labels, options.prefix))
    if options.prefix is not None:
        parser.error("--prefix goes with --labels. A server's own `prefix` is set in CONFIG.")
    if options.start_clean and not options.conversation:
        parser.error(
            "--start-clean needs --conversation. Without it, a new chat and a restart in the "
            "middle of one look the same."
        )
    try:
        sys.exit(_run(options))
    except KeyboardInterrupt:
        sys.exit(130)


def _run(options: argparse.Namespace) -> int | str:
    """Run the gateway, and return an exit status or an error message."""
    if not (find_spec("mcp") and find_spec("dotenv")):
        return "pratique-mcp: install the client with its `mcp` extra."
    for variable in ("PRATIQUE_URL", "PRATIQUE_KEY"):
        if not os.environ.get(variable, "").strip():
            return f"pratique-mcp: set {variable} in the `env` of the host's entry for the gateway."
    # These need the extra, unlike --labels.
    from pratique_client.gateway.config import KEY_VARIABLES, read_config
    from pratique_client.gateway.server import Gateway

    key, app_key = (os.environ.get(each, "").strip() for each in KEY_VARIABLES)
    workspace = dict(options.plan_value).get("workspace", "")
    path = options.config.expanduser().resolve()
    try:
        servers = read_config(path, key=key, app_key=app_key, workspace=workspace)
        pratique, app = AsyncPratique(), AsyncApp() if app_key else None
    except ConfigError as error:
        return f"pratique-mcp: {options.config}: {error}"
    except ValueError as error:
        return f"pratique-mcp: {error}"
    identity = Identity(
        user=options.user or getpass.getuser(),
        conversation=options.conversation or DEFAULT_CONVERSATION,
        gateway=options.name or f"{path} on {socket.gethostname()}, started in {Path.cwd()}",
        start_clean=options.start_clean,
        addresses=options.address,
        plan_values=dict(options.plan_value),
    )
    for each in (server for server in servers if server.problem):
        print(f"pratique-mcp: server {each.name!r} is left out: {each.problem}", file=sys.stderr)
    gateway = Gateway(pratique, identity, servers, app=app, list_seconds=options.list_seconds)
    return asyncio.run(gateway.check() if options.check else gateway.serve())


def _print_pack(name: str, prefix: str | None) -> int | str:
    """Print a label pack, and return an exit status or an error message."""
    query = {} if prefix is None else {"prefix": plain_name(prefix)}
    try:
        with Pratique() as pratique:
            request = pratique.session.get(f"packs/{quote(name, safe='')}", **query)
            print(pratique.session.driver.run(request)["toml"], end="")
    except (PratiqueError, ValueError) as error:
        return f"pratique-mcp: {error}"
    return 0


def _non_empty(text: str) -> str:
    """Refuse an empty value, so that an unset variable cannot put two users or chats in one run."""
    if not text.strip():
        raise argparse.ArgumentTypeError("it is empty")
    return text


def _named_value(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pratique-mcp",
        description="Serve MCP on stdio, with the servers in CONFIG behind Pratique's gate.",
        epilog="$PRATIQUE_URL and $PRATIQUE_KEY name the service and an agent key. With "
        "$PRATIQUE_APP_KEY, bound to the user, the host's own prompt asks them about a call.",
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "config", metavar="CONFIG", nargs="?", type=Path, help="a host's file of MCP servers"
    )
    what.add_argument("--labels", metavar="PACK", help="print one of the service's label packs")
    add = parser.add_argument
    add("--prefix", help="with --labels: the server's prefix, if not its usual name and __")
    add("--check", action="store_true", help="register the tools, say how each stands, and exit")
    add("--user", type=_non_empty, help="whom the host works for (default: the login name)")
    repeatable = partial(add, action="append", default=[])
    repeatable("--address", type=_non_empty, help="a mail address of the user, for audiences")
    repeatable("--plan-value", type=_named_value, metavar="NAME=VALUE", help="fills in {{NAME}}")
    add("--conversation", type=_non_empty, help="names the run; a new name starts a new one")
    add("--start-clean", action="store_true", help="the model sees only the user and this gateway")
    add("--name", type=_non_empty, help="this gateway (default: its machine, CONFIG and folder)")
    add(
        "--list-seconds",
        type=float,
        default=LIST_SECONDS,
        help="how long a list of tools waits for servers to start (default: %(default)s)",
    )
    return parser
