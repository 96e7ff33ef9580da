"""Finding the source of a passage, for a model that knows the words but no ids."""

from django.db.models import Case, Q, QuerySet, When

from agents import limits
from agents.masking import credentials
from agents.masking.echoes import as_reported
from agents.models import Run, Source
from agents.runs import exposures, sources
from memory.models import Record
from memory.rules import passages
from memory.rules.admission import COPIED_CHARS

_LATEST = 50  # exposures that are searched first


def locate(run: Run, kind: str, passage: str) -> str:
    """Return the id of the source to check the passage against. Admission still checks it.

    For a preference, the user's messages are tried first. For an observation, sources with a real
    URI are, so that a page is credited before a tool that echoed it or a user who pasted it. Then
    come the user's messages, and among equals the newest wins.
    """
    message = Q(kind=Source.Kind.USER_MESSAGE)
    page = ~Q(uri__startswith="pratique:") & ~Q(kind=Source.Kind.HISTORY)
    by_chance = kind == Record.Kind.OBSERVATION and len(passages.fold(passage)) < COPIED_CHARS
    if kind == Record.Kind.OUTCOME:
        order = [page]
    else:
        order = [message, page] if by_chance or kind == Record.Kind.PREFERENCE else [page, message]
    rank = Case(*(When(each, then=n) for n, each in enumerate(order)), default=len(order))
    if kind == Record.Kind.OBSERVATION:  # it is usually found without reading the whole log
        lately = _recent(run).filter(message | page).order_by(rank, "-created_at", "-id")
        if id := _holder(lately, passage):
            return id
    held = sources.held_by(run).order_by(rank, "-created_at", "-id")
    ids = list(held.values_list("id", flat=True)[: limits.LOCATED_SOURCES])
    # With any other source, admission refuses with `passage_not_found`.
    return _holder(held.filter(id__in=ids), passage) or next(iter(ids), "")


def _recent(run: Run) -> QuerySet[Source]:
    """Return the sources among the last things that the run was shown."""
    shown = exposures.each_was_shown(Run.objects.filter(id=run.id), most=_LATEST)
    return Source.objects.filter(id__in=[ref for _, ref in shown], withheld=False)


def _holder(rows: QuerySet[Source], passage: str) -> str:
    """Return the first source that has the passage exactly, or else in another spelling."""
    forms, retyped = {passage, credentials.masked(passage)}, ""
    for source in rows.only("text", "call", "sealed").iterator(chunk_size=10):
        text = as_reported(source)
        found = {passages.as_written(each, text) for each in forms} - {""}
        if found & forms:
            return source.id
        retyped = retyped or (source.id if found else "")
    return retyped
