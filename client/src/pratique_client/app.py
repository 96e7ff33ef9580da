"""The client for an application: the back end that signs users in, and speaks for one at a time.

It holds an app key, which can approve. So keep it out of the process that runs the model.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pratique_client._transport.session import parse, route
from pratique_client._transport.steps import Awaiting, Blocking, Steps, step
from pratique_client.client import connect
from pratique_client.events import Feed
from pratique_client.memory.records import (
    Change,
    Forgetting,
    Memory,
    RecordRef,
    Stored,
    change_shown,
    read,
)
from pratique_client.models import HasId, Json, id_of

T = TypeVar("T")


@dataclass(frozen=True)
class Approval:
    """A call that waits for a user. `evidence` says what it does and where its values came from.

    `grant` is a proposal to allow the like, if there is one. Show the calls that it `settles`, its
    `warning`, and its `sentence` beside a box that is not ticked.
    """

    id: str
    version: int
    tool: str
    arguments: Json
    evidence: Json
    grant: Json | None = None
    content: Json = field(default_factory=dict)  # texts that it acts on, such as a diff: show them


@dataclass(frozen=True)
class Grant:
    """What a user has allowed for the rest of a conversation. `description` says it in words."""

    id: str
    run: str
    tool: str
    description: str
    uses: int
    used: int
    expires_at: str
    live: bool


@dataclass(frozen=True)
class Reviewed:
    """A call after a verdict. It is still `queued` if an edit made it need another approval."""

    id: str
    version: int
    state: str


@dataclass(frozen=True)
class Link:
    """The address of a page on which one user decides one call. Never show it to a model."""

    url: str
    expires_at: str


class BaseApp(Feed):
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 10,
        retries: int = 3,
        **http: Any,
    ) -> None:
        """Connect to `url` with an app `key`. They default to $PRATIQUE_URL and $PRATIQUE_APP_KEY.

        The other arguments are as for `Pratique`.
        """
        self.session = connect(self, url, key, "PRATIQUE_APP_KEY", timeout, retries, http)

    @step
    def approvals(self, user: str) -> Steps[list[Approval]]:
        """Return the calls that wait for this user's answer."""
        found = yield from self.session.pages("approvals", "calls", user=user)
        return [parse(Approval, each) for each in found]

    @step
    def approve(
        self,
        call: HasId | str,
        *,
        user: str,
        version: int,
        arguments: Mapping[str, Any] | None = None,
        grant: Mapping[str, Any] | None = None,
    ) -> Steps[Reviewed]:
        """Approve the `version` that the user was shown or, with `arguments`, their edit of it.

        `grant` also allows the like: pass `Approval.grant` if the user accepted it.
        Raises `ApiError` with status 409 if the call has since changed or been decided.
        """
        given = {"arguments": arguments, "grant": grant}
        more = {name: dict(value) for name, value in given.items() if value is not None}
        return self._review(call, user=user, verdict="approve", version=version, **more)

    @step
    def reject(
        self,
        call: HasId | str,
        *,
        user: str,
        version: int,
        reason: str = "",
        stop_asking: bool = False,
    ) -> Steps[Reviewed]:
        """Reject the `version` that the user was shown. The model is told `reason`.

        With `stop_asking`, this tool's later calls to the same recipients are denied unasked.
        """
        more = {"reason": reason, "stop_asking": stop_asking}
        return self._review(call, user=user, verdict="reject", version=version, **more)

    @step
    def link(self, call: HasId | str, *, user: str) -> Steps[Link]:
        """Return a link with which this user can decide the call, without signing in."""
        answer = yield from self.session.post(route("calls", id_of(call), "link"), {"user": user})
        return parse(Link, answer.body)

    @step
    def grants(self, user: str) -> Steps[list[Grant]]:
        """Return this user's grants that are not spent, expired or revoked."""
        found = yield from self.session.pages("grants", "grants", user=user)
        return [parse(Grant, each) for each in found]

    @step
    def revoke(self, grant: HasId | str, *, user: str) -> Steps[Grant]:
        """End one of this user's grants at once."""
        path = route("grants", id_of(grant), "revoke")
        return parse(Grant, (yield from self.session.post(path, {"user": user})).body)

    @step
    def memories(self, user: str, *, waiting: bool = False) -> Steps[list[Memory]]:
        """Return what is kept about this user or, with `waiting`, only what awaits their answer."""
        found = yield from self.session.pages("memories", "records", user=user, waiting=waiting)
        return [read(Memory, each) for each in found]

    @step
    def confirm(
        self, memory: RecordRef, *, user: str, confirmed: bool = True, change: Change | None = None
    ) -> Steps[Stored]:
        """Pass on the user's answer about a memory that waits to be stored or forgotten.

        If `memory` is only an id, give the `change` that the user was shown.
        """
        verb = "confirm" if confirmed else "decline"
        return self._change(Stored, memory, verb, user=user, **change_shown(memory, change))

    @step
    def correct(self, memory: RecordRef, text: str, *, user: str) -> Steps[Stored]:
        """Replace a fact's text, or a preference's value, with what the user typed."""
        return self._change(Stored, memory, "correct", user=user, text=text)

    @step
    def forget(self, memory: RecordRef, *, user: str) -> Steps[Forgetting]:
        """Erase one of the user's memories, with its earlier versions. A refusal is returned."""
        return self._change(Forgetting, memory, "forget", user=user)

    def _change(self, shape: type[T], memory: RecordRef, verb: str, **body: Any) -> Steps[T]:
        answer = yield from self.session.post(route("memories", id_of(memory), verb), body)
        return read(shape, answer.body)

    def _review(self, call: HasId | str, **body: Any) -> Steps[Reviewed]:
        answer = yield from self.session.post(route("calls", id_of(call), "review"), body)
        return parse(Reviewed, answer.body)


class App(Blocking, BaseApp):
    """The synchronous client for an application. Threads may share one instance."""

    def close(self) -> None:
        self.session.driver.close()

    def __enter__(self) -> App:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncApp(Awaiting, BaseApp):
    """The asyncio client, with the methods of `App`. Use an instance in one event loop."""

    async def close(self) -> None:
        await self.session.driver.aclose()

    async def __aenter__(self) -> AsyncApp:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
