"""Changes in calls' states: reading the feed, and verifying a webhook."""

import base64
import hmac
import json
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field

from pratique_client._transport.session import Session, parse
from pratique_client._transport.steps import Sleep, Steps, step
from pratique_client._transport.watching import NOW, PAGE_SIZE, POLL_SECONDS
from pratique_client.models import Json

WEBHOOK_SECONDS = 300  # an older webhook may be a recording
_REVIEW_ENDS = ("approved", "rejected", "denied", "expired", "cancelled", "unknown")


@dataclass(frozen=True)
class Event:
    """A call entered a state. `type` is, for example, "call.approved". `id` is also a cursor."""

    id: str
    type: str
    at: str
    call: str
    run: str
    user: str
    metadata: Json = field(default_factory=dict)

    @property
    def ends_review(self) -> bool:
        """Whether a conversation that is paused on this call can now go on."""
        return self.type.removeprefix("call.") in _REVIEW_ENDS

    @staticmethod
    def from_webhook(body: bytes, headers: Mapping[str, str], secret: str) -> "Event | None":
        """Verify a webhook and return its event, or None for another message, such as a test.

        Raises `ValueError` unless it was signed with `secret` in the last five minutes.
        """
        given = {name.lower(): value for name, value in headers.items()}
        id, at, signatures = (
            given.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature")
        )
        if not (key := base64.b64decode(secret.removeprefix("whsec_") + "==")):
            raise ValueError("The webhook's secret is empty.")
        digest = hmac.digest(key, f"{id}.{at}.".encode() + body, "sha256")
        expected = b"v1," + base64.b64encode(digest)
        if not any(hmac.compare_digest(each.encode(), expected) for each in signatures.split()):
            raise ValueError("The webhook is not signed with this secret.")
        if abs(time.time() - int(at)) > WEBHOOK_SECONDS:
            raise ValueError("The webhook is too old, or a clock is wrong.")
        message = json.loads(body)
        return parse(Event, message["data"]) if message["data"].get("id") == id else None


@dataclass(frozen=True)
class EventPage:
    """Events in order, and the cursor from which to go on."""

    events: list[Event]
    cursor: str


def read(session: Session, cursor: str | None, wait: float = 0) -> Steps[EventPage]:
    """Return the next events after `cursor`. If there are none, wait up to `wait` seconds."""
    deadline = time.monotonic() + wait
    while True:
        answer = yield from session.get("events", cursor=cursor or "", limit=PAGE_SIZE)
        page = EventPage([parse(Event, each) for each in answer["events"]], answer["cursor"])
        cursor, left = page.cursor, deadline - time.monotonic()
        if page.events or (left <= 0 and not answer["more"]):
            return page
        if not answer["more"]:
            yield Sleep(min(POLL_SECONDS, left))


class Follower:
    """The feed without an end, for `for` or `async for`. After an error, iterate it again."""

    def __init__(self, session: Session, cursor: str | None) -> None:
        self._session, self.cursor = session, cursor

    def __iter__(self) -> Iterator[Event]:
        while True:
            yield from self._advance(self._session.driver.run(self._next()))

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            for event in self._advance(await self._session.driver.arun(self._next())):
                yield event

    def _next(self) -> Steps[EventPage]:
        return read(self._session, self.cursor, 0 if self.cursor == NOW else POLL_SECONDS * 60)

    def _advance(self, page: EventPage) -> Iterator[Event]:
        for event in page.events:
            self.cursor = event.id
            yield event
        self.cursor = page.cursor


class Feed:
    """The methods that read events, which the agent's client and the application's share."""

    session: Session

    @step
    def events(self, cursor: str | None = None, *, wait: float = 0) -> Steps[EventPage]:
        """Return the next events, waiting up to `wait` seconds if there are none yet.

        `cursor` is the last page's, an event's id, "now", or None for the start. One that a restore
        has undone raises `ApiError`, with the code "cursor_lost".
        """
        return read(self.session, cursor, wait)

    def follow(self, cursor: str | None = NOW) -> Follower:
        """Return the events after `cursor`, without an end, for `for` or `async for`."""
        return Follower(self.session, cursor)
