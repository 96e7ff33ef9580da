"""Storing and comparing vectors. Importing this needs the `embeddings` extra.

Comparison is exact and reads only the searched namespaces. An approximate index spans the whole
install, so other tenants' records would decide what a search finds.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from django.db import connection
from numpy.typing import NDArray

from memory.models import Embedding, SearchEntry

Vector = NDArray[np.float32]
CHUNK = 2000  # vectors in memory at once


def shelf(fingerprint: str, namespace_id: str) -> str:
    """Names the vectors that one model made for one namespace."""
    return fingerprint + namespace_id


def unit(values: NDArray[Any]) -> Vector:
    vector = np.nan_to_num(values.astype(np.float32))
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)


def row(entry: SearchEntry, fingerprint: str, vector: Vector) -> Embedding:
    stored = (
        vector.tolist() if connection.vendor == "postgresql" else vector.astype("<f4").tobytes()
    )
    return Embedding(entry=entry, shelf=shelf(fingerprint, entry.namespace_id), vector=stored)


def has_pgvector() -> bool:
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regtype('vector') IS NOT NULL")
        return bool(cursor.fetchone()[0])


class Neighbours:
    """How similar the entries of some namespaces are to one query."""

    def __init__(self, fingerprint: str, namespace_ids: Sequence[str], query: Vector) -> None:
        self.shelves = [shelf(fingerprint, namespace_id) for namespace_id in namespace_ids]
        self.query = query

    def similarities(self, *, nearest: int, including: Sequence[int]) -> dict[int, float]:
        """Cosines by entry: of the nearest, of those asked for, and of the farthest of all."""
        if has_pgvector():
            return self._by_pgvector(nearest, including)
        ids, cosines = self._scanned
        wanted = np.isin(ids, including)
        wanted[:nearest] = wanted[-1:] = True
        return dict(zip(ids[wanted].tolist(), cosines[wanted].tolist(), strict=True))

    def _by_pgvector(self, nearest: int, including: Sequence[int]) -> dict[int, float]:
        with connection.cursor() as cursor:
            cursor.execute(
                """
                WITH scored AS MATERIALIZED (
                    SELECT entry_id, inner_product(vector::vector, %s::vector) AS cosine
                    FROM memory_embedding WHERE shelf = ANY(%s)
                )
                (SELECT * FROM scored ORDER BY cosine DESC, entry_id DESC LIMIT %s)
                UNION ALL (SELECT * FROM scored WHERE entry_id = ANY(%s::bigint[]))
                UNION ALL (SELECT * FROM scored ORDER BY cosine, entry_id LIMIT 1)
                """,
                [str(self.query.tolist()), self.shelves, nearest, list(including)],
            )
            return dict(cursor.fetchall())

    @cached_property
    def _scanned(self) -> tuple[NDArray[np.int64], Vector]:
        """Every entry and its cosine, nearest first."""
        ids: list[int] = []
        parts = [np.empty(0, np.float32)]
        for name in self.shelves:
            for chunk, matrix in _read(name):
                ids.extend(chunk)
                parts.append(np.einsum("ij,j->i", matrix, self.query))  # `@` would start threads
        entries, cosines = np.array(ids, np.int64), np.concatenate(parts)
        order = np.lexsort((-entries, -cosines))
        return entries[order], cosines[order]


def _read(name: str) -> Iterator[tuple[Sequence[int], Vector]]:
    postgresql = connection.vendor == "postgresql"
    sql = (
        f"SELECT entry_id, {'array_send(vector)' if postgresql else 'vector'} "  # noqa: S608 - fixed
        "FROM memory_embedding WHERE shelf = %s AND entry_id > %s ORDER BY entry_id LIMIT %s"
    )
    after = 0
    while rows := _fetch(sql, [name, after, CHUNK]):
        ids, packed = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(packed), ">f4" if postgresql else "<f4")
        matrix = matrix.reshape(len(ids), -1)
        # PostgreSQL sends five words of header, then each element after a word for its length.
        yield ids, (matrix[:, 6::2] if postgresql else matrix).astype(np.float32, copy=False)
        if len(rows) < CHUNK:
            return
        after = ids[-1]


def _fetch(sql: str, params: list[Any]) -> list[tuple[int, bytes]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())
