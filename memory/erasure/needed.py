"""Which conversations and records something may still need. Retention deletes the rest.

A conversation is needed whole or not at all. The walk starts from what is live, and follows every
reference from there, so whatever is kept also keeps its whole lineage.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from agents.db.bulk import Among, chunks
from agents.models import AuditEvent, Call, Exposure, Mark, Run, Source, StoreTotal, StoreWrite
from agents.states import PENDING, State
from memory.eligibility import addresses
from memory.models import Case, Citation, Cover, Erasure, Record, Snapshot
from memory.models.cases import BINDING
from memory.quarantine import impact

Ids = QuerySet[Any, Any]
# The ids that a link starts from, by prefix; its rows; their column for that id; what it leads to.
Link = tuple[tuple[str, ...], QuerySet[Any], str, tuple[str, ...]]

RUN_LINKS: Sequence[Link] = [
    (("run_",), Run.objects.all(), "id", ("lock", "rebuilds", "planner", "draws_on")),
    (("run_",), Run.objects.all(), "lock", ("id",)),
]
_LINKS: Sequence[Link] = [
    *RUN_LINKS,
    (("run_",), Run.objects.all(), "id", ("log",)),
    (("run_",), Call.objects.exclude(previous=None, plan=None), "run", ("previous", "plan__run")),
    (("run_",), Record.objects.all(), "run", ("id",)),
    (("run_", "log_"), Exposure.objects.all(), "log", ("run", "ref", "from_log")),
    (("mem_",), Record.objects.all(), "id", ("run", "log", "source", "call", "superseded_by")),
    (("mem_",), Citation.objects.all(), "record", ("ref",)),
    (("src_",), Source.objects.all(), "id", ("run",)),
    (("call_",), Call.objects.all(), "id", ("run",)),
    (("snp_",), Snapshot.objects.all(), "id", ("run",)),
]
_REMEMBERED = ("run_", "log_", "mem_")  # the others are many, and lead only to their runs


def live(tenant_id: str, since: datetime) -> Iterator[Ids]:
    """Yield the ids of what still has text, is unsettled or recent, or belongs to a case."""
    own, recent = Q(tenant_id=tenant_id), Q(created_at__gte=since)
    undecided = Q(state__in=[*PENDING, State.UNKNOWN])
    in_use = ~Q(state=Record.State.ERASED) | Q(restated_at__gte=since)
    for rows, column in [
        (AuditEvent.objects.filter(own, recent), "subject"),
        (Run.objects.filter(own, recent), "id"),
        (Mark.objects.filter(run__tenant_id=tenant_id, set_at__gte=since), "run"),
        (Source.objects.filter(own, recent | Q(erased_at=None)), "run"),
        (Call.objects.filter(own, recent | Q(erased_at=None) | undecided), "run"),
        (Snapshot.objects.filter(own, state__isnull=False), "run"),
        (Record.objects.filter(own, recent | in_use), "id"),
        (StoreWrite.objects.filter(own), "run"),
        (StoreTotal.objects.filter(own), "log"),
    ]:
        yield rows.values_list(column, flat=True).distinct()
    for case in Case.objects.filter(own, Q(state__in=BINDING) | Q(ended_at__gte=since)):
        yield from _evidence(case)


def _evidence(case: Case) -> Iterator[Ids]:
    covers = Cover.objects.filter(case=case)
    yield covers.values_list("ref", flat=True)
    yield impact.Seen.of(case, covers).runs().values_list("id", flat=True)
    yield Call.objects.filter(id=case.reported_call).values_list("run", flat=True)
    if case.target_kind in (Case.Target.URI, Case.Target.ORIGIN):
        # What the address served earlier decides whether a later fetch is sound.
        fetched = addresses.address(case.tenant_id, case.target_kind, case.target).sources
        yield fetched.filter(created_at__lte=case.created_at).values_list("run", flat=True)


def follow(ids: Iterable[str], found: set[str], links: Sequence[Link] = _LINKS) -> Iterator[None]:
    """Add to `found` the runs, logs and records that `ids` lead to. Yield after each batch."""
    waiting = list(ids)
    while waiting:
        batch = set(waiting[-500:]) - found
        del waiting[-500:]
        found.update(id for id in batch if id.startswith(_REMEMBERED))
        for prefixes, rows, start, ends in links:
            if some := [id for id in batch if id.startswith(prefixes)]:
                reached = rows.filter(Among(some, start)).values_list(*ends)
                waiting += {id for row in reached for id in row if id and id not in found}
        yield


def existing(ids: Iterable[str]) -> set[str]:
    """Return those of `ids` that name a run, call, source, snapshot, record or erasure."""
    return {
        id
        for some in chunks(ids)
        for model in (Run, Call, Source, Snapshot, Record, Erasure)
        for id in model.objects.filter(Among(some)).values_list("id", flat=True)
    }
