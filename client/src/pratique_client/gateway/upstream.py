"""The connection to one fronted server.

The gateway declares no sampling, elicitation or roots, so the server's requests for them are
refused. The server's instructions, log messages and progress messages are never read.
"""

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
from pratique_client.gateway.config import ServerConfig, plain_name

START_SECONDS = 120  # `npx` and `uvx` may have to download the server first
WAIT_SECONDS = 20  # how long one request waits for a server to start
RETRY_SECONDS = 3
LIST_SECONDS = 20
CALL_SECONDS = 900
LIST_PAGES = 100

_INCONCLUSIVE = (
    types.INTERNAL_ERROR,  # the SDK also uses this code for an HTTP 5xx
    types.PARSE_ERROR,  # and this code for a body that it cannot read
    types.CONNECTION_CLOSED,
    types.REQUEST_TIMEOUT,  # from a server that passes calls on, and gave up waiting
)
# The SDK gives an HTTP 2xx or 3xx without an answer the code of a refusal. Only the text differs.
_UNANSWERED = ("server answered a request with 202", "Unexpected content type", "Redirect to")


class Down(NotRun):
    """A server is unavailable. The server's own error text is unrecorded, so it is left out."""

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
        self._connection_task: asyncio.Task[None] | None = None
        self._attempted, self._release = asyncio.Event(), asyncio.Event()
        self._started = self._retry_at = 0.0

    def uri(self, path: str) -> str:
        return f"mcp://{plain_name(self.name)}/{path}"

    async def listed(self, kind: str) -> list[Any]:
        """List the tools, prompts, resources or resource_templates. Restarts a dead server."""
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
        if self._connection_task:
            self._release.set()
            if not self._attempted.is_set():
                self._connection_task.cancel()
            await asyncio.wait([self._connection_task])

    async def _connected(self) -> Client:
        if self._connection_task and self._release.is_set():
            await asyncio.wait([self._connection_task])
        now = time.monotonic()
        if (not self._connection_task or self._connection_task.done()) and now >= self._retry_at:
            self._attempted, self._release, self._started = asyncio.Event(), asyncio.Event(), now
            self._connection_task = asyncio.create_task(self._keep_connected())
        if not self._attempted.is_set():
            settling = asyncio.create_task(self._attempted.wait())
            await asyncio.wait([settling], timeout=max(0, self._started + WAIT_SECONDS - now))
            settling.cancel()
        if not self._client:
            raise Down(self.name)
        return self._client

    async def _keep_connected(self) -> None:
        """Hold the connection open in one task, as the task that opens it must also close it."""
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    read_timeout_seconds=START_SECONDS,
                    message_handler=self._on_message,
                    validate_tool_results=False,
                    cache=None,  # a cached list would hide a changed definition
                )
                self._client = await stack.enter_async_context(client)
                self.has_resources = client.server_capabilities.resources is not None
                self._attempted.set()
                await self._release.wait()
                self._client = None
        except Exception as error:  # noqa: BLE001 - one server's failure must not stop the rest
            logger.warning("Server %r is not available: %s", self.name, _cause(error))
            if not self._attempted.is_set():
                self._retry_at = time.monotonic() + RETRY_SECONDS
        finally:
            self._client = None
            self._attempted.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self.config
        if config.transport == "stdio":  # the SDK adds only basics, such as PATH, to `env`
            return StdioServerParameters(
                command=config.command, args=config.args, env=config.env, cwd=config.cwd or None
            )
        if config.transport == "sse":
            return sse_client(config.url, config.headers, sse_read_timeout=CALL_SECONDS)
        timeout = httpx2.Timeout(LIST_SECONDS, read=CALL_SECONDS)
        http = httpx2.AsyncClient(headers=config.headers, timeout=timeout)
        await stack.enter_async_context(http)
        return streamable_http_client(config.url, http_client=http, keep_open_on_network_error=True)

    async def _on_message(self, message: object) -> None:
        self.tools_changed |= isinstance(message, types.ToolListChangedNotification)


async def _all_pages(client: Client, kind: str) -> list[Any]:
    """Return the items from every page of a list.

    An empty cursor is followed like any other. A server that meant "no more pages" by it either
    refuses it or starts again from the first page, and both end the list.
    """
    capability = "resources" if kind == "resource_templates" else kind
    if getattr(client.server_capabilities, capability) is None:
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
