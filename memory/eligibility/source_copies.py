"""Which sources with the same text as a covered one are its copies, and which only look alike."""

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
    """Leave out errors and texts of a few words, which other places give too."""
    long = sources.alias(chars=Length("text")).filter(chars__gte=limits.DISTINCTIVE_CHARS)
    return long.exclude(kind=Kind.TOOL_ERROR)


def same_text(digest: str) -> Q:
    """A filter for the sources with this text. One whose text has expired keeps a keyed digest."""
    return Q(digest__in=[digest, audit.keyed(digest)])


def of_source(named: Source, text: str, *, reported: bool) -> Q | None:
    """A filter for the copies of a source that a case names, among those with its `text`.

    None means that it can have none. `reported` says that a reviewer named it, not security staff.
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
    """The digests of the distinctive texts that an address served only inside a window."""
    inside = window(since, until)
    texts = _digests(distinctive(fetched.filter(inside)))
    return texts - _digests(fetched.exclude(inside)) if inside and texts else texts


def same_text_outside(
    fetched: QuerySet[Source], inside: Q, covered: QuerySet[Source]
) -> QuerySet[Source]:
    """The fetches outside a window that got the same text as a covered source inside it."""
    texts = covered.filter(inside).exclude(kind=Kind.TOOL_ERROR).values("digest")
    return fetched.exclude(inside).filter(digest__in=texts)


def served_again(case: Case, source: Source) -> bool:
    """Whether a fetch after a case's window shows a page that is unchanged, or has been put back.

    The window covers all that the page served, sound or not, so the order of its texts has to
    tell which was the poison. Where it cannot, the text stays caught.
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
    # A search's excerpt, or another tool's rendering of the page, is no change to it.
    others = _first_seen(page.filter(kind=kind, call__tool=tool).exclude(same_text(source.digest)))
    if not others:  # a case on one URI means its only text, but most pages of an origin are sound
        return case.target_kind == Case.Target.ORIGIN
    if case.since and min(others) < at:  # the page changed to it after the poisoning began
        return False
    # The text that was newest when the case opened is the poison. So may any later one be.
    return any(at < other <= min(case.until, case.created_at) for other in others)


def _first_seen(sources: QuerySet[Source]) -> list[datetime]:
    """When each distinct text first arrived. Its expired fetches have a keyed digest."""
    first = dict(sources.values_list("digest").annotate(Min("created_at")))
    for plain in list(first):
        if plain in first and (expired := first.pop(audit.keyed(plain), None)):
            first[plain] = min(first[plain], expired)
    return list(first.values())


def _digests(sources: QuerySet[Source]) -> set[str]:
    return set(sources.values_list("digest", flat=True).distinct())
