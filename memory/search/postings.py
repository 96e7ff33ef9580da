"""The inverted index: one table, keyed by namespace and term, and scored with BM25 in SQL.

It is not FTS5 or a GIN index. Those keep one vocabulary for the whole install, so other tenants'
text would shift a ranking, and both keep an erased term until the whole index is rewritten.
"""

# ruff: noqa: S608 - only placeholders and constants are formatted into SQL

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple
from zlib import crc32

from django.db import connection

from agents.db import prepared
from memory.search.terms import TIME

# BM25's constants, at the values usual for short passages.
SATURATION = 0.9
LENGTH_WEIGHT = 0.4
SCALE = 1_000_000  # scores are summed as integers, so both databases give the same order


class Match(NamedTuple):
    entry_id: int
    record_id: str
    score: float


def key(namespace_id: str, term: str) -> int:
    """Return a term's 63-bit key. The first 19 bits are the namespace's, to cluster its rows."""
    digest = blake2b(f"{namespace_id} {term}".encode(), digest_size=6).digest()
    return (crc32(namespace_id.encode()) >> 13) << 44 | int.from_bytes(digest) >> 4


def insert(postings: Sequence[tuple[int, int, int, int]]) -> None:
    """Insert rows of (key, entry id, occurrences, entry length)."""
    rows, params = _select_rows(sorted(postings), "term", "entry_id", "occurrences", "length")
    _run(f"INSERT INTO memory_posting (term, entry_id, occurrences, length) {rows}", params)


def delete(postings: Sequence[tuple[int, int]]) -> None:
    rows, params = _select_rows(postings, "term", "entry_id")
    _run(f"DELETE FROM memory_posting WHERE (term, entry_id) IN ({rows})", params)


@dataclass(frozen=True)
class Keywords:
    """A query's terms, weighed by how rare they are in the namespaces that it searches."""

    namespace_ids: Sequence[str]
    weights: list[tuple[int, int, int]]  # key, weight, and 1 for a word or 0 for a time
    mean_length: float

    @classmethod
    def weigh(cls, namespace_ids: Sequence[str], terms: Collection[str]) -> "Keywords":
        if not terms:
            return cls(namespace_ids, [], 1)
        keys = [(key(space, term), n) for n, term in enumerate(terms) for space in namespace_ids]
        rows, params = _select_rows(keys, "term", "word")
        # Counted for each query: a stored total would make a namespace's writers wait in turn.
        counted = _run(
            f"""
            SELECT -1, count(*), sum(length) FROM memory_searchentry
            WHERE namespace_id IN ({_markers(namespace_ids)})
            UNION ALL
            SELECT word, 0, sum((SELECT count(*) FROM memory_posting p WHERE p.term = q.term))
            FROM ({rows}) q GROUP BY word
            """,
            [*namespace_ids, *params],
        )
        (_, entries, words), *frequencies = sorted(counted)
        rarity = {
            word: round(SCALE * math.log((entries + 1) / (int(holders) + 0.5)))
            for word, _, holders in frequencies
            if holders
        }
        is_word = [int(not term.startswith(TIME)) for term in terms]
        weights = [(term, rarity[word], is_word[word]) for term, word in keys if word in rarity]
        return cls(namespace_ids, weights, int(words) / entries if words else 1)

    def best(self, limit: int, among: Sequence[int] = ()) -> list[Match]:
        """Return the best matches, among the given entries or else all. The newer wins a tie.

        A time adds to the score of an entry that has a word of the query, and finds none alone.
        """
        if not self.weights:
            return []
        rows, params = _select_rows(self.weights, "term", "weight", "is_word")
        if connection.vendor == "postgresql":
            # OFFSET 0 keeps the planner to one index probe a term, whatever its statistics say.
            postings = "LATERAL (SELECT * FROM memory_posting WHERE term = q.term OFFSET 0) p"
        else:
            postings = "memory_posting p ON p.term = q.term"
        only = ""
        if among:
            entries, entry_params = _select_rows([(entry_id,) for entry_id in among], "entry_id")
            only, params = f"WHERE p.entry_id IN ({entries})", params + entry_params
        # Keys can collide, so check the namespace too. `|| ''` stops that from using its index.
        found = _run(
            f"""
            SELECT e.id, e.record_id, best.score FROM (
                SELECT p.entry_id, sum(
                    q.weight * p.occurrences * 1000
                    / (p.occurrences * 1000 + %s + CAST(%s AS bigint) * p.length / 1000)
                ) AS score
                FROM ({rows}) q CROSS JOIN {postings} {only}
                GROUP BY p.entry_id HAVING max(q.is_word) = 1
                ORDER BY score DESC, p.entry_id DESC LIMIT %s
            ) best CROSS JOIN memory_searchentry e
            WHERE e.id = best.entry_id AND e.namespace_id || '' IN ({_markers(self.namespace_ids)})
            ORDER BY best.score DESC, e.id DESC
            """,
            [
                round(1000 * SATURATION * (1 - LENGTH_WEIGHT)),
                round(1_000_000 * SATURATION * LENGTH_WEIGHT / self.mean_length),
                *params,
                limit,
                *self.namespace_ids,
            ],
        )
        return [Match(entry, record, int(score) / SCALE) for entry, record, score in found]


def records_of(entries: Sequence[int]) -> list[tuple[int, str]]:
    """Return each of these entries that is still there, with its record's id."""
    rows, params = _select_rows([(entry_id,) for entry_id in entries], "entry_id")
    sql = f"SELECT id, record_id FROM memory_searchentry WHERE id IN ({rows})"
    return prepared.fetch(sql, params) if entries else []


def _markers(values: Collection[object]) -> str:
    return ", ".join(["%s"] * len(values))


def _select_rows(rows: Sequence[tuple[int, ...]], *names: str) -> tuple[str, list[Any]]:
    """Return a SELECT of these integer rows, with few parameters however many rows there are."""
    if connection.vendor == "postgresql":
        arrays = ["{" + ",".join(str(row[n]) for row in rows) + "}" for n in range(len(names))]
        unnest = ", ".join(["%s::bigint[]"] * len(names))
        return f"SELECT * FROM unnest({unnest}) AS given({', '.join(names)})", arrays
    columns = ", ".join(f"json_extract(value, '$[{n}]') AS {name}" for n, name in enumerate(names))
    return f"SELECT {columns} FROM json_each(%s)", [json.dumps(rows)]


def _run(sql: str, params: Sequence[Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []
