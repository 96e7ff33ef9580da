"""Rebuilding a context: giving a new run what is still eligible of a paused run or a snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Length

from agents import access, audit, limits
from agents.actors import Actor
from agents.db.bulk import Among
from agents.errors import Conflict, Invalid
from agents.gate.context import CLEAN
from agents.gate.decision import Verdict
from agents.models import Exposure, Role, Run, Source
from agents.runs import context, exposures, people, preconditions
from agents.runs.context import Cause
from agents.runs.exposures import Entry
from memory.eligibility.quarantines import CHECK_PENDING, UNVERIFIED, Quarantines
from memory.models import Record, Snapshot
from memory.recall import recalling
from memory.recall.recalling import Ask, Recalled
from memory.recall.resolver import Withheld

Kind = Source.Kind
TRANSCRIPT = "transcript"  # earlier turns, or what a model said in the user's role
AFTER_EXPOSURE = "after_exposure"  # an exposed model asked for it, so it may echo the poison
_UNPROMPTED = (Kind.USER_MESSAGE, Kind.OUTSIDER_MESSAGE, Kind.ATTACHMENT, Kind.PASTE)


@dataclass(frozen=True)
class Piece:
    """One exposure of the old context. `reason` says why it is left out, and is empty if not."""

    position: int
    ref: str
    is_source: bool
    reason: str
    indirect: bool
    lineage: Entry | None  # passed on even if it is left out, as it may have shaped what is kept
    chars: int = 0


@dataclass(frozen=True)
class Material:
    run: Run
    sources: Sequence[Source] = ()
    records: Sequence[Recalled] = ()
    withheld: Sequence[Withheld] = ()
    next: int | None = None
    refusal: Verdict | None = None


@transaction.atomic
def take(*, actor: Actor, run: Run, snapshot: Snapshot | None = None, after: int = 0) -> Material:
    """Return a page of the old context's eligible material, and expose `run` to it."""
    actor.require(Role.AGENT)
    run = context.lock(run)
    if not (old_id := snapshot.run_id if snapshot else run.rebuilds_id):
        raise Invalid("Start the run with `rebuilds`, or name a `snapshot`.", code="not_a_rebuild")
    old = access.one(access.runs(actor).filter(user_id=run.user_id), old_id)
    if denial := preconditions.new_call_denial(run):
        return Material(run, refusal=denial)
    if not people.may_show(run, (snapshot or old).audience):
        return Material(run, refusal=people.NOT_SHOWN)
    later = [each for each in sift(old, snapshot) if each.position > after]
    page = _page(later)
    held = [each for each in page if not each.indirect]
    kept = [each for each in held if not each.reason]
    by_id = Source.objects.in_bulk([each.ref for each in kept if each.is_source])
    sources = [by_id[each.ref] for each in kept if each.is_source]
    untrusted = next((source.id for source in sources if not source.trusted), "")
    # A tool's output can repeat private arguments, so all but taint goes by the whole context.
    gained = replace((snapshot or old).context, tainted=bool(untrusted)) if sources else CLEAN
    entries = [Entry(source.id) for source in sources]
    context.propagate(actor, run, gained, entries, why=(Cause.REPORTED_CONTENT, untrusted))
    recall = recalling.Recall(run)
    if ids := [each.ref for each in kept if not each.is_source]:
        recall = recalling.recall(actor=actor, run=run, ask=Ask(ids=ids, limit=len(ids)))
    run = context.lock(run)
    shown = {each.id for each in sources} | {each.found.record.id for each in recall.records}
    lineage = [each.lineage for each in page if each.indirect or each.ref not in shown]
    context.propagate(actor, run, entries=list(filter(None, lineage)))
    audit.record(actor, "run.rebuilt", run.id, old=(snapshot or old).id, sources=len(sources))
    withheld = [Withheld(each.ref, each.reason) for each in held if each.reason]
    more = page[-1].position if len(page) < len(later) else None
    return Material(run, sources, recall.records, [*withheld, *recall.withheld], more)


def sift(old: Run, snapshot: Snapshot | None = None) -> list[Piece]:
    """Decide, for each exposure of the old context, whether to keep it. Hold the tenant's lock."""
    holder = snapshot or old
    lineage = exposures.seen_by(holder).exclude(ref="")
    blocked = Quarantines.of(old.tenant_id).blocked(
        {old.id, *lineage.values_list("ref", flat=True)}
    )
    if UNVERIFIED in blocked.values():
        raise Conflict(CHECK_PENDING.reason, code=CHECK_PENDING.rule)
    seen = exposures.seen_by(holder, direct=True).exclude(ref="", indirect=False)
    bad = exposures.exposed(Exposure, lineage.filter(Among(list(blocked), "ref")))
    exposed = set((seen if old.id in blocked else seen & bad).values_list("id", flat=True))
    first: dict[Entry, int] = {}
    for id, *entry in seen.order_by("id").values_list("id", *Entry._fields):
        first.setdefault(Entry(*entry), id)
    sources = _sources(seen)
    records = set(Record.objects.filter(id__in=seen.values("ref")).values_list("id", flat=True))
    # A search's whole output is reported before its hits but repeats them, so a blocked hit makes
    # the other sources of that call suspect too.
    blocked_calls = {source.call_id for id, source in sources.items() if id in blocked} - {None}
    pieces = []
    for position, (entry, id) in enumerate(first.items(), 1):
        source, reason = sources.get(entry.ref), blocked.get(entry.ref, "")
        if source and not reason:
            reason = _why_omitted(source, late=id in exposed or source.call_id in blocked_calls)
        pieces.append(
            Piece(
                position,
                entry.ref,
                is_source=source is not None,
                reason=reason,
                indirect=entry.indirect or not (source or entry.ref in records),
                lineage=None if id in exposed else entry._replace(indirect=True),
                chars=getattr(source, "chars", 0),
            )
        )
    return pieces


def _sources(seen: QuerySet[Exposure]) -> dict[str, Source]:
    rows = Source.objects.filter(id__in=seen.values("ref")).select_related("run")
    brief = rows.only("kind", "call_id", "run__parent_id", "run__branch_of_id", "run__planner_id")
    return {source.id: source for source in brief.annotate(chars=Length("text"))}


def _why_omitted(source: Source, *, late: bool) -> str:
    relayed = source.run.delegated
    if source.kind == Kind.HISTORY or (source.kind == Kind.USER_MESSAGE and relayed):
        return TRANSCRIPT
    if late and (source.kind not in _UNPROMPTED or relayed):
        return AFTER_EXPOSURE
    return "" if getattr(source, "chars", 0) else "empty"


def _page(pieces: list[Piece]) -> list[Piece]:
    chars = 0
    for count, piece in enumerate(pieces[: limits.RECALL_RECORDS]):
        chars += 0 if piece.reason or piece.indirect else piece.chars
        if count and chars > limits.MATERIAL_CHARS:
            return pieces[:count]
    return pieces[: limits.RECALL_RECORDS]
