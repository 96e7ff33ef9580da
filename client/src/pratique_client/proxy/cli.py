"""The `pratique-proxy` command."""

import argparse
import logging
import math
import socket
import sys
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import urlsplit

from pratique_client.client import AsyncPratique
from pratique_client.proxy.settings import ANONYMOUS, Settings


def main() -> None:
    options = _parser().parse_args()
    logging.basicConfig(format="pratique-proxy: %(message)s")
    if not (find_spec("uvicorn") and find_spec("starlette")):
        sys.exit("pratique-proxy: install the client with its `proxy` extra.")
    import uvicorn

    from pratique_client.proxy.server import application

    try:
        pratique = AsyncPratique()
    except ValueError as error:
        sys.exit(f"pratique-proxy: check PRATIQUE_URL and PRATIQUE_KEY. {error}")
    is_ipv6 = ":" in options.host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        sys.exit(f"pratique-proxy: cannot listen on {options.host}:{options.port}: {error}")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small writes would wait
    host = f"[{options.host}]" if is_ipv6 else options.host
    print(f"Listening on http://{host}:{listener.getsockname()[1]}", flush=True)
    settings = Settings(options.upstream, options.user, options.wait, options.start_clean)
    # No access log: some providers take their key in the query.
    config = uvicorn.Config(
        application(settings, pratique),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pratique-proxy",
        description="Guard an agent's tool calls: point its model's base URL here. "
        "Set PRATIQUE_URL, and PRATIQUE_KEY to an agent key.",
    )
    add = parser.add_argument
    add("--upstream", required=True, type=_upstream, metavar="URL", help="the provider's URL")
    add("--port", required=True, type=int, metavar="N", help="0 picks a free one")
    add("--host", default="127.0.0.1", help="where to listen (default: %(default)s)")
    add(
        "--user",
        default=ANONYMOUS,
        metavar="U",
        help="the user of a request with no X-Pratique-User header (default: %(default)s)",
    )
    add(
        "--wait",
        default=0,
        type=_seconds,
        metavar="SECONDS",
        help="how long an answer waits for a call's review (default: %(default)s)",
    )
    add(
        "--start-clean",
        action="store_true",
        help="trust user and system messages: the agent puts no retrieved text in them",
    )
    return parser


def _upstream(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise argparse.ArgumentTypeError("it must start with https:// or http://")
    if parts.query or parts.fragment or parts.username:
        raise argparse.ArgumentTypeError("it can have no query or login: the agent sends the key")
    return url.rstrip("/").removesuffix("/v1")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError("it must be a number of seconds, 0 or more")
