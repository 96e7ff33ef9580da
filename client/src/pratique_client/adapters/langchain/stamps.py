"""Stamps: signatures that tell the messages that a run has recorded from all others.

A transcript can come from anywhere: a browser, an old checkpoint, another node. So each message
that passes the middleware is signed with the agent's key. A message without a valid stamp is
untrusted history.
"""

import hashlib
import hmac
import json
import uuid
from typing import TypeVar

from langchain_core.messages import BaseMessage

from pratique_client._transport.session import Session
from pratique_client.runs import Run

M = TypeVar("M", bound=BaseMessage)

FIELD = "pratique"
_SIGNED = (
    "id",
    "type",
    "name",
    "content",
    "additional_kwargs",
    "tool_calls",
    "invalid_tool_calls",
    "tool_call_id",
)


def fingerprint(message: BaseMessage) -> str:
    signed = [getattr(message, name, None) for name in _SIGNED]
    return hashlib.sha256(json.dumps(signed, sort_keys=True, default=str).encode()).hexdigest()


def stamped(run: Run, message: M) -> M:
    """Return a stamped copy, as the caller may use the same message in other threads."""
    message = message.model_copy(update={"id": message.id or str(uuid.uuid4())})
    stamp = f"{run.id}.{_signature(run.session, run.id, message)}"
    message.response_metadata = {**message.response_metadata, FIELD: stamp}
    return message


def run_of(session: Session, message: BaseMessage) -> str | None:
    """Return the id of the run that stamped the message, or None if it has no valid stamp."""
    run_id, _, given = str(message.response_metadata.get(FIELD)).partition(".")
    expected = _signature(session, run_id, message)
    return run_id if given.isascii() and hmac.compare_digest(given, expected) else None


def _signature(session: Session, run_id: str, message: BaseMessage) -> str:
    return session.driver.sign(json.dumps(["message", run_id, fingerprint(message)]))
