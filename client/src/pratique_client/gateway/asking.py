"""Putting a waiting call to the user in the host's own prompt, which the model cannot answer."""

import re
import secrets
import unicodedata
from collections.abc import Iterator
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from pratique_client import ApiError, InvalidCall, PratiqueError
from pratique_client._transport.session import logger, parse
from pratique_client.app import Approval, AsyncApp
from pratique_client.gateway.calling import META, STATUS, Calls

Answer = types.CallToolResult | types.InputRequiredResult

LAPSED = f"That question is no longer open. Ask {STATUS} what became of the call."
# A field to fill in, as some hosts accept an empty form without showing it.
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Run this call"}},
    "required": ["approve"],
}
_CAN_ASK = types.ClientCapabilities(
    elicitation=types.ElicitationCapability(form=types.FormElicitationCapability())
)
# Python calls these printable, but they draw nothing.
_BLANK = re.compile("FILLER|VARIATION SELECTOR|GRAPHEME JOINER|PATTERN BLANK|VOWEL INHERENT")


class Asking:
    def __init__(self, calls: Calls, app: AsyncApp | None) -> None:
        self.calls, self.app, self.user = calls, app, calls.conversation.identity.user
        # The id and version of each call that was shown, by a token that only the host gets.
        self._shown: dict[str, tuple[str, int]] = {}

    async def ask(self, host: ServerRequestContext[Any], answer: types.CallToolResult) -> Answer:
        """Return the answer to a call or, if it waits for the user, what comes of asking them."""
        call = (answer.meta or {}).get(META, {})
        if call.get("state") != "queued" or not host.session.check_client_capability(_CAN_ASK):
            return answer
        approval = await self._approval(call["id"])
        if not approval or (approval.id, approval.version) in self._shown.values():
            return answer  # once is enough, however often the model asks for the status
        token = secrets.token_urlsafe()
        self._shown[token] = (approval.id, approval.version)
        if host.protocol_version in MODERN_PROTOCOL_VERSIONS:  # it calls again, with the reply
            form = types.ElicitRequestFormParams(message=question(approval), requested_schema=_FORM)
            requests: types.InputRequests = {"approval": types.ElicitRequest(params=form)}
            return types.InputRequiredResult(input_requests=requests, request_state=token)
        try:
            reply = await host.session.elicit_form(question(approval), _FORM, host.request_id)
        except (MCPError, ValidationError) as error:
            logger.warning("The host did not ask the user: %s", error)
            return answer
        return await self.ask(host, await self.answered(token, {"approval": reply}))

    async def answered(self, token: str, replies: Any) -> types.CallToolResult:
        """Give the user's verdict on the version that they saw, and return the call's result."""
        if not self.app or token not in self._shown:
            raise InvalidCall(LAPSED)
        (id, version), reply = self._shown[token], (replies or {}).get("approval")
        action = getattr(reply, "action", "cancel")
        form = getattr(reply, "content", None) or {}
        approves = form.get("approve") if action == "accept" else None
        try:
            if approves is True:
                await self.app.approve(id, user=self.user, version=version)
            elif approves is False or action == "decline":
                await self.app.reject(id, user=self.user, version=version)
        except PratiqueError as error:  # the call has changed or been decided, as its status says
            logger.warning("The user's answer did not count: %s", error)
        return await self.calls.status(id, seconds=None)

    async def key_faults(self) -> list[str]:
        """Return what is wrong with the app key, if there is one."""
        try:
            await self._waiting()
            if self.app:
                await self.app.approvals(self.user)
        except ApiError:
            return [f"PRATIQUE_APP_KEY is not an app key that is bound to {self.user!r}"]
        return []

    async def _approval(self, id: str) -> Approval | None:
        try:
            waiting = await self._waiting()
        except PratiqueError as error:
            logger.warning("PRATIQUE_APP_KEY cannot speak for %r: %s", self.user, error)
            return None
        return next((each for each in waiting if each.id == id), None)

    async def _waiting(self) -> list[Approval]:
        """List the user's calls without naming them, which only a key bound to a user may do."""
        if not self.app:
            return []
        session = self.app.session
        found = await session.driver.arun(session.pages("approvals", "calls"))
        return [parse(Approval, each) for each in found]


def question(approval: Approval) -> str:
    """Return the prompt's text. What the model wrote is fenced, as hosts may render markdown."""
    body = "\n".join(map(_visible, _lines(approval)))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"Pratique asks whether this call may run.\n\n{fence}\n{body}\n{fence}"


def _lines(approval: Approval) -> Iterator[str]:
    yield approval.tool
    for value in approval.evidence["values"]:
        yield from _named(value["name"] + " (default)" * value["default"], value["text"])
        for note in value["notes"]:
            if note["warning"]:
                yield f"  ! {note['mention']}: {note['sentence']}".replace("! : ", "! ", 1)
    for name, text in approval.content.items():
        yield from _named(f"[{name}]", text)


def _named(name: str, text: str) -> list[str]:
    """Return a value's lines, each marked so that none can pass for another value."""
    if "\n" not in text:
        return [f"{name}: {text}"]
    return [f"{name}:", *(f"  | {line}" for line in text.split("\n"))]


def _visible(line: str) -> str:
    """Spell out the characters that draw nothing, break the line or steer a terminal."""
    return "".join(
        each
        if each == "\t" or (each.isprintable() and not _BLANK.search(unicodedata.name(each, "")))
        else f"⟦U+{ord(each):04X}⟧"
        for each in line
    )
