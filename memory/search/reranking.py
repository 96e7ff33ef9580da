"""Ordering the best matches with a cross-encoder, which reads the query with each of them."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from memory.models import SearchEntry
from memory.search.dialogue import Usable
from memory.search.postings import Match

if TYPE_CHECKING:  # the `embeddings` extra may be missing
    from fastembed.rerank.cross_encoder import TextCrossEncoder

log = logging.getLogger(__name__)

MATCHES = 30
CHARS = 1000  # of a record, and of the query: the model's time grows faster than their length


def reranked(
    model: "TextCrossEncoder", query: str, page: list[Match], usable: Usable
) -> list[Match]:
    """Order the best usable matches by the sum of their score and the model's, both scaled."""
    allowed = usable([match.record_id for match in page[: 2 * MATCHES]])
    texts = dict(SearchEntry.objects.filter(record_id__in=allowed).values_list("record_id", "text"))
    best = [match for match in page if match.record_id in texts][:MATCHES]
    if len(best) < 2:
        return page
    try:  # one at a time, as a batch is padded to its longest text
        judged = list(model.rerank(query[:CHARS], [texts[m.record_id][:CHARS] for m in best], 1))
    except Exception:  # ONNX Runtime's errors share no other base
        log.exception("Searching without the cross-encoder. It failed on a query.")
        return page
    sums = map(sum, zip(_scaled([match.score for match in best]), _scaled(judged), strict=True))
    order = dict(zip(best, sums, strict=True))
    ranked = iter(sorted(best, key=lambda match: -order[match]))
    return [next(ranked) if match in order else match for match in page]


def _scaled(scores: Sequence[float]) -> list[float]:
    low, high = min(scores), max(scores)
    return [(score - low) / (high - low or 1) for score in scores]
