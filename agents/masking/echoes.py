"""Secret arguments that a tool repeats in its result.

They are masked as the result is stored, so no page, export, detector or memory ever has them.
What was masked stays with the call's arguments, and only the agent gets it back.
"""

from collections.abc import Sequence
from typing import Any

from agents.masking import credentials
from agents.masking.spellings import DOT, Secrets, overwritten
from agents.models import Call, Source
from agents.text import digest


def mask(call: Call, sources: Sequence[Source], secrets: Secrets) -> None:
    """Mask the text and URI of a call's results. The caller saves the call and the sources.

    Each text keeps its length, and each source keeps the keys by which a quarantine finds its URI.
    """
    for source in sources:
        source.uri = source.uri if source.uri.startswith("pratique:") else secrets(source.uri)
        if found := secrets.find(source.text):
            call.echoes[source.id] = [*call.echoes.get(source.id, ()), *found]
            text = overwritten(source.text, {at: DOT * len(each) for at, each in found})
            # A plain digest would confirm a guess at a short secret. An erasure leaves a keyed one.
            if source.has_plain_digest:
                source.digest = digest(text)
            source.text = text


def masked_receipt(call: Call, receipt: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    """Mask a receipt, except the ids by which a worker's call is looked up at its receiver."""
    ids = () if call.executor == "harness" else ("connector", "message_id", "idempotency_key")
    return dict(credentials.masked(secrets(receipt))) | {
        name: receipt[name] for name in ids if name in receipt
    }


def as_reported(source: Source) -> str:
    """Return a source's text with its secrets, for the agent. Erased text stays erased."""
    return overwritten(source.text, _masked_in(source))


def as_stored(passage: str, source: Source) -> str:
    """Return a passage that the agent quotes from a source, masked as that source is."""
    return str(credentials.masked(Secrets(_masked_in(source).values())(passage)))


def _masked_in(source: Source) -> dict[int, str]:
    text = source.text
    found = source.call.echoes.get(source.id, ()) if DOT in text and source.call else ()
    found = [*found, *credentials.unsealed(source)]
    return {at: each for at, each in found if text.startswith(DOT * len(each), at)}
