"""The one run that spans all fronted servers.

A gateway cannot tell a new chat from its own restart in the middle of one. So the run belongs to
the key's agent, the user and the conversation's name, and every process with those finds it again.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pratique_client import ApiError, AsyncPratique, AsyncRun, Source
from pratique_client._transport.session import stable_key

DEFAULT_CONVERSATION = "mcp-gateway"
UNSEEN = "The MCP gateway cannot see pasted text, attachments or the host's own tools."
PAUSED = (
    "This conversation has seen material that was later quarantined, so nothing more can run in "
    "it. The user must open a new chat, and start the gateway with another --conversation."
)
CHANGED = (
    "This conversation began with another --address or --plan-value. Restore those, or open a new "
    "chat and start the gateway with another --conversation."
)


@dataclass(frozen=True)
class Identity:
    """Whose run the gateway uses. It is fixed at start, and no request can change it."""

    user: str
    conversation: str
    gateway: str
    start_clean: bool = False
    addresses: Sequence[str] = ()
    plan_values: Mapping[str, str] = field(default_factory=dict)


class Conversation:
    def __init__(self, pratique: AsyncPratique, identity: Identity) -> None:
        self.pratique, self.identity = pratique, identity
        self._run: AsyncRun | None = None
        self._outbox: list[Source] = []
        self._recording = asyncio.Lock()

    async def run(self) -> AsyncRun:
        """Return the run, after recording all that the model was shown. Raises if that fails."""
        if not self._run:
            run = await self._start()
            if not self.identity.start_clean:
                # With the run's id in it, quarantining this text stops no other run.
                await run.content("history", Source(f"{UNSEEN} ({run.id})"), key="unseen")
            self._run = run
        async with self._recording:
            while self._outbox:
                await _record_once(self._run, self._outbox[0])
                del self._outbox[0]
        return self._run

    async def _start(self) -> AsyncRun:
        who = self.identity
        run = self.pratique.run(
            who.user, addresses=who.addresses, plan_values=who.plan_values, key=who.conversation
        )
        try:
            await run.start()
        except ApiError as error:
            if error.code != "idempotency_key_reused":
                raise
            raise ApiError(CHANGED, error.status, error.problem) from None
        return run

    def defer(self, source: Source) -> None:
        """Have a listing recorded before the next decision."""
        self._outbox.append(source)

    async def record_listing(self, source: Source) -> None:
        await _record_once(await self.run(), source)

    async def record(self, *sources: Source, audience: Sequence[str] | None) -> None:
        await (await self.run()).content("retrieval", *sources, audience=audience)


async def _record_once(run: AsyncRun, source: Source) -> None:
    """Record a listing under a key made from its text, as hosts ask for the same lists often."""
    await run.content("retrieval", source, private=False, key=stable_key(source.uri, source.text))
