"""Finding the source of a passage, for a model that knows the words but no ids."""

from django.db.models import Case, Q, When

from agents import limits
from agents.masking import credentials
from agents.masking.echoes import as_reported
from agents.models import Run, Source
from agents.runs import sources
from memory.models import Record
from memory.rules import passages


def locate(run: Run, kind: str, passage: str) -> str:
    """Return the id of the source to check the passage against. Admission still checks it.

    For a preference, the user's messages are tried first. For an observation, sources with a real
    URI are, so that a page is credited before a tool that echoed it. Then the newest wins.
    """
    if kind == Record.Kind.PREFERENCE:
        later = ~Q(kind=Source.Kind.USER_MESSAGE)
    else:
        later = Q(uri__startswith="pratique:") | Q(kind=Source.Kind.HISTORY)
    held = sources.held_by(run).order_by(Case(When(later, then=1), default=0), "-created_at", "-id")
    ids = list(held.values_list("id", flat=True)[: limits.LOCATED_SOURCES])
    latest = held.filter(id__in=ids).only("text", "call", "sealed").iterator(chunk_size=10)
    forms = {passage, credentials.masked(passage)}
    for source in latest:
        if any(passages.find(each, as_reported(source)) for each in forms):
            return source.id
    return next(iter(ids), "")  # admission then refuses with `passage_not_found`
