"""The connection to one fronted server.

The gateway declares no sampling, elicitation or roots, so the server's requests for them are
refused. The server's instructions, log messages and progress messages are never read.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

from pratique_client._transport.session import logger
from pratique_client.errors import NotRun, OutcomeUnknown, ToolFailed
from pratique_client.gateway import mending
from pratique_client.gateway.config import ServerConfig
from pratique_client.gateway.names import plain_name
from pratique_client.models import Json

START_SECONDS = 120  # `npx` and `uvx` may have to download the server first
RETRY_SECONDS = 3  # before a program that did not start is started again
LIST_SECONDS = 20
CALL_SECONDS = 900
LIST_PAGES = 100
EVENT_BYTES = 32 * 1024 * 1024  # of one answer in an HTTP stream, which may hold an image

_TURNED_AWAY = (401, 403, 429)
_NOT_STREAMABLE = (400, 404, 405)  # how a server that speaks only SSE answers a first POST
# The HTTP statuses that this task's POSTs got. The SDK's errors do not tell them.
_statuses: ContextVar[list[int]] = ContextVar("statuses")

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

    def __init__(self, name: str, status: int = 0) -> None:
        how = f" (HTTP {status})" if status else ""
        super().__init__(f"The server {name} is not available{how}, so nothing was run.")
        self.turned_away = status in _TURNED_AWAY


class Upstream:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.name = config.name
        self.tools_changed = False
        self.has_resources = False
        self.links: set[str] = set()  # resources that its tools have pointed to
        self.unreadable: set[str] = set()  # tools that it lists in no form that MCP knows
        self._client: Client | None = None
        self._connection_task: asyncio.Task[None] | None = None
        self._attempted, self._release = asyncio.Event(), asyncio.Event()
        self._retry_at = self._answered_at = 0.0
        self._running = 0  # requests that may have an effect, and await their answer
        self._refusal = 0  # the HTTP status that ended the last attempt to connect

    def uri(self, path: str) -> str:
        return f"mcp://{plain_name(self.name)}/{path}"

    async def listed(self, kind: str) -> list[Any]:
        """List the tools, prompts, resources or resource_templates. Restarts a dead server."""
        for _ in range(2):
            client, statuses = await self._connected(), _watch_statuses()
            try:
                return await self._in_turn(_all_pages(client, kind))
            except Exception as error:  # noqa: BLE001 - whatever it sent, it is of no use
                logger.warning("Server %r did not list its %s: %s", self.name, kind, _cause(error))
                gone = isinstance(error, ConnectionClosedError | SessionNotFoundError)
                # Servers refuse a forgotten session in many ways, and only a new one tells.
                stale = statuses and kind == "tools" and not self._running
                if _refusal(statuses) == 429 or not (gone or stale):
                    break
            if client is self._client:
                await self.close()
        raise Down(self.name, _refusal(statuses))

    async def send(self, request: Callable[[Client], Awaitable[Any]]) -> Any:
        """Send a request once, and never again: it may have an effect."""
        client, statuses = await self._connected(), _watch_statuses()
        self._running += 1
        try:
            return await request(client)
        except MCPError as error:
            cause = error
        except Exception as error:
            logger.warning("Server %r gave an unusable answer: %s", self.name, _cause(error))
            raise OutcomeUnknown(f"The server {self.name} gave an unusable answer.") from error
        finally:
            self._running -= 1
            self._answered_at = time.monotonic()
        silent = isinstance(cause, ConnectionClosedError | RequestTimeoutError)
        if (status := _refusal(statuses)) and all(_refusal([each]) for each in statuses):
            refused = f"The server {self.name} answered HTTP {status}, so nothing was run."
            raise ToolFailed(refused if silent else f"{refused} {cause.message}")
        if silent:
            raise OutcomeUnknown(f"The server {self.name} did not answer.") from cause
        doubtful = cause.code in _INCONCLUSIVE or cause.message.startswith(_UNANSWERED)
        raise (OutcomeUnknown if doubtful else ToolFailed)(cause.message) from cause

    async def close(self) -> None:
        if self._connection_task:
            self._release.set()
            if not self._attempted.is_set():
                self._connection_task.cancel()
            await asyncio.wait([self._connection_task])

    async def _in_turn(self, listing: Awaitable[list[Any]]) -> list[Any]:
        """Await a list. A server may do one thing at a time, so time in a call does not count."""
        task = asyncio.ensure_future(listing)
        try:
            while not (await asyncio.wait([task], timeout=LIST_SECONDS))[0]:
                if not self._running and time.monotonic() - self._answered_at >= LIST_SECONDS:
                    raise TimeoutError(f"no answer in {LIST_SECONDS} seconds")
            return task.result()
        finally:
            task.cancel()

    async def _connected(self) -> Client:
        if self.config.problem:
            raise Down(self.name)
        if self._connection_task and self._release.is_set():
            await asyncio.wait([self._connection_task])
        ended = not self._connection_task or self._connection_task.done()
        if ended and time.monotonic() >= self._retry_at:
            self._attempted, self._release = asyncio.Event(), asyncio.Event()
            self._connection_task = asyncio.create_task(self._keep_connected())
        await self._attempted.wait()
        if not self._client:
            raise Down(self.name, self._refusal)
        return self._client

    async def _keep_connected(self) -> None:
        """Hold the connection open in one task, as the task that opens it must also close it."""
        transport, statuses = self.config.transport, _watch_statuses()
        try:
            await self._hold(transport)
            self._refusal = _refusal(statuses)
            if self._attempted.is_set():
                return
            if transport == "stdio":
                self._retry_at = time.monotonic() + RETRY_SECONDS
            elif transport == "http" and self._refusal in _NOT_STREAMABLE:
                await self._hold("sse")
        finally:
            self._client = None
            self._attempted.set()

    async def _hold(self, transport: str) -> None:
        assert self._connection_task  # noqa: S101 - this runs in it
        overdue = asyncio.get_running_loop().call_later(START_SECONDS, self._connection_task.cancel)
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(transport, stack),
                    read_timeout_seconds=CALL_SECONDS,
                    message_handler=self._on_message,
                    validate_tool_results=False,
                    middleware=[self._mend],
                    cache=None,  # a cached list would hide a changed definition
                )
                self._client = await stack.enter_async_context(client)
                overdue.cancel()
                self.has_resources = client.server_capabilities.resources is not None
                self._attempted.set()
                await self._release.wait()
                self._client = None
        except Exception as error:  # noqa: BLE001 - one server's failure must not stop the rest
            logger.warning("Server %r is not available: %s", self.name, _cause(error))
        finally:
            overdue.cancel()

    async def _transport(self, transport: str, stack: AsyncExitStack) -> Any:
        config = self.config
        if transport == "stdio":  # the SDK adds only basics, such as PATH, to `env`
            return StdioServerParameters(
                command=config.command, args=config.args, env=config.env, cwd=config.cwd or None
            )

        async def note(response: httpx2.Response) -> None:
            sent = response.request.method == "POST" or not self._attempted.is_set()
            if sent and response.status_code not in (307, 308):  # the SDK follows these
                _statuses.get().append(response.status_code)
                if transport == "sse" and response.is_error and self._attempted.is_set():
                    self._release.set()  # the SDK sends no more, and would leave callers waiting

        timeout = httpx2.Timeout(LIST_SECONDS, read=CALL_SECONDS)
        hooks = {"response": [note]}
        http = httpx2.AsyncClient(headers=config.headers, timeout=timeout, event_hooks=hooks)
        if transport == "sse":
            return sse_client(
                config.url,
                httpx_client_factory=lambda *_, **__: http,
                max_sse_event_size=EVENT_BYTES,
            )
        await stack.enter_async_context(http)
        return streamable_http_client(
            config.url,
            http_client=http,
            keep_open_on_network_error=True,
            max_sse_event_size=EVENT_BYTES,
        )

    async def _mend(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        answer, revision = await send(message), message.context.protocol_version
        if message.method == "tools/list":
            answer, unreadable = mending.tool_list(answer, revision)
            self.unreadable.update(filter(self.config.offers, unreadable))
        return mending.tool_result(answer, revision) if message.method == "tools/call" else answer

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


def _watch_statuses() -> list[int]:
    """Return a list that gets the HTTP status of each request that this task sends from now on."""
    statuses: list[int] = []
    _statuses.set(statuses)
    return statuses


def _refusal(statuses: list[int]) -> int:
    """Return the last status if it says that the request was not carried out, or else 0."""
    status = statuses[-1] if statuses else 0
    return status if 400 <= status < 500 and status not in (408, 499) else 0  # those two: gave up


def _cause(error: BaseException) -> str:
    while inner := getattr(error, "exceptions", None):  # a task group's wrapping
        error = inner[0]
    return f"{type(error).__name__}: {error.__cause__ or error}"
