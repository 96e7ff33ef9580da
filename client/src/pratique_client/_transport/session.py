"""Requests to the service: retries, idempotency keys, and the outbox of unsent reports."""

import hashlib
import json
import logging
import random
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from pratique_client._transport.fitting import encoded
from pratique_client._transport.steps import NoResponse, Response, Send, Sleep, Steps
from pratique_client._transport.watching import Watch
from pratique_client.errors import ApiError, InvalidCall, RunPaused, Superseded, Unavailable
from pratique_client.models import Json, Source
from pratique_client.tools import Tool

if TYPE_CHECKING:
    from pratique_client._transport.driver import Driver

T = TypeVar("T")

logger = logging.getLogger("pratique_client")

FIRST_BACKOFF_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 5.0
INVALID_OR_TOO_LARGE = (400, 413)
_NOT_PROCESSED = (408, 429, 503)
_HELD = b'"erasure_in_progress"'


class Unanswered(Unavailable):
    """The request may have reached the service, and been carried out."""


def route(*parts: str) -> str:
    """Join the parts into a path, escaped so that each id stays a single segment."""
    return "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


def stable_key(*parts: object) -> str:
    """Return a key that is the same in every process for the same parts."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def parse(shape: type[T], body: Any) -> T:
    """Fill a dataclass from an answer. Fields that a newer service adds are dropped."""
    names = {each.name for each in fields(shape)}  # type: ignore[arg-type]  # always a dataclass
    try:
        return shape(**{name: body[name] for name in names if name in body})
    except TypeError as error:
        raise Unavailable(f"Pratique's answer is no {shape.__name__}.") from error


@dataclass(frozen=True)
class Answer:
    """The body of a 2xx response. `replayed` means that its Idempotency-Key was used before."""

    body: Json
    replayed: bool
    retry_after: float | None

    def __getitem__(self, name: str) -> Any:
        if name not in self.body:
            raise Unavailable(f"Pratique's answer has no `{name}`.")
        return self.body[name]


@dataclass(frozen=True)
class Report:
    """A POST that must reach the service. `fallback` is a shorter body, sent if `body` is refused.

    `overflow` holds the sources of a tool's output that do not fit in one result.
    """

    path: str
    body: Json
    fallback: Json | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    overflow: Sequence[Source] = ()


class Session:
    """What a client and all its runs share. Safe to use from many threads and tasks."""

    driver: "Driver"  # set by a client; the hook runs a session's steps itself

    def __init__(
        self, *, retries: int, timeout: float, longest_wait: float = LONGEST_BACKOFF_SECONDS
    ) -> None:
        """`longest_wait` bounds one request's total wait for `Retry-After`, in seconds."""
        self.longest_wait = longest_wait
        self.retries = retries
        self.timeout = timeout
        self.tools: dict[str, Tool] = {}
        self.leases: dict[str, Json] = {}  # by call id, the arguments that may run here, once
        self.outbox: dict[str, Report] = {}
        self.watch = Watch(self.get)
        self.tool_statuses: dict[str, Json] = {}  # by name, the answer to each registration
        self.refused_tools: set[str] = set()  # the service does not accept their definitions
        self._registered: dict[str, Tool] = {}
        # By run, the tools that its turn began with, and when. A POST may outdate them.
        self.offers: dict[str, tuple[Mapping[str, str], float]] = {}
        # By call, the marks to set with its result, and whom to tell once they are set.
        self.result_marks: dict[str, tuple[list[str], Callable[[], None]]] = {}

    def tool(self, name: str) -> Tool:
        """Return the tool of that name, or an empty definition if this client has no such tool."""
        return self.tools.get(name, Tool(name))

    def get(self, path: str, **query: Any) -> Steps[Answer]:
        return self._send(Send("GET", path, {"params": query}))

    def pages(self, path: str, name: str, /, **query: Any) -> Steps[list[Any]]:
        """Return the items under `name` from every page of a list. None means no filter."""
        query = {key: value for key, value in query.items() if value is not None}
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
        if path.startswith("runs/"):
            self.offers.pop(path.split("/")[1], None)
        else:
            self.offers.clear()
        return self._send(Send("POST", path, {"content": content, "headers": headers}))

    def submit(self, path: str, body: Json, key: str | None = None) -> Steps[Answer]:
        """Flush the outbox, then POST, so that the service decides on all that the run has read."""
        yield from self.flush_outbox()
        return (yield from self.post(path, body, key=key and stable_key(path, key)))

    def defer(self, *reports: Report) -> None:
        """Put reports in the outbox, to be sent before the next decision."""
        self.outbox.update((report.key, report) for report in reports)

    def deliver(self, report: Report) -> Steps[Answer]:
        """Send a report. If it may not have arrived, keep it for `flush_outbox` to send."""
        try:
            answer = yield from self._post_report(report)
        except BaseException as error:
            if _is_final(error):
                self.outbox.pop(report.key, None)
            else:
                self.defer(report)
            raise
        self.outbox.pop(report.key, None)
        return answer

    def flush_outbox(self) -> Steps[None]:
        """Send the unsent reports and the new tool definitions, or raise."""
        for report in self.outbox.copy().values():
            try:
                yield from self.deliver(report)  # safe from two threads, as the key is the same
            except (ApiError, RunPaused) as error:
                if not _is_final(error):
                    raise
                logger.warning("Pratique refused a late report to %s: %s", report.path, error)
        tools = self.tools.copy()
        if new := [tool for name, tool in tools.items() if self._registered.get(name) is not tool]:
            yield from self._register(new)

    def require_accepted(self, names: Iterable[str]) -> None:
        """Refuse a call to a tool whose label may be for another definition than it has."""
        if refused := sorted(self.refused_tools.intersection(names)):
            raise InvalidCall(f"Pratique does not accept the definition of {refused[0]}.")

    def _register(self, tools: list[Tool]) -> Steps[None]:
        """Send definitions. One that the service refuses costs no other tool."""
        try:
            answer = yield from self.post("tools", {"tools": [tool.definition for tool in tools]})
        except ApiError as error:
            if error.status not in INVALID_OR_TOO_LARGE:
                raise
            if half := len(tools) // 2:
                yield from self._register(tools[:half])
                yield from self._register(tools[half:])
                return
            logger.warning("The tool %s is left out: %s", tools[0].name, error)
            self.refused_tools.add(tools[0].name)
        else:
            self.tool_statuses.update((each["name"], each) for each in answer["tools"])
            self.refused_tools.difference_update(tool.name for tool in tools)
        self._registered.update((tool.name, tool) for tool in tools)

    def try_flush(self, log_level: int = logging.WARNING) -> Steps[None]:
        """Send any unsent reports if the service takes them. The rest stay in the outbox."""
        try:
            if self.outbox:
                yield from self.flush_outbox()
        except (Unavailable, ApiError) as error:
            logger.log(log_level, "%d reports are still unsent: %s", len(self.outbox), error)

    def _post_report(self, report: Report) -> Steps[Answer]:
        try:
            return (yield from self.post(report.path, report.body, key=report.key))
        except ApiError as error:
            if report.fallback in (None, report.body) or error.status not in INVALID_OR_TOO_LARGE:
                raise
            logger.warning("Sending a shorter report to %s: %s", report.path, error)
        return (yield from self.post(report.path, report.fallback, key=f"{report.key}-brief"))

    def _send(self, request: Send) -> Steps[Answer]:
        attempt, may_have_arrived, patience = 0, False, self.longest_wait
        while True:
            pause = FIRST_BACKOFF_SECONDS * 2**attempt * random.uniform(0.5, 1)  # noqa: S311 - jitter
            pause = min(pause, LONGEST_BACKOFF_SECONDS)
            try:
                response: Response = yield request
            except NoResponse as error:
                cause = str(error)
                may_have_arrived |= not error.unsent
            else:
                if response.status < 500 and response.status not in (408, 429):
                    return _read(response)
                cause = f"HTTP {response.status}"
                if asked := _retry_after(response):  # a retry that came sooner would add load
                    cause, pause = f"{cause}, retry after {asked:.0f} s", asked
                    patience -= asked
                    # An erasure's hold is no failure, so only its length can use up the retries.
                    # A poll is left to its caller, who has a deadline of their own.
                    if request.method == "POST" and _HELD in response.content and self.retries:
                        attempt -= 1
                may_have_arrived |= response.status not in _NOT_PROCESSED
            if attempt >= self.retries or patience < 0:
                message = f"Pratique did not answer ({cause}), so this is refused."
                raise Unanswered(message) if may_have_arrived else Unavailable(message)
            attempt += 1
            yield Sleep(pause)


def unless_not_found(steps: Steps[T]) -> Steps[T | None]:
    """Run the steps, or return None on a 404: a transcript may name another agent's run or call."""
    try:
        return (yield from steps)
    except ApiError as error:
        if error.status != 404 or error.code == "run_expired":  # its context must not be shed
            raise
    return None


def _is_final(error: BaseException) -> bool:
    """Whether resending a report is useless. A proxy's error has no code, and may be temporary."""
    if not isinstance(error, ApiError):
        return isinstance(error, RunPaused)
    return error.status in INVALID_OR_TOO_LARGE or (bool(error.code) and error.status != 401)


def _read(response: Response) -> Answer:
    try:
        body = json.loads(response.content)
    except ValueError:
        body = None
    status = response.status
    if not 200 <= status < 300:
        problem = body if isinstance(body, dict) else {}
        if problem.get("code") == "run_paused":
            raise RunPaused()
        detail = problem.get("detail") or f"HTTP {status}, not from Pratique's API. Check the URL."
        kind = Superseded if problem.get("code") == "superseded" else ApiError
        raise kind(detail, status, problem)
    if not isinstance(body, dict):
        raise Unavailable("The answer is not from Pratique's API. Check the URL.")
    return Answer(body, "idempotent-replayed" in response.headers, _retry_after(response))


def _retry_after(response: Response) -> float | None:
    """Return the seconds that the response asks to wait. A proxy may state them as a date."""
    if not (stated := response.headers.get("retry-after", "")) or stated.isdecimal():
        return float(stated) if stated else None
    from email.utils import mktime_tz, parsedate_tz  # here, as it slows the hook's start

    date = parsedate_tz(stated)
    return max(mktime_tz(date) - time.time(), 0) if date else None
