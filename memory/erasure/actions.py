"""An erasure's changes as lists of items, so that they can be stored and made a few at a time."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from django.utils import timezone

from agents import states
from agents.actors import Actor
from agents.db.bulk import Among, chunks
from agents.models import Call, Run
from memory.erasure import outside_copies, row_redaction, wiping
from memory.erasure.copy_search import Copy
from memory.erasure.phrase_rules import Strength
from memory.erasure.reach import Reach
from memory.erasure.redaction import Phrases, Redactor
from memory.models import Record
from memory.quarantine import summaries
from memory.search import index

Items = list[Any]  # JSON
Plan = dict[str, Items]  # by action, in the order in which they must be applied

UNINDEX = "unindex"  # most of the work, and no answer waits for it: the index gives only ids
_UNSUPPORTED = "A record that the call relies on was erased, so it was cancelled. It has not run."


def plan(reach: Reach) -> Plan:
    """List the changes that erase all of `reach`. This changes nothing."""
    decided = Record.objects.filter(namespace__user=reach.owner).exclude(decided_by="")
    return {
        "redact": [_stored(id, copy, reach) for id, copy in reach.copies.items()],
        "calls": sorted(reach.calls),
        "cancel": sorted(reach.unsupported_calls()),
        "snapshots": sorted(reach.snapshots),
        "sources": sorted(reach.sources),
        "runs": sorted(reach.runs),
        "deciders": _ids(decided.values_list("id", flat=True)) if reach.whole_user else [],
        **of_records(reach.records, keep_out=reach.named),
    }


def of_records(ids: Collection[str], *, keep_out: Collection[str]) -> Plan:
    """Plan to erase records. Summaries not in `keep_out` are rebuilt from their other parents."""
    in_use = Record.objects.filter(kind=Record.Kind.SUMMARY, state=Record.State.ACTIVE)
    in_use = in_use.exclude(superseded_at__lte=timezone.now())
    to_rebuild = in_use.filter(Among(id for id in ids if id not in keep_out))
    rebuilt = _ids(to_rebuild.values_list("id", flat=True))
    return {"records": sorted(ids), "rebuild": rebuilt, UNINDEX: sorted(ids)}


def apply_all(actor: Actor, planned: Plan) -> None:
    """Apply a whole plan in the caller's transaction. Hold the tenant's lock exclusively."""
    for action, items in planned.items():
        for some in chunks(items):
            APPLY[action](actor, some)


def _ids(ids: Iterable[str]) -> list[str]:
    return sorted(set(ids))


def _stored(id: str, copy: Copy, reach: Reach) -> Items:
    phrases = {each: reach.phrases.strength[each] for each in copy.redactor.only or ()}
    return [id, phrases, copy.redactor.short, reach.passages.get(id, []), reach.phrases.spared]


def _reach(actor: Actor, **rows: Any) -> Reach:
    return Reach(actor.tenant_id, None, Phrases(), **rows)


def _redact(actor: Actor, items: Items) -> None:
    reach = _reach(actor)
    for id, strengths, short, passages, spared in items:
        phrases = Phrases(((phrase, Strength(each)) for phrase, each in strengths.items()), spared)
        reach.copies[id] = Copy(None, Redactor(phrases, short=short))
        reach.passages[id] = [(start, end) for start, end in passages]
    row_redaction.copies(actor, reach)
    outside_copies.flag(reach)


def _calls(actor: Actor, ids: Items) -> None:
    row_redaction.copies(actor, _reach(actor, calls=set(ids)))  # the URIs that repeat arguments
    wiping.calls(actor, ids)


def _cancel(actor: Actor, ids: Items) -> None:
    calls = Call.objects.filter(Among(ids))
    states.move_all(actor, calls, Call.State.CANCELLED, reason=_UNSUPPORTED)


def _snapshots(actor: Actor, ids: Items) -> None:
    wiping.snapshots(ids)
    outside_copies.flag(_reach(actor, snapshots=set(ids)))


def _runs(actor: Actor, ids: Items) -> None:
    wiping.tasks(ids)
    Run.objects.filter(Among(ids), ended_at=None).update(ended_at=timezone.now())


def _rebuild(actor: Actor, ids: Items) -> None:
    old = Record.objects.filter(Among(ids)).only("namespace", "audience").order_by("id")
    summaries.rebuild(actor, list(old))


APPLY: dict[str, Callable[[Actor, Items], object]] = {
    "redact": _redact,
    "calls": _calls,
    "cancel": _cancel,
    "snapshots": _snapshots,
    "sources": lambda _, ids: wiping.sources(ids),
    "runs": _runs,
    "deciders": lambda _, ids: Record.objects.filter(Among(ids)).update(decided_by=""),
    "records": lambda actor, ids: wiping.records(actor, ids),
    "rebuild": _rebuild,
    UNINDEX: lambda _, ids: index.remove(ids),
}
