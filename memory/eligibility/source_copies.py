"""Deciding whether a source with a quarantined source's text is a copy or a coincidence."""

from datetime import datetime

from django.db.models import Min, Q, QuerySet
from django.db.models.functions import Length

from agents import audit, limits
from agents.models import Source
from memory.eligibility.addresses import window
from memory.models import Case

Kind = Source.Kind
_OWN_WORDS = Q(kind=Kind.USER_MESSAGE, trusted=True)


def distinctive(sources: QuerySet[Source]) -> QuerySet[Source]:
    """Filter out tool errors and very short texts, which unrelated places also return."""
    long = sources.alias(chars=Length("text")).filter(chars__gte=limits.DISTINCTIVE_CHARS)
    return long.exclude(kind=Kind.TOOL_ERROR)


def same_text(digest: str) -> Q:
    """Return a filter for the sources with this digest, or its keyed form if their text expired."""
    return Q(digest__in=[digest, audit.keyed(digest)])


def of_source(named: Source, text: str, *, reported: bool) -> Q | None:
    """Return a filter that picks the copies of `named` among the sources that have its `text`.

    None means that no other source counts as a copy. `reported` is true if a reviewer named the
    source, and false if security staff did.
    """
    long = len(text) >= limits.DISTINCTIVE_CHARS and named.kind != Kind.TOOL_ERROR
    if named.kind == Kind.USER_MESSAGE and named.trusted:
        # Another user who types the same sentence has copied nothing.
        return ~_OWN_WORDS | Q(run__user=named.run.user_id) if long else None
    if long:
        return Q()
    if reported or not text.strip():
        return None
    if len(text) >= limits.TELLING_CHARS:
        return ~_OWN_WORDS
    message = named.kind in (Kind.USER_MESSAGE, Kind.OUTSIDER_MESSAGE)
    return None if message or named.uri.startswith("pratique:") else Q(page_key=named.page_key)


def suspect_texts(
    fetched: QuerySet[Source], since: datetime | None, until: datetime | None
) -> set[str]:
    """Return the digests of the distinctive texts that an address served only inside a window."""
    inside = window(since, until)
    texts = _digests(distinctive(fetched.filter(inside)))
    return texts - _digests(fetched.exclude(inside)) if inside and texts else texts


def same_text_outside(
    fetched: QuerySet[Source], inside: Q, covered: QuerySet[Source]
) -> QuerySet[Source]:
    """Return the fetches outside a window that got the same text as a covered one inside it."""
    texts = covered.filter(inside).exclude(kind=Kind.TOOL_ERROR).values("digest")
    return fetched.exclude(inside).filter(digest__in=texts)


def served_again(case: Case, source: Source) -> bool:
    """Whether a fetch after a case's window got the page's sound text: unchanged, or put back.

    The window covers all that the page served, sound or not, so only the order of its texts can
    tell which was the poison. Where the order does not tell, the answer is False.
    """
    if not case.until:
        return False
    page = Source.objects.filter(tenant_id=case.tenant_id, page_key=source.page_key)
    page = page.exclude(kind=Kind.TOOL_ERROR)
    same = page.filter(same_text(source.digest), created_at__lte=case.until).order_by("created_at")
    if not (first := same.values_list("created_at", "kind", "call__tool").first()):
        return False
    at, kind, tool = first
    if case.since and at < case.since:
        return True
    # A search's excerpt, or another tool's rendering of the page, is not a new revision.
    others = _first_seen(page.filter(kind=kind, call__tool=tool).exclude(same_text(source.digest)))
    if not others:  # a case on a URI accuses its only text, but most of an origin's pages are sound
        return case.target_kind == Case.Target.ORIGIN
    if case.since and min(others) < at:  # this text replaced another after the poisoning began
        return False
    # The newest text when the case opened is the poison, and any later text may be too.
    return any(at < other <= min(case.until, case.created_at) for other in others)


def _first_seen(sources: QuerySet[Source]) -> list[datetime]:
    """Return when each distinct text first arrived, counting expired fetches (keyed digests)."""
    first = dict(sources.values_list("digest").annotate(Min("created_at")))
    for plain in list(first):
        if plain in first and (expired := first.pop(audit.keyed(plain), None)):
            first[plain] = min(first[plain], expired)
    return list(first.values())


def _digests(sources: QuerySet[Source]) -> set[str]:
    return set(sources.values_list("digest", flat=True).distinct())
