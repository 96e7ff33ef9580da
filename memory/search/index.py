"""Keeping the index in step with the records."""

import struct
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from django.conf import settings
from django.db import transaction

from agents.db.bulk import chunks
from agents.worker.wake import wake
from memory.models import Record, SearchEntry
from memory.search import postings, terms

BATCH = 500


def add(entries: Sequence[tuple[Record, str]]) -> None:
    """Index each record by its text, in the caller's transaction and two statements a batch."""
    for batch in chunks(entries, BATCH):
        rows = [
            SearchEntry(record_id=record.id, namespace_id=record.namespace_id, text=text)
            for record, text in batch
        ]
        times = (record.observed_at for record, _ in batch)
        counts = list(map(_analyse, rows, times))
        SearchEntry.objects.bulk_create(rows)
        _add_postings(rows, counts)
    if entries and settings.EMBEDDING_MODEL:
        wake("memory.embed")


def remove(record_ids: Sequence[str]) -> None:
    """Remove these records from the index, leaving no copy, term or vector of their text."""
    with transaction.atomic():
        for ids in chunks(record_ids, BATCH):
            found = SearchEntry.objects.filter(record_id__in=ids)
            # Locked first, so a worker that is embedding one cannot store its vector afterwards.
            _delete_postings(list(found.select_for_update().order_by("id").only("terms")))
            found.delete()


def rebuild() -> int:
    """Analyse every entry's text afresh, a batch at a time, and return how many there were."""
    done = after = 0
    while True:
        with transaction.atomic():
            later = SearchEntry.objects.filter(id__gt=after).order_by("id")
            if not (rows := list(later.select_for_update()[:BATCH])):
                return done
            _delete_postings(rows)
            records = Record.objects.filter(id__in=[row.record_id for row in rows])
            times = dict(records.values_list("id", "observed_at"))
            _add_postings(rows, [_analyse(row, times.get(row.record_id)) for row in rows])
            SearchEntry.objects.bulk_update(rows, ["length", "terms"])
        done, after = done + len(rows), rows[-1].id


def _analyse(row: SearchEntry, at: datetime | None) -> Counter[int]:
    """Set the row's `length` and `terms`, and return how often each posting key occurs."""
    found, row.length = terms.of_record(row.text)
    found.update(terms.of_time(at) if at else ())
    counts = Counter({postings.key(row.namespace_id, term): n for term, n in found.items()})
    row.terms = struct.pack(f"<{len(counts)}q", *counts)
    return counts


def _add_postings(rows: Sequence[SearchEntry], counts: Sequence[Counter[int]]) -> None:
    postings.insert(
        [
            (key, row.id, occurrences, row.length)
            for row, counted in zip(rows, counts, strict=True)
            for key, occurrences in counted.items()
        ]
    )


def _delete_postings(rows: Sequence[SearchEntry]) -> None:
    postings.delete(
        [(key, row.id) for row in rows for (key,) in struct.iter_unpack("<q", row.terms)]
    )
