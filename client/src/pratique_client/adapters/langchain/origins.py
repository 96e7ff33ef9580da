"""Telling which run has recorded a message.

A transcript can come from anywhere: a browser, an old checkpoint, another node. So a run marks the
fingerprint of each message that it has recorded, and writes its id on the message. Anyone can write
that id: it only says which run's marks to look in.
"""

import hashlib
import hmac
import json
import re
import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeVar

from langchain_core.messages import BaseMessage

from pratique_client._transport.session import Session, unless_not_found
from pratique_client._transport.steps import Steps
from pratique_client.adapters.transcript import CACHED_RUNS, Transcript
from pratique_client.runs import Run

M = TypeVar("M", bound=BaseMessage)

FIELD = "pratique"  # in a message's `response_metadata`
SIGNATURE = "pratique_signature"  # there too, on a message that calls tools
BLOTTED = "pratique_blotted"  # there too, once an erasure has changed the message
_RUN_ID = re.compile("run_[0-9a-z]{1,64}")
_CONTENTS = ("content", "additional_kwargs", "tool_calls", "invalid_tool_calls", "tool_call_id")

transcript_of = lru_cache(CACHED_RUNS)(Transcript)


def fingerprint(message: BaseMessage) -> str:
    fields = [getattr(message, name, None) for name in ("id", "type", "name", *_CONTENTS)]
    return hashlib.sha256(json.dumps(fields, sort_keys=True, default=str).encode()).hexdigest()


def stamped(run: Run, message: M) -> M:
    """Return a copy that has an id and names the run, as other threads may share the message."""
    id, metadata = message.id or str(uuid.uuid4()), {**message.response_metadata, FIELD: run.id}
    return message.model_copy(update={"id": id, "response_metadata": metadata})


def mark(run: Run, *messages: M, sign: bool = False) -> Steps[list[M]]:
    """Mark messages as recorded by the run, and return them stamped.

    With `sign`, a message that calls tools is signed with the agent's key instead. That vouches
    for it until its mark is set with the calls' decision, which saves a request.
    """
    copies = [stamped(run, each) for each in messages]
    keys = []
    for each in copies:
        if sign and getattr(each, "tool_calls", None):
            each.response_metadata[SIGNATURE] = _signature(run.session, run.id, fingerprint(each))
        else:
            keys.append(fingerprint(each))
    yield from transcript_of(run.session, run.id).mark(dict.fromkeys(keys, ""))
    return copies


def mark_due(run: Run, message: BaseMessage) -> dict[str, str]:
    """Return the mark that a message of this run still needs, if it was only signed."""
    metadata = message.response_metadata
    is_signed = SIGNATURE in metadata and metadata.get(FIELD) == run.id
    return {fingerprint(message): ""} if is_signed else {}


def runs_of(session: Session, messages: Sequence[BaseMessage]) -> Steps[list[str | None]]:
    """Return the id of the run that recorded each message, or None if no run confirms it."""
    claims = [(str(each.response_metadata.get(FIELD)), fingerprint(each)) for each in messages]
    confirmed = {
        claim
        for claim, each in zip(claims, messages, strict=True)
        if _is_signed(session, *claim, str(each.response_metadata.get(SIGNATURE, "")))
    }
    for run_id in filter(_RUN_ID.fullmatch, {named for named, _ in claims}):
        keys = [key for named, key in claims if named == run_id and (named, key) not in confirmed]
        found = yield from unless_not_found(transcript_of(session, run_id).marked(keys))
        confirmed |= {(run_id, key) for key in found or ()}
    return [claim[0] if claim in confirmed else _signer(session, *claim) for claim in claims]


def _signer(session: Session, stamp: str, fingerprint: str) -> str | None:
    """Return the run in a valid stamp, "run.signature", which client 0.1.0 wrote for a mark."""
    run_id, _, given = stamp.partition(".")
    return run_id if _is_signed(session, run_id, fingerprint, given) else None


def _is_signed(session: Session, run_id: str, fingerprint: str, given: str) -> bool:
    if not (given and given.isascii()):
        return False
    return hmac.compare_digest(given, _signature(session, run_id, fingerprint))


def _signature(session: Session, run_id: str, fingerprint: str) -> str:
    return session.driver.sign(json.dumps(["message", run_id, fingerprint]))
