"""Covering new sources, as they arrive, when they match a case's watches."""

from django.db.models import QuerySet

from agents import audit
from agents.actors import Actor
from agents.db.bulk import chunks
from agents.db.compiled import compiled
from agents.models import Source
from agents.worker.wake import wake
from memory.eligibility import addresses, source_copies
from memory.eligibility.addresses import watch_key
from memory.models import Case, Cover, Watch
from memory.models.cases import BINDING


def catch_arrivals(refs: list[str]) -> None:
    """Cover those of `refs` that a binding case watches for. Hold the tenant's lock."""
    sources = [source for chunk in chunks(refs) for source in _arrivals(chunk)]
    by_key: dict[str, list[Source]] = {}
    for source in sources:
        for key in (_text_key(source), *addresses.watch_keys(source)):
            by_key.setdefault(key, []).append(source)
    matches: dict[tuple[str, str], tuple[Source, list[Watch]]] = {}
    for watch in (watch for keys in chunks(by_key) for watch in _watches(keys)):
        for source in by_key[watch.key]:
            matches.setdefault((watch.case_id, source.id), (source, []))[1].append(watch)
    for (case_id, _), (source, watches) in sorted(matches.items()):
        _cover_if_caught(case_id, source, watches)


def still_caught(case: Case, source: Source) -> bool:
    """Whether the case would cover the source's text if the page served it after the window."""
    watched = case.watches.filter(key=_text_key(source)).exists()
    return watched and not source_copies.served_again(case, source)


def _cover_if_caught(case_id: str, source: Source, watches: list[Watch]) -> None:
    """Cover the source if it should be. `watches` are the case's watches that match the source."""
    at, text_key = source.created_at, _text_key(source)
    live = {watch.key for watch in watches if watch.since <= at <= (watch.until or at)}
    if not live:
        return
    case = Case.objects.get(id=case_id)
    at_address = any(watch.key != text_key for watch in watches)
    if live != {text_key}:
        if _cover(case, source):
            _watch_for_copies(case, source)
    elif case.target_kind == Case.Target.SOURCE:
        if _is_copy(case, source):
            _cover(case, source)
    elif not (at_address and source_copies.served_again(case, source)):
        _cover(case, source)


def _is_copy(case: Case, source: Source) -> bool:
    if not (named := Source.objects.filter(id=case.target).defer("text").first()):
        return True  # the case was opened again after a restore, and its source is lost
    which = source_copies.of_source(named, source.text, reported=bool(case.reported_call))
    return which is not None and Source.objects.filter(which, id=source.id).exists()


def _cover(case: Case, source: Source) -> bool:
    """Cover a source, and return whether the cover is new."""
    _, new = Cover.objects.get_or_create(case=case, ref=source.id)
    if new:
        audit.record(Actor.system(case.tenant_id), "quarantine.caught", case.id, source=source.id)
        wake("memory.propagate")
    return new


def _watch_for_copies(case: Case, source: Source) -> None:
    """Add a watch on the text of a source caught by address, so its copies are caught anywhere."""
    key = _text_key(source)
    if case.watches.filter(key=key).exists():
        return
    if not source_copies.distinctive(Source.objects.filter(id=source.id)).exists():
        return
    fetched = addresses.address(case.tenant_id, case.target_kind, case.target).sources
    same = fetched.filter(digest=source.digest)
    if not (case.since and same.filter(created_at__lt=case.since).exists()):  # then it is sound
        case.watches.create(key=key, since=source.created_at)


def _text_key(source: Source) -> str:
    return watch_key(source.tenant_id, "digest", source.digest)


@compiled
def _arrivals(refs: list[str]) -> QuerySet[Source]:
    return Source.objects.filter(id__in=refs).only(*addresses.COLUMNS, "digest", "created_at")


@compiled
def _watches(keys: list[str]) -> QuerySet[Watch]:
    return Watch.objects.filter(key__in=keys, case__state__in=BINDING)
