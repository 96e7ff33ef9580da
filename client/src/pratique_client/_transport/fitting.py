"""Cutting and splitting text so that each report fits the service's limits."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pratique_client.models import Json, Source

SOURCE_CHARS = 1_000_000
SOURCES_PER_REPORT = 100
URI_CHARS = 4096
RECEIPT_BYTES = 2000
TEXT_BYTES = 4_000_000  # of a body's 4 MiB, leaving room for field names
BRIEF_BYTES = 10_000  # for a second try, if a proxy in between takes less than the service does


def encoded(value: Any) -> bytes:
    """Return a request's body. A lone surrogate, which UTF-8 cannot hold, becomes its escape."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def pieces(sources: Sequence[Source], room: int = TEXT_BYTES) -> list[Json]:
    """Return the sources as the API takes them, with the longest cut until all fit in `room`."""
    most = SOURCE_CHARS
    while most and sum(_size(each, most) for each in sources) > room:
        most = most * 3 // 4
    return [_piece(each, most) for each in sources]


def batches(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """Split sources into as many reports as it takes for none to be cut for another's sake."""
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


def message(source: Source, pasted: Sequence[str], room: int = TEXT_BYTES) -> Json:
    """Return a message's `text`, `uri` and `pasted`, and `truncated` if it had to be cut."""
    [piece] = pieces([source], room)
    parts = list(pasted)
    if piece["truncated"] or len(parts) > SOURCES_PER_REPORT or len(encoded([piece, parts])) > room:
        [piece] = pieces([source], room // 2 if parts else room)  # a paste is sent twice
        parts = _pasted_in(piece["text"], source.text, parts)
    if not piece["truncated"]:
        del piece["truncated"]  # so that a message's key still fits what an older client sent
    return {**piece, "pasted": parts}


def _pasted_in(kept: str, whole: str, pasted: Sequence[str]) -> list[str]:
    """Return one part of `kept` that runs from the first paste to the last.

    In doubt, more counts as pasted. A paste that was cut off altogether marks the last character
    kept, so that the message is still untrusted, and one that cannot be found marks all of it.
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


def _piece(source: Source, most: int) -> Json:
    text, uri = source.text[:most], source.uri[: min(most, URI_CHARS)]
    return {"text": text, "uri": uri, "truncated": source.truncated or len(source.text) > most}


def _size(source: Source, most: int) -> int:
    piece = _piece(source, most)
    return len(encoded([piece["text"], piece["uri"]]))
