"""Talking to the service: retries, idempotency, and reports that are still owed."""

from __future__ import annotations

import hashlib
import json
import logging
import random
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from pratique_client._transport.fitting import encoded
from pratique_client._transport.steps import Driver, Send, Sleep, Steps
from pratique_client.errors import ApiError, RunPaused, Unavailable
from pratique_client.models import Json, Source
from pratique_client.tools import Tool

logger = logging.getLogger("pratique_client")

PAUSED = "This run saw material that was later quarantined. It must be rebuilt."
FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 5.0
_UNFIT = (400, 413)
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TURNED_AWAY = (408, 429, 503)


class Unanswered(Unavailable):
    """The request may have reached the service, and been carried out."""


def route(*parts: str) -> str:
    """A path in which an id stays one segment, whatever it holds."""
    return "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


def stable_key(*parts: object) -> str:
    """An Idempotency-Key that any process derives from the same parts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Answer:
    body: Json
    replayed: bool
    retry_after: float | None

    def __getitem__(self, name: str) -> Any:
        if name not in self.body:
            raise Unavailable(f"Pratique's answer has no `{name}`.")
        return self.body[name]


@dataclass(frozen=True)
class Report:
    """A POST that the service must get. `brief` is sent if `body` is refused as it stands.

    `overflow` holds the sources of a tool's output that one result has no room for.
    """

    path: str
    body: Json
    brief: Json | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    overflow: Sequence[Source] = ()


class Session:
    """What a client and all its runs share. Safe to use from many threads and tasks."""

    def __init__(self, driver: Driver, *, retries: int, timeout: float) -> None:
        self.driver = driver
        self.retries = retries
        self.timeout = timeout
        self.tools: dict[str, Tool] = {}
        self.leases: dict[str, Json] = {}  # by call, the arguments that may run here, once
        self.owed: dict[str, Report] = {}
        self._registered: dict[str, Tool] = {}

    def get(self, path: str, **query: Any) -> Steps[Answer]:
        return self._send(Send("GET", path, {"params": query}))

    def pages(self, path: str, name: str, /, **query: Any) -> Steps[list[Any]]:
        """Every item of a list, which each page holds under `name`."""
        items: list[Any] = []
        while True:
            answer = yield from self.get(path, **query)
            items += answer[name]
            if not answer["next"]:
                return items
            query["cursor"] = answer["next"]

    def post(self, path: str, body: Json | None = None, *, key: str | None = None) -> Steps[Answer]:
        headers = {"Idempotency-Key": key or uuid.uuid4().hex, "Content-Type": "application/json"}
        content = encoded(body or {})
        return self._send(Send("POST", path, {"content": content, "headers": headers}))

    def deliver(self, report: Report) -> Steps[Answer]:
        """Send a report. If it may not have arrived, keep it for `flush_outbox` to send."""
        try:
            answer = yield from self._post_report(report)
        except BaseException as error:
            if _is_final(error):
                self.owed.pop(report.key, None)
            else:
                self.owed[report.key] = report
            raise
        self.owed.pop(report.key, None)
        return answer

    def flush_outbox(self) -> Steps[None]:
        """Tell the service all that it needs before it decides anything, or raise."""
        for report in self.owed.copy().values():
            try:
                yield from self.deliver(report)  # two threads may both send it: it has one key
            except (ApiError, RunPaused) as error:
                if not _is_final(error):
                    raise
                logger.warning("Pratique refused a late report to %s: %s", report.path, error)
        tools = self.tools.copy()
        if new := [tool for name, tool in tools.items() if self._registered.get(name) is not tool]:
            yield from self.post("tools", {"tools": [tool.definition for tool in new]})
            self._registered.update((tool.name, tool) for tool in new)

    def _post_report(self, report: Report) -> Steps[Answer]:
        try:
            return (yield from self.post(report.path, report.body, key=report.key))
        except ApiError as error:
            if report.brief in (None, report.body) or error.status not in _UNFIT:
                raise
            logger.warning("Sending a shorter report to %s: %s", report.path, error)
        return (yield from self.post(report.path, report.brief, key=f"{report.key}-brief"))

    def _send(self, request: Send) -> Steps[Answer]:
        attempt, may_have_arrived = 0, False
        while True:
            pause = FIRST_BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1)  # noqa: S311 - jitter
            try:
                response: httpx.Response = yield request
            except httpx.RequestError as error:
                cause = f"{type(error).__name__}: {error}"
                may_have_arrived |= not isinstance(error, _UNSENT)
            else:
                if response.status_code < 500 and response.status_code not in (408, 429):
                    return _read(response)
                cause, pause = f"HTTP {response.status_code}", _retry_after(response) or pause
                may_have_arrived |= response.status_code not in _TURNED_AWAY
            if attempt >= self.retries:
                message = f"Pratique did not answer ({cause}), so this is refused."
                raise Unanswered(message) if may_have_arrived else Unavailable(message)
            attempt += 1
            yield Sleep(min(pause, LONGEST_BACKOFF_SECONDS))


def _is_final(error: BaseException) -> bool:
    """Whether sending the report again is no use. A proxy's own error, with no code, may pass."""
    if not isinstance(error, ApiError):
        return isinstance(error, RunPaused)
    return error.status in _UNFIT or (bool(error.code) and error.status != 401)


def _read(response: httpx.Response) -> Answer:
    try:
        body = response.json()
    except ValueError:
        body = None
    status = response.status_code
    if not response.is_success:
        problem = body if isinstance(body, dict) else {}
        if problem.get("code") == "run_paused":
            raise RunPaused(PAUSED)
        detail = problem.get("detail") or f"HTTP {status}, not from Pratique's API. Check the URL."
        raise ApiError(detail, status, problem)
    if not isinstance(body, dict):
        raise Unavailable("The answer is not from Pratique's API. Check the URL.")
    return Answer(body, "Idempotent-Replayed" in response.headers, _retry_after(response))


def _retry_after(response: httpx.Response) -> float | None:
    seconds = response.headers.get("Retry-After", "")
    return float(seconds) if seconds.isdecimal() else None
