"""Storing and comparing vectors. Importing this needs the `embeddings` extra.

Comparison is exact and reads only the searched namespaces. An approximate index spans the whole
install, so other tenants' records would decide what a search finds.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from django.db import connection, transaction
from numpy.typing import NDArray

from agents.db import prepared
from memory.models import Embedding, SearchEntry

Vector = NDArray[np.float32]
CHUNK = 2000  # vectors read at once
# What each process holds in memory of the shelves that it searched last.
HELD_PER_SHELF = 20_000
HELD_SHELVES = 1000
HELD_BYTES = 128 * 2**20


def shelf(fingerprint: str, namespace_id: str) -> str:
    """Return the key that groups the vectors which one model made for one namespace."""
    return fingerprint + namespace_id


def unit(values: NDArray[Any]) -> Vector:
    vector = np.nan_to_num(values.astype(np.float32))
    return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)


def row(entry: SearchEntry, fingerprint: str, vector: Vector) -> Embedding:
    packed = vector.astype("<f4").tobytes()
    return Embedding(entry=entry, shelf=shelf(fingerprint, entry.namespace_id), packed=packed)


def store(rows: Sequence[Embedding]) -> None:
    if has_pgvector():
        _fill_pgvector_column(rows)
    Embedding.objects.bulk_create(rows)


def copy_for_pgvector() -> int:
    """Fill pgvector's column for vectors stored before it was installed, and return how many."""
    done = after = 0
    while has_pgvector():
        with transaction.atomic():
            later = Embedding.objects.filter(vector=None, entry_id__gt=after).order_by("entry_id")
            if not (rows := list(later.select_for_update()[:200])):
                break
            _fill_pgvector_column(rows)
            Embedding.objects.bulk_update(rows, ["vector"])
        done, after = done + len(rows), rows[-1].entry_id
    return done


def _fill_pgvector_column(rows: Sequence[Embedding]) -> None:
    for each in rows:
        each.vector = np.frombuffer(each.packed, "<f4").tolist()


def has_pgvector() -> bool:
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regtype('vector') IS NOT NULL")
        return bool(cursor.fetchone()[0])


class Neighbours:
    """Compares a query's vector, awaited as late as possible, with some namespaces' entries."""

    def __init__(
        self, fingerprint: str, namespace_ids: Sequence[str], query: Future[Vector]
    ) -> None:
        self.query = query
        held = {name: _held(name) for name in (shelf(fingerprint, id) for id in namespace_ids)}
        self._held = [each for each in held.values() if each and len(each.ids)]
        self.shelves = [name for name, each in held.items() if not each]  # too large to hold
        self.pgvector = bool(self.shelves) and has_pgvector()

    def similarities(self, *, nearest: int, including: Sequence[int]) -> dict[int, float]:
        """Return cosines by entry id: of the `nearest`, of `including`, and of the farthest."""
        ids, cosines = self._scanned
        self.query.result()  # wait even with nothing to compare, or encodings would pile up
        wanted = np.isin(ids, including)
        wanted[:nearest] = wanted[-1:] = True
        found = dict(zip(ids[wanted].tolist(), cosines[wanted].tolist(), strict=True))
        return found | self._by_pgvector(nearest, including) if self.pgvector else found

    def _by_pgvector(self, nearest: int, including: Sequence[int]) -> dict[int, float]:
        with connection.cursor() as cursor:
            cursor.execute(
                """
                WITH scored AS MATERIALIZED (
                    SELECT entry_id, inner_product(vector::vector, %s::vector) AS cosine
                    FROM memory_embedding WHERE shelf = ANY(%s) AND vector IS NOT NULL
                )
                (SELECT * FROM scored ORDER BY cosine DESC, entry_id DESC LIMIT %s)
                UNION ALL (SELECT * FROM scored WHERE entry_id = ANY(%s::bigint[]))
                UNION ALL (SELECT * FROM scored ORDER BY cosine, entry_id LIMIT 1)
                """,
                [str(self.query.result().tolist()), self.shelves, nearest, list(including)],
            )
            return dict(cursor.fetchall())

    @cached_property
    def _scanned(self) -> tuple[NDArray[np.int64], Vector]:
        """The ids and cosines of the entries that pgvector does not compare, nearest first."""
        ids, parts = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
        stored = (_read(name, uncopied=self.pgvector) for name in self.shelves)
        for chunk, matrix in chain(self._held, *stored):
            ids.append(chunk)
            # einsum, because `@` would start BLAS threads.
            parts.append(np.einsum("ij,j->i", matrix, self.query.result()))
        entries, cosines = np.concatenate(ids), np.concatenate(parts)
        order = np.lexsort((-entries, -cosines))
        return entries[order], cosines[order]


class _Vectors(NamedTuple):
    ids: NDArray[np.int64]  # of entries, ascending
    matrix: Vector


_NONE = _Vectors(np.empty(0, np.int64), np.empty((0, 0), np.float32))
_recent: OrderedDict[str, _Vectors] = OrderedDict()  # by shelf, the one searched last at the end
_recent_lock = threading.Lock()


def _held(name: str) -> _Vectors | None:
    """Return a shelf's vectors from this process's memory, or None if it has too many.

    An entry's vector never changes, so the count and the sum of the ids show any change.
    """
    sql = (
        "SELECT count(*), coalesce(sum(entry_id), 0) "
        "FROM (SELECT entry_id FROM memory_embedding WHERE shelf = %s LIMIT %s) shelved"
    )
    [stored] = prepared.fetch(sql, [name, HELD_PER_SHELF + 1])
    with _recent_lock:
        held = _recent.get(name, _NONE)
        if stored[0] > HELD_PER_SHELF:
            _recent.pop(name, None)
            return None
        if name in _recent:
            _recent.move_to_end(name)
    for start in (held, _NONE):  # usually entries were only added
        if (len(held.ids), int(held.ids.sum())) == stored:
            break
        held = _hold(name, start)
    return held


def _hold(name: str, start: _Vectors) -> _Vectors:
    """Keep `start` and the shelf's later vectors in memory, in place of those least lately used."""
    parts = [start] if len(start.ids) else []
    parts += _read(name, after=int(start.ids.max(initial=0)))
    held = _Vectors(*map(np.concatenate, zip(*parts, strict=True))) if parts else _NONE
    with _recent_lock:
        _recent[name] = held
        _recent.move_to_end(name)
        size = sum(each.matrix.nbytes for each in _recent.values())
        while size > HELD_BYTES or len(_recent) > HELD_SHELVES:
            size -= _recent.popitem(last=False)[1].matrix.nbytes
    return held


def _read(name: str, *, after: int = 0, uncopied: bool = False) -> Iterator[_Vectors]:
    sql = (
        "SELECT entry_id, packed FROM memory_embedding WHERE shelf = %s AND entry_id > %s "  # noqa: S608 - fixed
        f"{'AND vector IS NULL' if uncopied else ''} ORDER BY entry_id LIMIT {CHUNK}"
    )
    while rows := prepared.fetch(sql, [name, after], binary=True):
        ids, packed = zip(*rows, strict=True)
        matrix = np.frombuffer(b"".join(packed), "<f4").reshape(len(ids), -1)
        yield _Vectors(np.array(ids, np.int64), matrix)
        if len(rows) < CHUNK:
            return
        after = ids[-1]
