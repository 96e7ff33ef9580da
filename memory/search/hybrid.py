"""Keywords and meaning in one ranking. Importing this needs the `embeddings` extra."""

import logging
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from memory.search.model import Model
from memory.search.postings import Keywords, Match, records_of
from memory.search.vectors import Neighbours, Vector, unit

log = logging.getLogger(__name__)

# Some record is always nearest, and recalling it can taint the run. So a record that shares no word
# with the query needs at least this cosine.
RELATED = 0.2

_encoders = ThreadPoolExecutor(thread_name_prefix="query-encoder")


class _ModelFailed(Exception):
    pass


class Ranking:
    """The sum of the keyword score and the cosine, each scaled to run from 0 to 1."""

    def __init__(
        self, model: Model, namespace_ids: Sequence[str], terms: Collection[str], query: str
    ) -> None:
        vector = _encoders.submit(_encode, model, query)  # it runs while the database is asked
        self._keywords = Keywords.weigh(namespace_ids, terms)
        self._neighbours = Neighbours(model.fingerprint, namespace_ids, vector)
        self._top_score = 0.0

    def best(self, limit: int, among: Sequence[int] = ()) -> list[Match]:
        """Return the best matches among all entries or, on the same scale, the given ones."""
        matches = self._keywords.best(limit, among)
        matched = {match.entry_id for match in matches}
        try:
            cosines = self._neighbours.similarities(
                nearest=1 if among else limit, including=[*matched, *among]
            )
        except _ModelFailed:
            log.exception("Searching by keyword only. The embedding model failed on a query.")
            return matches
        low, high = min(cosines.values(), default=0), max(cosines.values(), default=0)
        meaning = {entry: (cosine - low) / (high - low or 1) for entry, cosine in cosines.items()}

        near = [entry for entry in among or cosines if entry in cosines and entry not in matched]
        if near and not among and len(matches) == limit:  # they may match too, below the limit
            matches += self._keywords.best(len(near), among=near)
            matched = {match.entry_id for match in matches}
        self._top_score = self._top_score or (matches[0].score if matches else 1)

        fused = []
        for entry, record, score in matches:
            words = score / (self._top_score or 1)
            # With no vector yet, the keyword score counts twice, or new records would rank last.
            fused.append(Match(entry, record, words + meaning.get(entry, words)))
        related = [entry for entry in near if entry not in matched and cosines[entry] >= RELATED]
        fused += [Match(entry, record, meaning[entry]) for entry, record in records_of(related)]
        fused.sort(key=lambda m: (m.score, m.entry_id in matched, m.entry_id), reverse=True)
        return fused[:limit]


def _encode(model: Model, query: str) -> Vector:
    try:
        [vector] = model.encoder.query_embed(query)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise _ModelFailed from error
    return unit(vector)
