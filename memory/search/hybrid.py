"""Keywords and meaning in one ranking. Importing this needs the `embeddings` extra."""

import logging
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from agents.db.bulk import Among
from memory.models import SearchEntry
from memory.search.model import Model
from memory.search.postings import Keywords, Match
from memory.search.vectors import Neighbours, Vector, unit

log = logging.getLogger(__name__)

# Some record is always nearest, and recalling it can taint the run. So a record that shares no word
# with the query needs at least this cosine.
RELATED = 0.2

_encoders = ThreadPoolExecutor(thread_name_prefix="query-encoder")


class _ModelFailed(Exception):
    pass


def ranking(
    model: Model, namespace_ids: Sequence[str], terms: Collection[str], query: str
) -> Callable[[int], list[Match]]:
    """Return a function from a limit to the best matches. The model runs on another thread."""
    vector = _encoders.submit(_encode, model, query)
    keywords = Keywords.weigh(namespace_ids, terms)
    return partial(_best, keywords, Neighbours(model.fingerprint, namespace_ids, vector))


def _encode(model: Model, query: str) -> Vector:
    try:
        [vector] = model.encoder.query_embed(query)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise _ModelFailed from error
    return unit(vector)


def _best(keywords: Keywords, neighbours: Neighbours, limit: int) -> list[Match]:
    """Rank by the sum of the keyword score and the cosine, each scaled to run from 0 to 1."""
    matches = keywords.best(limit)
    try:
        cosines = neighbours.similarities(nearest=limit, including=[m.entry_id for m in matches])
    except _ModelFailed:
        log.exception("Searching by keyword only. The embedding model failed on a query.")
        return matches
    low, high = min(cosines.values(), default=0), max(cosines.values(), default=0)
    meaning = {entry: (cosine - low) / (high - low or 1) for entry, cosine in cosines.items()}

    near = list(cosines.keys() - {match.entry_id for match in matches})
    if near and len(matches) == limit:  # they may match keywords too, but below the limit
        matches += keywords.best(len(near), among=near)

    fused = []
    for match in matches:
        words = match.score / (matches[0].score or 1)
        # An entry with no vector yet counts its keyword score twice, or new records would rank
        # last.
        fused.append(match._replace(score=words + meaning.get(match.entry_id, words)))
    matched = {match.entry_id for match in matches}
    related = [entry for entry in cosines.keys() - matched if cosines[entry] >= RELATED]
    records = SearchEntry.objects.filter(Among(related)).values_list("id", "record_id")
    fused += [Match(entry, record, meaning[entry]) for entry, record in records]
    fused.sort(key=lambda m: (m.score, m.entry_id in matched, m.entry_id), reverse=True)
    return fused[:limit]
