"""The connection to one fronted server.

It declares no sampling, elicitation or roots, so the server's requests for them are refused. The
server's instructions, log messages and progress messages are never read.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

from pratique_client._transport.session import logger
from pratique_client.errors import NotRun, OutcomeUnknown, ToolFailed
from pratique_client.gateway.config import ServerConfig

START_SECONDS = 120  # `npx` and `uvx` may have to download the server first
WAIT_SECONDS = 20  # of those, how long one request waits
RETRY_SECONDS = 3
LIST_SECONDS = 20
CALL_SECONDS = 900
LIST_PAGES = 100

_INCONCLUSIVE = (
    types.INTERNAL_ERROR,  # the SDK also makes this of an HTTP 5xx
    types.PARSE_ERROR,  # and this of a body that it cannot read
    types.CONNECTION_CLOSED,
    types.REQUEST_TIMEOUT,  # from a server that passes calls on, and gave up waiting
)
# For an HTTP 2xx or 3xx with no answer in it, it uses the code of a refusal. Only its words differ.
_UNANSWERED = ("server answered a request with 202", "Unexpected content type", "Redirect to")
_LISTS = {
    "tools": "tools",
    "prompts": "prompts",
    "resources": "resources",
    "resource_templates": "resources",
}


class Down(NotRun):
    """Its text is the gateway's own: no call accounts for what the server said."""

    def __init__(self, name: str) -> None:
        super().__init__(f"The server {name} is not available, so nothing was run.")


class Upstream:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.name = config.name
        self.tools_changed = False
        self.has_resources = False
        self.links: set[str] = set()  # resources that its tools have pointed to
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._settled, self._release = asyncio.Event(), asyncio.Event()
        self._started = self._retry_at = 0.0

    async def listed(self, kind: str) -> list[Any]:
        """Its tools, prompts, resources or resource_templates. A dead server is started again."""
        for _ in range(2):
            client = await self._connected()
            try:
                return await asyncio.wait_for(_all_pages(client, kind), LIST_SECONDS)
            except (ConnectionClosedError, SessionNotFoundError):
                logger.warning("Server %r has gone away. Connecting again.", self.name)
                if client is self._client:
                    await self.close()
            except Exception as error:  # noqa: BLE001 - whatever it sent, it is of no use
                logger.warning("Server %r did not list its %s: %s", self.name, kind, _cause(error))
                break
        raise Down(self.name)

    async def send(self, request: Callable[[Client], Awaitable[Any]]) -> Any:
        """Send a request once, and never again: it may have an effect."""
        client = await self._connected()
        try:
            return await request(client)
        except (ConnectionClosedError, RequestTimeoutError) as error:
            raise OutcomeUnknown(f"The server {self.name} did not answer.") from error
        except MCPError as error:
            doubtful = error.code in _INCONCLUSIVE or error.message.startswith(_UNANSWERED)
            raise (OutcomeUnknown if doubtful else ToolFailed)(error.message) from error
        except Exception as error:
            logger.warning("Server %r gave an unusable answer: %s", self.name, _cause(error))
            raise OutcomeUnknown(f"The server {self.name} gave an unusable answer.") from error

    async def close(self) -> None:
        if self._holder:
            self._release.set()
            if not self._settled.is_set():
                self._holder.cancel()
            await asyncio.wait([self._holder])

    async def _connected(self) -> Client:
        if self._holder and self._release.is_set():
            await asyncio.wait([self._holder])
        now = time.monotonic()
        if (not self._holder or self._holder.done()) and now >= self._retry_at:
            self._settled, self._release, self._started = asyncio.Event(), asyncio.Event(), now
            self._holder = asyncio.create_task(self._hold())
        if not self._settled.is_set():
            settling = asyncio.create_task(self._settled.wait())
            await asyncio.wait([settling], timeout=max(0, self._started + WAIT_SECONDS - now))
            settling.cancel()
        if not self._client:
            raise Down(self.name)
        return self._client

    async def _hold(self) -> None:
        """A task of its own, as the SDK must be left by the task that entered it."""
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    read_timeout_seconds=START_SECONDS,
                    message_handler=self._notice,
                    validate_tool_results=False,
                    cache=None,  # a cached list would hide a changed definition
                )
                self._client = await stack.enter_async_context(client)
                self.has_resources = client.server_capabilities.resources is not None
                self._settled.set()
                await self._release.wait()
                self._client = None
        except Exception as error:  # noqa: BLE001 - one server's failure must not stop the rest
            logger.warning("Server %r is not available: %s", self.name, _cause(error))
            if not self._settled.is_set():
                self._retry_at = time.monotonic() + RETRY_SECONDS
        finally:
            self._client = None
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self.config
        if config.transport == "stdio":  # of our environment, the SDK passes on PATH and the like
            return StdioServerParameters(
                command=config.command, args=config.args, env=config.env, cwd=config.cwd or None
            )
        if config.transport == "sse":
            return sse_client(config.url, config.headers, sse_read_timeout=CALL_SECONDS)
        timeout = httpx2.Timeout(LIST_SECONDS, read=CALL_SECONDS)
        http = httpx2.AsyncClient(headers=config.headers, timeout=timeout)
        await stack.enter_async_context(http)
        return streamable_http_client(config.url, http_client=http, keep_open_on_network_error=True)

    async def _notice(self, message: object) -> None:
        self.tools_changed |= isinstance(message, types.ToolListChangedNotification)


async def _all_pages(client: Client, kind: str) -> list[Any]:
    """An empty cursor is a cursor. A server that meant the end by it refuses it, or starts over."""
    if getattr(client.server_capabilities, _LISTS[kind]) is None:
        return []
    items: list[Any] = []
    cursor = None
    for _ in range(LIST_PAGES):
        try:
            page = await getattr(client, f"list_{kind}")(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND:  # many have resources, but no templates
                return items
            if error.code == types.INVALID_PARAMS and cursor == "":
                return items
            raise
        found = getattr(page, kind)
        if cursor == "" and found == items[: len(found)]:
            return items
        items += found
        if (cursor := page.next_cursor) is None:
            return items
    raise ValueError(f"the list has more than {LIST_PAGES} pages")


def _cause(error: BaseException) -> str:
    while inner := getattr(error, "exceptions", None):  # a task group's wrapping
        error = inner[0]
    return f"{type(error).__name__}: {error.__cause__ or error}"
