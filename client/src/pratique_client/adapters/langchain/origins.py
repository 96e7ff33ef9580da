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
_RUN_ID = re.compile("run_[0-9a-z]{1,64}")
_CONTENTS = ("content", "additional_kwargs", "tool_calls", "invalid_tool_calls", "tool_call_id")

transcript_of = lru_cache(CACHED_RUNS)(Transcript)


def fingerprint(message: BaseMessage) -> str:
    fields = [getattr(message, name, None) for name in ("id", "type", "name", *_CONTENTS)]
    return hashlib.sha256(json.dumps(fields, sort_keys=True, default=str).encode()).hexdigest()


def mark(run: Run, *messages: M) -> Steps[list[M]]:
    """Mark messages as recorded by the run. Return copies, as other threads may share a message."""
    copies = [each.model_copy(update={"id": each.id or str(uuid.uuid4())}) for each in messages]
    for each in copies:
        each.response_metadata = {**each.response_metadata, FIELD: run.id}
    yield from transcript_of(run.session, run.id).mark(dict.fromkeys(map(fingerprint, copies), ""))
    return copies


def runs_of(session: Session, messages: Sequence[BaseMessage]) -> Steps[list[str | None]]:
    """Return the id of the run that recorded each message, or None if no run confirms it."""
    claims = [(str(each.response_metadata.get(FIELD)), fingerprint(each)) for each in messages]
    confirmed = set()
    for run_id in filter(_RUN_ID.fullmatch, {named for named, _ in claims}):
        keys = [key for named, key in claims if named == run_id]
        found = yield from unless_not_found(transcript_of(session, run_id).marked(keys))
        confirmed |= {(run_id, key) for key in found or ()}
    return [claim[0] if claim in confirmed else _signer(session, *claim) for claim in claims]


def _signer(session: Session, stamp: str, fingerprint: str) -> str | None:
    """Return the run in a valid stamp, "run.signature", which client 0.1.0 wrote for a mark."""
    run_id, _, given = stamp.partition(".")
    expected = session.driver.sign(json.dumps(["message", run_id, fingerprint]))
    return run_id if given.isascii() and hmac.compare_digest(given, expected) else None
