"""Ranking records for a query. Ineligible records are ranked too, and the resolver drops them."""

from collections.abc import Callable, Iterator, Sequence

from agents import limits
from agents.text import storable
from memory.search import dialogue, model, reranking, terms
from memory.search.dialogue import Usable
from memory.search.postings import Keywords, Match

FIRST_PAGE = 128
GROWTH = 16  # steep, as each page scores every match again


def ranked(namespace_ids: Sequence[str], query: str, usable: Usable | None = None) -> Iterator[str]:
    """Iterate record ids, best first. The first page is fetched at once, so call before locking.

    With `usable`, the records that the reader may be given also move each other in the ranking.
    """
    if not namespace_ids:
        return iter(())
    spaces, wanted = sorted(set(namespace_ids)), terms.of_query(query)
    if wanted and (loaded := model.current()):
        from memory.search import hybrid

        best = hybrid.Ranking(loaded, spaces, wanted, storable(query)).best
    else:
        best = Keywords.weigh(spaces, wanted).best
    size = min(FIRST_PAGE, limits.RECALL_CANDIDATES)
    page = best(size)
    if usable and page:
        page = dialogue.with_neighbours(page, lambda among: best(len(among), among), usable)
        if cross_encoder := model.cross_encoder():
            page = reranking.reranked(cross_encoder, storable(query), page, usable)
    return _pages(best, page, size)


def _pages(best: Callable[[int], list[Match]], page: list[Match], size: int) -> Iterator[str]:
    # Each page starts from the top, so a write between two pages cannot hide or repeat a record.
    seen: set[str] = set()
    while True:
        for match in page:
            if match.record_id not in seen and len(seen) < limits.RECALL_CANDIDATES:
                seen.add(match.record_id)
                yield match.record_id
        if len(page) < size or size >= limits.RECALL_CANDIDATES:
            return
        size = min(size * GROWTH, limits.RECALL_CANDIDATES)
        page = best(size)
