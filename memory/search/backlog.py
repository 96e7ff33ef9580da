"""Embedding the entries that lack a vector from this model. It needs the `embeddings` extra."""

import logging

from django.db import transaction
from django.db.models import Q

from memory.models import Embedding, SearchEntry
from memory.search import vectors
from memory.search.model import Model

log = logging.getLogger(__name__)

BATCH = 32


def embed_some(model: Model) -> int:
    """Embed one batch, and return how many entries it had. No lock is held while the model runs."""
    entries = _waiting(model.fingerprint)
    if not entries:
        return 0
    made = _embed(model, entries)
    with transaction.atomic():
        # Skip entries that were erased meanwhile, and lock the rest so that an erasure waits.
        still = SearchEntry.objects.filter(id__in=[entry.id for entry in entries])
        present = set(still.select_for_update().order_by("id").values_list("id", flat=True))
        Embedding.objects.filter(entry_id__in=present).delete()
        vectors.store([row for row in made if row.entry_id in present])
        still.update(embedded_by=model.fingerprint)
    return len(entries)


def _waiting(fingerprint: str) -> list[SearchEntry]:
    """Return the next batch: new entries first, then other models'. Each is one index probe."""
    entries = SearchEntry.objects.only("namespace_id", "record_id", "text")
    other_models = Q(embedded_by__lt=fingerprint), Q(embedded_by__gt=fingerprint)
    for which in (Q(embedded_by=""), *other_models):
        if found := list(entries.filter(which).order_by("-embedded_by", "-id")[:BATCH]):
            return found
    return []


def _embed(model: Model, entries: list[SearchEntry]) -> list[Embedding]:
    """Embed the entries, skipping any text that the model fails on so that the rest can go on."""
    try:
        made = list(model.encoder.passage_embed([entry.text for entry in entries]))
    except Exception:
        list(model.encoder.passage_embed(["Does it run?"]))  # a broken model raises: retry
        if len(entries) > 1:
            return [row for entry in entries for row in _embed(model, [entry])]
        log.exception("The model failed on %s. It is found by keyword only.", entries[0].record_id)
        return []
    return [
        vectors.row(entry, model.fingerprint, vectors.unit(vector))
        for entry, vector in zip(entries, made, strict=True)
    ]
