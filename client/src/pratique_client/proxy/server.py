"""The proxy as an ASGI application: its paths, and its errors in each provider's format."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from pratique_client._transport.session import logger
from pratique_client.client import AsyncPratique
from pratique_client.errors import ApiError, Denied, RunPaused, Unavailable
from pratique_client.proxy.answering import Answering
from pratique_client.proxy.catalog import Catalog
from pratique_client.proxy.exchange import Exchange, NotUnderstood, UpstreamFailed
from pratique_client.proxy.formats import FORMATS
from pratique_client.proxy.history import Identity
from pratique_client.proxy.relay import Relay, UpstreamRefused, limited
from pratique_client.proxy.settings import Settings

UPSTREAM_TIMEOUT = httpx.Timeout(3600, connect=10)  # the agent's own timeout ends a request sooner
PAUSED = "This chat saw material that was later quarantined, and cannot go on. Begin a new chat."

_FORMATS = {each.path: each for each in FORMATS}
# No answer to these holds a tool call. Any other path might, so it is refused.
_PASSED = re.compile(
    r"GET /v1/models(/\w[\w.:@-]*){0,3}"
    r"|POST /v1/(embeddings|moderations|messages/count_tokens|responses/input_tokens)",
    re.ASCII,
)
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


class Refused(Exception):
    """The proxy does not take the agent's request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def application(settings: Settings, pratique: AsyncPratique) -> Starlette:
    http = httpx.AsyncClient(timeout=UPSTREAM_TIMEOUT, limits=httpx.Limits(max_connections=None))

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with http, pratique:
            yield

    proxy = Route("/{path:path}", Proxy(settings, pratique, http))
    return Starlette(routes=[Route("/healthz", PlainTextResponse("ok")), proxy], lifespan=lifespan)


class Proxy:
    def __init__(self, settings: Settings, pratique: AsyncPratique, http: httpx.AsyncClient):
        self._settings, self._session, self._http = settings, pratique.session, http
        self._catalog = Catalog()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        query = scope["query_string"].decode("latin-1")
        url = self._settings.upstream + path + (query and f"?{query}")
        relay = Relay(self._http, url, request, send)
        like = "/v1/messages" if "anthropic-version" in request.headers else "/v1/chat/completions"
        format = _FORMATS.get(path) or _FORMATS.get(like) or FORMATS[0]
        try:
            if path in _FORMATS and request.method == "POST":
                await self._guard(format, request, relay)
            elif _PASSED.fullmatch(f"{request.method} {path}"):
                await relay.respond(200, await relay.pass_on(await _content(request)))
            else:
                raise Refused(404, f"pratique-proxy guards only POST to {', '.join(_FORMATS)}.")
        except ClientDisconnect:
            return
        except Exception as error:  # noqa: BLE001 - the agent gets each in its provider's format
            if isinstance(error, UpstreamFailed):
                await relay.end_stream(error.events)
            elif relay.streaming:
                await relay.end_stream(relay.exchange.error_events(*_described(error)))
            elif isinstance(error, UpstreamRefused):
                await relay.respond(error.status, error.body)
            else:
                status, message = _described(error)
                await relay.respond(status, format.error(status, message))

    async def _guard(self, format: type[Exchange], request: Request, relay: Relay) -> None:
        relay.exchange = exchange = _read(format, await _content(request))
        identity = Identity(
            _header(request, "X-Pratique-User") or self._settings.user,
            _header(request, "X-Pratique-Conversation"),
        )
        answering = Answering(
            exchange, identity, self._settings, self._session, self._catalog, relay
        )
        answer = asyncio.ensure_future(answering.answer())
        # Once the body is read, the next message says that the agent has gone. Stopping then
        # keeps an approved call for a request that can still take it.
        tasks = [answer, asyncio.ensure_future(request.receive())]
        tasks += [asyncio.ensure_future(relay.keep_alive())] if exchange.prompt.stream else []
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        if answer not in done:
            raise ClientDisconnect()
        if exchange.prompt.stream:
            await relay.end_stream(answer.result().events)
        else:
            await relay.respond(200, answer.result().body)


async def _content(request: Request) -> bytes:
    # A web page can make a browser post any other type to loopback without asking.
    if request.method == "POST" and not _header(request, "Content-Type").lower().startswith(
        "application/json"
    ):
        raise Refused(415, "Send the request as `Content-Type: application/json`.")
    if _header(request, "Content-Encoding") not in ("", "identity"):
        raise Refused(415, "Send the request uncompressed.")
    try:
        return b"".join([chunk async for chunk in limited(request.stream())])
    except NotUnderstood as error:
        raise Refused(413, str(error)) from None


def _read(format: type[Exchange], content: bytes) -> Exchange:
    try:
        return format(json.loads(content))
    except NotUnderstood as error:
        raise Refused(400, str(error)) from None
    except json.JSONDecodeError as error:
        raise Refused(400, f"The request is not JSON: {error}.") from None
    except _MALFORMED as error:
        raise Refused(
            400, f"The request is not as {format.path} takes it: {error!r:.200}"
        ) from None


def _header(request: Request, name: str) -> str:
    value = request.headers.get(name, "").strip()
    with suppress(UnicodeDecodeError):  # clients send UTF-8 or Latin-1
        return value.encode("latin-1").decode()
    return value


def _described(error: Exception) -> tuple[int, str]:
    """Return an error's status and message. SDKs send a request again after a 5xx."""
    match error:
        case Refused() | UpstreamRefused():
            return error.status, str(error)
        case RunPaused():
            return 403, PAUSED
        case Denied():
            return 403, str(error)
        case ApiError(code="idempotency_key_reused"):
            return 503, "The same request is being answered already. Send it again."
        case ApiError():
            return 403 if error.status == 409 else 400, f"Pratique refused the request: {error}"
        case Unavailable():
            logger.warning("Pratique did not answer: %s", error.__cause__ or error)
            return 503, "Pratique did not answer, so no tool call was passed on."
        case NotUnderstood():
            return 502, str(error)
        case httpx.HTTPError():  # its text may quote a header, and so the provider's key
            return 502, f"The provider did not answer ({type(error).__name__})."
    logger.error("Could not answer a request", exc_info=error)
    return 502, f"pratique-proxy could not read the provider's answer ({type(error).__name__})."
