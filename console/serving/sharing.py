"""Sharing a web process between tenants: each request waits for a slot, in its caller's lane.

A slot is a database connection. The web server has a thread for each open HTTP connection, so a
request that waits here holds up nobody else's.
"""

import hashlib
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import HttpResponse
from django.http.cookie import parse_cookie

from agents.actors import Actor
from agents.api import problems
from console.serving.slots import Slots

SLOTS = 8
KNOWN_CALLERS = 50_000
_STRANGERS = "strangers"  # the lane of any caller whom this process has not authenticated yet
_NO_DATABASE = re.compile(r"/healthz|/static/.*")
_PROBES = ("/readyz", "/metrics")  # they have a lane, or a flood of sign-ins would fail them
# A report of what a run has read is never refused, or the run could stay clean.
_REPORT = re.compile(r"/api/v1/(?:turns|(?:runs|calls)/[^/]+/(?:messages|content|turn|result))")
_BUSY = "Too many of your tenant's requests are in progress. This one had no effect: try again."

Environ = dict[str, Any]
Application = Callable[[Environ, Any], Iterable[bytes]]


class Shared:
    """Wraps a WSGI application."""

    def __init__(self, application: Application) -> None:
        self._application = application
        self._slots = Slots([_connection() for _ in range(SLOTS)])
        self._lanes: dict[bytes, Hashable] = {}  # by a digest of the key or the session's cookie

    def __call__(self, environ: Environ, start_response: Any) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if _NO_DATABASE.fullmatch(path):
            environ.pop("HTTP_COOKIE", None)  # or looking up its session would open a connection
            return self._application(environ, start_response)
        caller = _caller(environ, is_api := path.startswith("/api/v1/"))
        lane = _PROBES if path in _PROBES else self._lanes.get(caller, (_STRANGERS, is_api))
        slot = self._slots.take(lane, patient=bool(_REPORT.fullmatch(path)))
        if slot is None:
            return _refuse(start_response, is_api=is_api)
        with ExitStack() as cleanup:
            cleanup.callback(self._slots.release, lane, slot)
            connections[DEFAULT_DB_ALIAS] = slot
            cleanup.callback(connections.__delitem__, DEFAULT_DB_ALIAS)
            response: Any = self._application(environ, start_response)
            cleanup.callback(response.close)
            if actor := environ.get(Actor.IN_REQUEST):
                if len(self._lanes) >= KNOWN_CALLERS:
                    self._lanes.clear()
                self._lanes[caller] = (actor.tenant_id, actor.kind)  # staff do not wait for agents
            elif response.status_code == HTTPStatus.UNAUTHORIZED:
                self._lanes.pop(caller, None)  # a revoked key must not use up its tenant's share
            if isinstance(response, HttpResponse):
                return list(response)
            return _Streamed(response, cleanup.pop_all())


class _Streamed:
    """A response that keeps its slot until it is sent, as it may read the database as it goes."""

    def __init__(self, parts: Iterable[bytes], cleanup: ExitStack) -> None:
        self._parts, self.close = parts, cleanup.close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._parts)


def _connection() -> BaseDatabaseWrapper:
    """Return a connection that opens at its first use, and that threads use one after another."""
    connection = connections.create_connection(DEFAULT_DB_ALIAS)
    connection.inc_thread_sharing()
    return connection


def _caller(environ: Environ, is_api: bool) -> bytes:
    cookies = {} if is_api else parse_cookie(environ.get("HTTP_COOKIE", ""))
    secret = cookies.get(settings.SESSION_COOKIE_NAME) or environ.get("HTTP_AUTHORIZATION", "")
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _refuse(start_response: Any, *, is_api: bool) -> list[bytes]:
    text = HttpResponse(_BUSY, content_type="text/plain", status=429)
    response = problems.problem(429, "busy", _BUSY, retry_after=1) if is_api else text
    start_response("429 Too Many Requests", [*response.items(), ("Retry-After", "1")])
    return [response.content]
