"""Emptying rows into tombstones, which keep their ids and lineage but no text."""

from collections.abc import Collection, Iterable

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from agents import audit, states
from agents.actors import Actor
from agents.db.bulk import Among, chunks
from agents.models import Call, Edit, KnownUrl, Plan, Reader, Run, Source, Vote
from memory.models import Dispute, Reconciliation, Record, Snapshot
from memory.records import supersession
from memory.search import index

_NO_SCHEMA = {"type": "object", "properties": {}}
_CANCELLED = "Text in the call was erased, so it was cancelled. It has not run."
_IN_FLIGHT = "Text in the call was erased while it ran. It may have taken effect: do not repeat it."
# In these states a call's reason may quote a reviewer or the arguments.
_PLAIN_REASONS = {
    Call.State.REJECTED: "A reviewer rejected the call, and it has not run.",
    Call.State.DENIED: "The gate denied the call, and it has not run.",
}
_BLANK: dict[str, object] = {}
# Runs that still hold something that `tasks` wipes.
HAS_TASK = (
    ~Q(task="")
    | ~Q(plan_values=_BLANK)
    | ~Q(metadata=_BLANK)
    | Q(id__in=Plan.objects.exclude(arguments=_BLANK).values("run"))
    | Q(id__in=Reader.objects.exclude(schema=_NO_SCHEMA).values("run"))
)


def sources(ids: Iterable[str], *, keep_uri: bool = False) -> None:
    for chunk in chunks(ids):
        rows = []
        for source in Source.objects.filter(id__in=chunk).iterator(20):
            # A plain digest would confirm a guess at a short text.
            if source.has_plain_digest:
                source.digest = audit.keyed(source.digest)
            source.uri = source.uri if keep_uri else source.origin or "pratique:erased"
            source.text = ""
            rows.append(source)
        Source.objects.bulk_update(rows, ["digest", "uri"], batch_size=200)
        blank = {"text": "", "pasted": [], "masked": False, "sealed": ""}
        Source.objects.filter(id__in=chunk).update(erased_at=timezone.now(), **blank)
        KnownUrl.objects.filter(source__in=chunk).delete()


def records(actor: Actor, ids: Iterable[str]) -> None:
    """Empty the records. The caller takes them out of the search index."""
    for chunk in chunks(ids):
        rows = Record.objects.filter(id__in=chunk)
        disputes = list(rows.exclude(dispute=None).values_list("dispute", flat=True))
        supersession.withdraw_from_disputes(actor, chunk)
        Dispute.objects.filter(id__in=disputes).update(evidence="")
        Dispute.objects.filter(winner__in=chunk).update(evidence="")
        rows.update(
            state=Record.State.ERASED,
            **dict.fromkeys(("awaits", "text", "detail", "subject", "value", "evidence"), ""),
            attribute="",
            about="",
            expired=False,
            caveats=[],
            claims=[],
            scope=[],
            conditions={},
        )


def calls(actor: Actor, ids: Iterable[str]) -> None:
    for chunk in chunks(ids):
        void_calls(actor, chunk)
        rows = Call.objects.filter(id__in=chunk)
        for state, reason in _PLAIN_REASONS.items():
            rows.filter(state=state).update(reason=reason)
        rows.update(arguments={}, defaults=None, content={}, receipt={}, charges={})
        rows.exclude(as_written=None).update(as_written={"arguments": {}, "content": {}})
        Edit.objects.filter(call__in=chunk).update(before={}, after={})
        Vote.objects.filter(call__in=chunk).update(reason="")
        Reconciliation.objects.filter(call__in=chunk).update(evidence="")
        _wipe_details(Record.objects.filter(call__in=chunk).exclude(detail=""))


def void_calls(actor: Actor, ids: Collection[str]) -> None:
    """Make sure that calls whose arguments are erased, wholly or in part, never run that way.

    A waiting call is cancelled, as what is left is not what anyone asked for or approved. One in
    flight becomes `unknown` until its result comes, or a repeated request would lease it anew.
    """
    rows = Call.objects.filter(Among(ids))
    states.move_all(actor, rows, Call.State.CANCELLED, reason=_CANCELLED)
    for call in rows.filter(state=Call.State.DISPATCHED):
        states.move(actor, call, Call.State.UNKNOWN, reason=_IN_FLIGHT)
    rows.update(digest="", echoes={}, sealed="", erased_at=timezone.now())
    Vote.objects.filter(Among(ids, "call")).update(digest="")


def snapshots(ids: Iterable[str]) -> None:
    Snapshot.objects.filter(Among(ids)).update(state=None, name="")


def tasks(run_ids: Iterable[str]) -> None:
    for chunk in chunks(run_ids):
        Run.objects.filter(id__in=chunk).update(task="", plan_values={}, metadata={})
        Reader.objects.filter(run__in=chunk).update(schema=_NO_SCHEMA, fields=None)
        Plan.objects.filter(run__in=chunk).update(arguments={}, uses=F("used"))


def _wipe_details(outcomes: QuerySet[Record]) -> None:
    """Remove the arguments and output that these outcomes quote. The outcomes stay in use."""
    if found := list(outcomes):
        outcomes.update(detail="")
        index.remove([record.id for record in found])
        index.add([(record, record.text) for record in found])
