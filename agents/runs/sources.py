"""Keeping the text that enters a run."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.audiences import user_of
from agents.db.compiled import compiled, insert
from agents.errors import Conflict, Invalid, TooLarge
from agents.gate import urls
from agents.gate.audience import UNSTATED, Entries
from agents.gate.context import CLEAN, Context, from_message
from agents.masking import credentials
from agents.models import Call, Exposure, KnownUrl, Role, Run, Source
from agents.runs import context, exposures, people, preconditions
from agents.runs.context import Cause
from agents.runs.exposures import Entry
from agents.runs.writers import outsiders_write_to
from agents.text import digest, storable

Kind = Source.Kind
REPORTABLE = (Kind.ATTACHMENT, Kind.PASTE, Kind.HOSTED_SEARCH, Kind.RETRIEVAL, Kind.HISTORY)
# Like a tool's output, and unlike a message, these are not presumed to be the user's to read.
_FETCHED = (Kind.HOSTED_SEARCH, Kind.RETRIEVAL, Kind.HISTORY)
UNKNOWN_TEXT = Context(tainted=True, private=True, audience=UNSTATED)


@dataclass(frozen=True)
class Item:
    """A piece of text, where it is from, and who may learn it if the harness says so."""

    text: str
    uri: str = ""
    truncated: bool = False
    audience: Sequence[str] | None = None
    at: datetime | None = None  # when it was said


@transaction.atomic
def report_message(
    *,
    actor: Actor,
    run: Run,
    author: str,
    text: str,
    uri: str = "",
    truncated: bool = False,
    private: bool = True,
    pasted: Sequence[str] = (),
    audience: Sequence[str] | None = None,
    at: datetime | None = None,
) -> Source:
    """Store a message. `pasted` lists parts that the user did not write, which taint the run."""
    run = _lock_open_run(actor, run)
    from_user = author == "user" and not outsiders_write_to(run)
    spans = _spans(text, pasted) if from_user else []
    # What a sub-agent gets in the user's role is often its parent model's own writing.
    relayed = run.tainted and run.delegated
    source = _reported(
        run,
        Kind.USER_MESSAGE if from_user else Kind.OUTSIDER_MESSAGE,
        Item(text, uri, truncated, audience, at),
        trusted=from_user and not spans and not relayed,
        private=private,
        pasted=spans,
    )
    as_typed = _without(source.text, spans)
    keep(actor, run, [source], Cause.PASTE if from_user else Cause.OUTSIDER_MESSAGE)
    if from_user and not relayed:
        typed = urls.typed_in(as_typed)
        remember_urls((source, url) for url in typed[: limits.TYPED_URLS_PER_MESSAGE])
    author = "user" if from_user else "outsider"
    audit.record(actor, "run.message", run.id, source=source.id, author=author)
    return source


@transaction.atomic
def report_content(
    *,
    actor: Actor,
    run: Run,
    kind: str,
    items: Sequence[Item],
    private: bool = True,
    audience: Sequence[str] | None = None,
) -> list[Source]:
    """Store content that reached the model through no tool call. It is always untrusted."""
    run = _lock_open_run(actor, run)
    of_all = people.recorded(run, audience)
    sources = [_reported(run, kind, each, of_all, trusted=False, private=private) for each in items]
    keep(actor, run, sources, Cause.PASTE if kind == Kind.PASTE else Cause.REPORTED_CONTENT)
    audit.record(actor, "run.content", run.id, kind=kind, sources=[each.id for each in sources])
    return sources


@transaction.atomic
def assume_seen(
    *, actor: Actor, run: Run, code: str, text: Context = UNKNOWN_TEXT, stated: Sequence[Any] = ()
) -> Run:
    """Treat a text whose report was refused with `code` as seen, since the model may see it.

    `stated` has the report's audiences as they were sent. A malformed one means nobody.
    """
    actor.require(Role.AGENT)
    run = context.lock(run)
    text = text.join(Context(audience=people.salvaged(run, stated)))
    context.propagate(actor, run, text, why=(Cause.REFUSED_REPORT, code))
    return run


def _reported(
    run: Run, kind: str, item: Item, of_all: Entries | None = None, *, private: bool, **fields: Any
) -> Source:
    """Return an unsaved message or content. `of_all` is the audience of its whole report.

    It narrows the run even if it is marked withheld: the model may have seen it already.
    """
    own = people.recorded(run, item.audience)
    given = [each for each in (own, of_all) if each is not None]
    user, fetched = user_of(run), private and kind in _FETCHED
    parts = [from_message(user, private=private, readers=each) for each in given]
    parts = parts or [UNKNOWN_TEXT if fetched else from_message(user, private=private)]
    withheld = not all(people.may_show(run, each.audience) for each in parts)
    if run.delegated or kind == Kind.HISTORY:  # a model wrote it, and may repeat what it knew
        parts.append(run.context)
    return new_source(
        run,
        kind,
        item,
        private=private,
        audience=CLEAN.join(*parts).audience,
        own_audience=sorted(given[0]) if given else None,
        withheld=withheld,
        **fields,
    )


def new_source(run: Run, kind: str, item: Item, **fields: Any) -> Source:
    if len(item.text) > limits.SOURCE_CHARS:
        raise TooLarge(
            f"A text is at most {limits.SOURCE_CHARS} characters. Report it in parts, "
            "or cut it and set `truncated`."
        )
    text, uri = storable(item.text), storable(item.uri)[: limits.URI_CHARS] or f"pratique:{kind}"
    origin, normal_uri = urls.locate(uri)
    return Source(
        tenant_id=run.tenant_id,
        run=run,
        kind=kind,
        uri=uri,
        uri_key=digest(normal_uri),
        page_key=digest(urls.page_of(uri)),
        origin=origin,
        text=text,
        digest=digest(text),
        truncated=item.truncated,
        # A correction needs newer evidence, so a time in the future would put it beyond one.
        said_at=item.at and min(item.at, timezone.now()),
        **fields,
    )


def keep(actor: Actor, run: Run, sources: list[Source], cause: Cause | None) -> None:
    """Store sources as exposures of a locked run. A tainted run needs no `cause`."""
    _store(sources)
    why = next(((cause, each.id) for each in sources if cause and not each.trusted), None)
    entries = [Entry(each.id) for each in sources]
    context.propagate(actor, run, context_of(sources), entries, why=why)
    preconditions.ineligibility(run)  # quarantined content is caught as it arrives


def keep_withheld(sources: list[Source]) -> None:
    """Store a result that its run may not be shown. Staff can read it. The run gains nothing."""
    _store(sources)


def keep_behind_handles(actor: Actor, run: Run, sources: list[Source]) -> None:
    """Store sources for which a locked run gets only handles. It gains lineage, but no taint."""
    _store(sources)
    entries = [Entry(each.id, indirect=True) for each in sources]
    context.propagate(actor, run, context_of(sources).without_taint(), entries)
    preconditions.ineligibility(run)


def _store(sources: list[Source]) -> None:
    for source in sources:
        credentials.seal(source, credentials.mask(source))
    insert(*sources)


def context_of(sources: Iterable[Source]) -> Context:
    return CLEAN.join(*(Context(not each.trusted, each.private, each.audience) for each in sources))


def held_by(run: Run) -> QuerySet[Source]:
    """Return the sources that a run may use as evidence."""
    return Source.objects.filter(id__in=exposures.shown_to(run).values("ref"), withheld=False)


def held_source(run: Run, id: str) -> Source | None:
    return next(iter(_source(id)), None) if exposures.among(run, [id], shown=True) else None


@compiled
def _source(id: str) -> QuerySet[Source]:
    return Source.objects.filter(id=id, withheld=False)


def remember_urls(found: Iterable[tuple[Source, str]]) -> None:
    KnownUrl.objects.bulk_create(
        KnownUrl(source=source, digest=digest(url)) for source, url in found
    )


def known_urls(call: Call, candidates: Iterable[Any]) -> frozenset[str]:
    """Return the candidates that the user had typed, or a search had found, before the call."""
    by_digest = {digest(url): url for url in candidates if isinstance(url, str)}
    known = set(_known_in_log(call.log, call.position, by_digest))
    if missing := by_digest.keys() - known:
        listed = _known_to_user(call.run.user_id, missing)
        shown = exposures.among(call, {source for source, _ in listed}, shown=True)
        known.update(key for source, key in listed if source in shown)
    return frozenset(by_digest[each] for each in known)


@compiled
def _known_to_user(user_id: str, digests: Collection[str]) -> QuerySet[KnownUrl, tuple[str, str]]:
    theirs = Exists(Source.objects.filter(id=OuterRef("source"), run__user=user_id))
    return KnownUrl.objects.filter(theirs, digest__in=digests).values_list("source", "digest")


@compiled
def _known_in_log(log: str, position: int, digests: Collection[str]) -> QuerySet[KnownUrl, str]:
    shown = Exposure.objects.filter(log=log, position__lte=position, indirect=False)
    in_log = Exists(shown.filter(ref=OuterRef("source")))
    return KnownUrl.objects.filter(in_log, digest__in=digests).values_list("digest", flat=True)


def _lock_open_run(actor: Actor, run: Run) -> Run:
    actor.require(Role.AGENT)
    run = context.lock(run)
    if run.ended_at:
        raise Conflict("This run has ended. Start one that `continues` it.", code="run_ended")
    return run


def _spans(text: str, parts: Sequence[str]) -> list[list[int]]:
    """Return a span from each part's first occurrence to its last, so more counts as pasted."""
    if missing := [index for index, part in enumerate(parts) if part not in text]:
        raise Invalid(f"pasted[{missing[0]}] is not part of the message's text.")
    return sorted([text.index(part), text.rindex(part) + len(part)] for part in parts if part)


def _without(text: str, spans: list[list[int]]) -> str:
    kept, at = [], 0
    for start, end in spans:
        kept.append(text[at:start])
        at = max(at, end)
    return "\n".join([*kept, text[at:]])
