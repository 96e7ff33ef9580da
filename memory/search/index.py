"""Keeping the index in step with the records."""

import struct
from collections import Counter
from collections.abc import Sequence

from django.conf import settings
from django.db import transaction

from agents.db.bulk import chunks
from agents.db.compiled import insert
from agents.worker.wake import wake
from memory.models import Record, SearchEntry
from memory.search import postings, terms

BATCH = 500


def add(entries: Sequence[tuple[Record, str]]) -> None:
    """Make each record findable by its text. Two statements, in the caller's transaction."""
    for batch in chunks(entries, BATCH):
        rows = [
            SearchEntry(record_id=record.id, namespace_id=record.namespace_id, text=text)
            for record, text in batch
        ]
        counts = [_analyse(row) for row in rows]
        insert(*rows)
        _post(rows, counts)
    if entries and settings.EMBEDDING_MODEL:
        wake("memory.embed")


def remove(record_ids: Sequence[str]) -> None:
    """Leave nothing of these records' text: no copy, term or vector."""
    with transaction.atomic():
        for ids in chunks(record_ids, BATCH):
            found = SearchEntry.objects.filter(record_id__in=ids)
            # Locked first, so a worker that is embedding one cannot store its vector afterwards.
            _unpost(list(found.select_for_update().order_by("id").only("terms")))
            found.delete()


def rebuild() -> int:
    """Analyse every entry's text afresh, a batch at a time, and say how many there were."""
    done = after = 0
    while True:
        with transaction.atomic():
            later = SearchEntry.objects.filter(id__gt=after).order_by("id")
            if not (rows := list(later.select_for_update()[:BATCH])):
                return done
            _unpost(rows)
            _post(rows, [_analyse(row) for row in rows])
            SearchEntry.objects.bulk_update(rows, ["length", "terms"])
        done, after = done + len(rows), rows[-1].id


def _analyse(row: SearchEntry) -> Counter[int]:
    """Fill in what follows from the row's text, and count its terms by their keys."""
    found, row.length = terms.of_record(row.text)
    counts = Counter({postings.key(row.namespace_id, term): n for term, n in found.items()})
    row.terms = struct.pack(f"<{len(counts)}q", *counts)
    return counts


def _post(rows: Sequence[SearchEntry], counts: Sequence[Counter[int]]) -> None:
    postings.insert(
        [
            (key, row.id, occurrences, row.length)
            for row, counted in zip(rows, counts, strict=True)
            for key, occurrences in counted.items()
        ]
    )


def _unpost(rows: Sequence[SearchEntry]) -> None:
    postings.delete(
        [(key, row.id) for row in rows for (key,) in struct.iter_unpack("<q", row.terms)]
    )
