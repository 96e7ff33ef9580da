"""Following citations through any number of steps, in either direction."""

from collections.abc import Iterable

from django.db.models import QuerySet

from agents.db.bulk import Among
from memory.models import Citation, Record


def descendants(refs: Iterable[str], among: QuerySet[Record] | None = None) -> set[str]:
    """Return the records that cite `refs`, directly or not. `among` limits those followed."""
    rows = Citation.objects.all() if among is None else Citation.objects.filter(record__in=among)
    return _follow(rows, refs, start="ref", end="record")


def ancestors(records: Iterable[str]) -> set[str]:
    """Return the sources and records that `records` cite, directly or not."""
    return _follow(Citation.objects.all(), records, start="record", end="ref")


def _follow(rows: QuerySet[Citation], ids: Iterable[str], *, start: str, end: str) -> set[str]:
    found, new = set[str](), set(ids)
    while new:
        new = set(rows.filter(Among(new, start)).values_list(end, flat=True)) - found
        found |= new
    return found
