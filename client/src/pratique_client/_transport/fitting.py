"""Cutting and splitting text so that each report fits the service's limits."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pratique_client._transport import audiences
from pratique_client.models import Json, Source, timestamp

SOURCE_CHARS = 1_000_000
SOURCES_PER_REPORT = 100
URI_CHARS = 4096
RECEIPT_BYTES = 2000
TEXT_BYTES = 4_000_000  # of a body's 4 MiB, leaving room for field names
FALLBACK_BYTES = 10_000  # for a second try, if a proxy's limit is below the service's


def encoded(value: Any) -> bytes:
    """Return a request's body. A lone surrogate, which UTF-8 cannot hold, becomes its escape."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def pieces(sources: Sequence[Source], limit: int = TEXT_BYTES) -> list[Json]:
    """Return the sources in the API's form, cutting the longest until all fit in `limit` bytes."""
    max_chars = SOURCE_CHARS
    while max_chars and sum(_size(each, max_chars) for each in sources) > limit:
        max_chars = max_chars * 3 // 4
    return [_piece(each, max_chars) for each in sources]


def batches(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """Split sources into batches that each fit one report, so that none is cut to make room."""
    batch: list[Source] = []
    used = 0
    for source in sources:
        size = _size(source, SOURCE_CHARS)
        if batch and (len(batch) == SOURCES_PER_REPORT or used + size > TEXT_BYTES):
            yield batch
            batch, used = [], 0
        batch.append(source)
        used += size
    if batch:
        yield batch


def message(source: Source, pasted: Sequence[str], limit: int = TEXT_BYTES) -> Json:
    """Return a message's `text`, `uri` and `pasted`, and `truncated` if it had to be cut."""
    [piece] = pieces([source], limit)
    parts = list(pasted)
    if (
        piece["truncated"]
        or len(parts) > SOURCES_PER_REPORT
        or len(encoded([piece, parts])) > limit
    ):
        [piece] = pieces([source], limit // 2 if parts else limit)  # a paste is sent twice
        parts = _pasted_in(piece["text"], source.text, parts)
    if not piece["truncated"]:
        del piece["truncated"]  # a retry must equal the body that an older client sent
    return {**piece, "pasted": parts}


def _pasted_in(kept: str, whole: str, pasted: Sequence[str]) -> list[str]:
    """Return the single span of `kept` that runs from the first paste to the last.

    When in doubt, more text counts as pasted. A paste that was cut off altogether marks the last
    character kept, so that the message stays untrusted. A paste that cannot be found marks the
    whole message.
    """
    spans = [
        (start, whole.rindex(part) + len(part))
        if (start := whole.find(part)) >= 0
        else (0, len(whole))
        for part in set(pasted) - {""}
    ]
    if not spans:
        return []
    starts, ends = zip(*spans, strict=True)
    return [kept[min(*starts, len(kept) - 1) : max(ends)]]


def _piece(source: Source, max_chars: int) -> Json:
    text, uri = source.text[:max_chars], source.uri[: min(max_chars, URI_CHARS)]
    truncated = source.truncated or len(source.text) > max_chars
    piece = {"text": text, "uri": uri, "truncated": truncated, **audiences.field(source.audience)}
    return piece | {"at": timestamp("at", source.at)} if source.at else piece


def _size(source: Source, max_chars: int) -> int:
    piece = _piece(source, max_chars)
    return len(encoded([piece["text"], piece["uri"], *piece.get("audience", ())]))
