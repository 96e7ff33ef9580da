"""The two connections of one request: to the provider, and back to the agent."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

import httpx
from starlette.requests import Request
from starlette.types import Send

from pratique_client._transport.fitting import encoded
from pratique_client.models import Json
from pratique_client.proxy.exchange import Event, Exchange, NotUnderstood

BODY_BYTES = 64 * 1024 * 1024  # of a request, and of an answer
KEEP_ALIVE_SECONDS = 15

Headers = list[tuple[bytes, bytes]]

# These describe one connection or one body, and the proxy writes its own.
_NOT_PASSED = re.compile(
    rb"host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|date|server|alt-svc"
    rb"|content-(length|encoding)|accept-encoding|idempotency-key|proxy-.*|x-pratique-.*",
    re.IGNORECASE,
)
_LINE_END = re.compile(rb"\r\n|\n|\r(?=.)", re.DOTALL)


class UpstreamRefused(Exception):
    """The provider answered with an HTTP error, which goes to the agent as it is."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"The provider answered with HTTP {status}.")
        self.status, self.body = status, body


class Relay:
    """The response begins as late as it can, so that an early error keeps its status."""

    exchange: Exchange

    def __init__(self, http: httpx.AsyncClient, url: str, request: Request, send: Send) -> None:
        self._http, self._url, self._request, self._send = http, url, request, send
        self._headers: Headers = []  # of the provider's last answer
        self.streaming = False

    async def round(self, body: Json) -> None:
        if not self.exchange.prompt.stream:
            self.exchange.take(await self.fetch(body))
            return
        async with self._forward(encoded(body)) as chunks:
            async for event in _events(chunks):
                await self.emit(self.exchange.feed(event))

    async def fetch(self, body: Json) -> Json:
        return dict(json.loads(await self.pass_on(encoded(body))))

    async def pass_on(self, content: bytes) -> bytes:
        async with self._forward(content) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def emit(self, events: Sequence[Event]) -> None:
        if events:
            await self._stream("".join(map(_as_text, events)).encode(errors="backslashreplace"))

    async def keep_alive(self) -> None:
        """Send comments for ever, as a held call or a review can leave a stream silent for long."""
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            await self._stream(b": keep-alive\n\n")

    async def end_stream(self, events: Sequence[Event]) -> None:
        await self.emit(events)
        await self._stream(b"", more=False)

    async def respond(self, status: int, body: bytes | Json) -> None:
        """Send a whole response. Bytes are the provider's, and keep their content type."""
        await self._start(status, None if isinstance(body, bytes) else b"application/json")
        content = body if isinstance(body, bytes) else encoded(body)
        await self._send({"type": "http.response.body", "body": content})

    async def _stream(self, content: bytes, *, more: bool = True) -> None:
        if not self.streaming:
            self.streaming = True
            await self._start(200, b"text/event-stream; charset=utf-8")
        await self._send({"type": "http.response.body", "body": content, "more_body": more})

    async def _start(self, status: int, kind: bytes | None) -> None:
        headers = [each for each in self._headers if not (kind and each[0] == b"content-type")]
        headers += [(b"content-type", kind)] if kind else []
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    @asynccontextmanager
    async def _forward(self, content: bytes) -> AsyncIterator[AsyncIterator[bytes]]:
        method, headers = self._request.method, _passed(self._request.headers.raw)
        # Not built by the client, which would add the cookies of other agents' requests.
        request = httpx.Request(method, self._url, headers=headers, content=content)
        request.extensions["timeout"] = self._http.timeout.as_dict()
        response = await self._http.send(request, stream=True)
        try:
            if 300 <= response.status_code < 400:  # the agent would follow it, past the proxy
                raise NotUnderstood("The provider answered with a redirect. Check --upstream.")
            self._headers = _passed(response.headers.raw)
            chunks = limited(response.aiter_bytes())
            if not response.is_success:
                raise UpstreamRefused(response.status_code, b"".join([c async for c in chunks]))
            yield chunks
        finally:
            await response.aclose()


async def limited(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > BODY_BYTES:
            raise NotUnderstood(f"A request or an answer is at most {BODY_BYTES} bytes.")
        yield chunk


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[Event]:
    """Parse server-sent events. httpx's own lines would also end at U+2028, which JSON may hold."""
    rest, name = b"", ""
    data: list[str] = []
    async for chunk in chunks:
        *lines, rest = _LINE_END.split(rest + chunk)
        for line in lines:
            field, _, value = line.decode().removeprefix("\ufeff").partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "event":
                name = value.strip()
            elif not line:
                if data:
                    yield Event("\n".join(data), name)
                name, data = "", []


def _as_text(event: Event) -> str:
    lines = [f"event: {event.name}"] if event.name else []
    return "\n".join([*lines, *(f"data: {line}" for line in event.data.split("\n")), "\n"])


def _passed(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.lower(), value) for name, value in headers if not _NOT_PASSED.fullmatch(name)]
