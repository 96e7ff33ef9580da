"""Finding the summaries in which a user's own model retold erased text without citing it."""

from collections.abc import Collection, Iterable

from agents.db.bulk import Among
from agents.models import Exposure
from agents.runs.exposures import exposed
from memory.erasure.common_words import COMMON_WORDS
from memory.models import Record
from memory.rules.authority import NONE
from memory.search import terms


def of(user_id: str | None, seen: Collection[str], erased: Iterable[str]) -> set[str]:
    """Return the summaries that the user's runs wrote after seeing `seen`, and that retell it.

    A claim retells the `erased` texts if it has one of their words that its own parents lack, or if
    it shares no word with its parents. Words are compared as stems: "lives" matches "living".
    """
    if not user_id:
        return set()
    later = exposed(Record, Exposure.objects.filter(Among(seen, "ref")))
    summaries = later.filter(kind=Record.Kind.SUMMARY, authority=NONE, run__user=user_id)
    claims = {
        id: [(each["text"], each["parents"]) for each in stored if not each["origin"]]
        for id, stored in summaries.values_list("id", "claims")
    }
    cited = {id for each in claims.values() for _, parents in each for id in parents}
    texts = Record.objects.filter(Among(cited)).values_list("id", "text")
    words_of = {id: terms.of_query(text) for id, text in texts}
    common = terms.of_query(" ".join(COMMON_WORDS))
    distinctive = set[str]().union(*map(terms.of_query, erased)) - common

    def retells(text: str, parents: list[str]) -> bool:
        said, given = terms.of_query(text), set[str]().union(*(words_of[id] for id in parents))
        return said.isdisjoint(given) or not distinctive.isdisjoint(said - given)

    return {id for id, each in claims.items() if any(retells(*claim) for claim in each)}
