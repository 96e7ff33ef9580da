"""Deleting the history that nothing needs any more, once retention has erased its text.

A pass first pauses the idle conversations, so that they can pass nothing on. Then it looks again,
and deletes those that are paused and still not needed. It can stop anywhere: the next pass finishes
the work.
"""

import itertools
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from agents import audit, events, models
from agents.actors import Actor
from agents.audit import chain
from agents.db import locks
from agents.db.bulk import Among, chunks
from agents.models import AuditEvent, Call, Horizon, Run, Source, StoredRequest, Tenant
from agents.runs import marks, threads
from agents.text import strings
from agents.worker.time_slices import Pace, run_for
from memory.eligibility.quarantines import Quarantines
from memory.erasure import needed
from memory.models import (
    Case,
    Citation,
    Cover,
    Dispute,
    Erasure,
    Reconciliation,
    Record,
    Retention,
    Snapshot,
)

logger = logging.getLogger(__name__)

INTERVAL = timedelta(days=1)
_ID = re.compile(r"(run|call|src|snp|mem|ers)_[0-9a-v]{24}")
_LINKS = dict.fromkeys(("parent", "continues", "rebuilds", "planner", "branch_of"))
# The tables that go before a run's calls, each with its way to the run. A row precedes its parent.
_PARTS: list[tuple[Any, str]] = [
    *((model, "source__run") for model in (models.Finding, models.KnownUrl)),
    *(
        (model, "call__run")
        for model in (models.Vote, models.Edit, models.Success, models.Doubt, Reconciliation)
    ),
    (models.Reservation, "call__run"),
    *((model, "run") for model in (models.Exposure, models.TaintEvent, Snapshot, Source)),
]
_begun: list[Iterator[None]] = []  # the pass that this process is in the middle of, if any


def cutoff(kept: Retention) -> datetime | None:
    """Return the time before which history may go, or None while none may."""
    if not kept.history_days or Tenant.objects.get(id=kept.tenant_id).dispatch_held:
        return None
    oldest = timezone.now() - timedelta(days=kept.history_days)
    return min(oldest, events.oldest_unposted(kept.tenant_id) or oldest)


def advance(seconds: float = 2) -> bool:
    """Go on with the pass that has begun, or begin those that are due. Return if work is left."""
    steps = _begun.pop() if _begun else _due_passes()
    if unfinished := run_for(seconds, steps):
        _begun.append(steps)
    return unfinished


def _due_passes() -> Iterator[None]:
    due = Retention.objects.filter(history_days__isnull=False, prune_at__lte=timezone.now())
    for kept in list(due):
        kept.prune_at = timezone.now() + INTERVAL
        if due.filter(id=kept.id).update(prune_at=kept.prune_at) and (before := cutoff(kept)):
            try:
                yield from _Pass(kept, before).steps()
            except _Overtaken:
                same = Retention.objects.filter(id=kept.id, prune_at=kept.prune_at)
                same.update(prune_at=timezone.now() + INTERVAL / 24)
            except Exception:
                logger.exception("Pruning %s stopped. The next pass goes on.", kept.tenant_id)


class _Overtaken(Exception):
    """A case, an erasure or a restore has begun, or the policy was set: more may be needed."""


class _Pass:
    def __init__(self, kept: Retention, before: datetime) -> None:
        self.tenant_id, self.before, self.pace = kept.tenant_id, before, Pace()
        self.policy = Retention.objects.filter(id=kept.id, prune_at=kept.prune_at)
        self.cases = Case.objects.filter(tenant_id=self.tenant_id)
        self.cases_at_start = self.cases.count()
        self.erasures = Erasure.objects.filter(tenant_id=self.tenant_id)
        self.runs = Run.objects.filter(tenant_id=self.tenant_id)

    def steps(self) -> Iterator[None]:
        if Quarantines.of(self.tenant_id).propagating:
            raise _Overtaken
        chain.seal_new()
        old = self.runs.filter(created_at__lt=self.before)
        erased = Record.objects.filter(tenant_id=self.tenant_id, state=Record.State.ERASED)
        runs, records = set(_ids(old)), set(_ids(erased))
        yield from self._leave_out_needed(runs, records)
        yield from self._each(_within(old.filter(expired_at=None), runs), self._pause)
        yield from self._leave_out_needed(runs, records, self.runs.filter(paused_at=None))

        released = self.cases.filter(state=Case.State.RELEASED, ended_at__lt=self.before)
        yield from self._each([Cover.objects.filter(case__in=released)], _delete)
        yield from self._each([self.erasures.filter(ended_at__lt=self.before)], _delete)
        yield from self._delete_records(records)
        yield from self._delete_contents(runs)
        yield from self._delete_runs(runs)
        yield from self._delete_keys()

    def _leave_out_needed(
        self, runs: set[str], records: set[str], *more: QuerySet[Run]
    ) -> Iterator[None]:
        """Take from both sets whatever is live, or is led to by that or by the runs `more`."""
        found = set[str]()
        for ids in itertools.chain(needed.live(self.tenant_id, self.before), map(_ids, more)):
            yield from needed.follow(ids, found)
        runs -= found
        records -= found

    def _pause(self, runs: QuerySet[Run]) -> None:
        runs.filter(paused_at=None).update(paused_at=timezone.now())
        count = runs.update(expired_at=timezone.now())
        audit.record(Actor.system(self.tenant_id), "retention.pruned", self.tenant_id, runs=count)
        Horizon.objects.get_or_create(tenant_id=self.tenant_id)
        horizon = Horizon.objects.filter(tenant_id=self.tenant_id)
        horizon.exclude(pruned_before__gt=self.before).update(pruned_before=self.before)

    def _delete_records(self, ids: set[str]) -> Iterator[None]:
        """Delete tombstones. One that keeps a claim from being imported again loses its lineage.

        So does a party to a dispute.
        """
        disputes = Dispute.objects.filter(tenant_id=self.tenant_id)
        parties = {id for each in disputes.values_list("parties", flat=True) for id in each}
        bars = Q(expired=False, kind__in=[Record.Kind.OBSERVATION, Record.Kind.PREFERENCE])
        yield from self._each(_within(Citation.objects.all(), ids, "record"), _delete)
        yield from self._each(_within(Record.objects.exclude(bars), ids - parties), _delete)
        detached = dict.fromkeys(("run", "source", "call")) | {"log": "", "position": 0}
        attached = _within(Record.objects.exclude(**detached), ids)
        yield from self._each(attached, lambda rows: rows.update(roots=[], **detached))

    def _delete_contents(self, runs: set[str]) -> Iterator[None]:
        linked = Call.objects.exclude(result=None, previous=None)
        yield from self._each(
            _within(linked, runs, "run"), lambda calls: calls.update(result=None, previous=None)
        )
        for model, way in _PARTS:
            yield from self._each(_within(model.objects.all(), runs, way), _delete)
        yield from self._each(_within(Call.objects.all(), runs, "run"), self._delete_calls)
        yield from self._each(_within(models.Plan.objects.all(), runs, "run"), _delete)

    def _delete_calls(self, calls: QuerySet[Call]) -> None:
        """Delete calls, and start the event feed after their last event."""
        entries = AuditEvent.objects.filter(Among(_ids(calls), "subject"))
        last = entries.aggregate(last=Max("sequence"))["last"] or 0
        horizon = Horizon.objects.filter(tenant_id=self.tenant_id)
        horizon.update(last_pruned_event=Greatest("last_pruned_event", last))
        calls.delete()

    def _delete_runs(self, ids: set[str]) -> Iterator[None]:
        """Delete runs, except in conversations that are found by a key or by a transcript.

        Those would start afresh if they were not found. So their runs stay, paused, with their
        context, marks and budgets.
        """
        marked = models.Mark.objects.filter(key_digest=marks.digest_of(threads.MARK))
        findable = self.runs.filter(Q(ended_at=None) | Q(id__in=marked.values("run")))
        stay = set[str]()
        yield from needed.follow(_ids(findable), stay, needed.RUN_LINKS)
        ids = ids - stay
        for model in (models.Mark, models.Reader):
            yield from self._each(_within(model.objects.all(), ids, "run"), _delete)
        linked = _within(Run.objects.exclude(**_LINKS), ids)
        yield from self._each(linked, lambda runs: runs.update(**_LINKS))
        yield from self._each(_within(Run.objects.all(), ids), _delete)
        # A total that has a window goes when that has passed.
        totals = models.BudgetTotal.objects.filter(tenant_id=self.tenant_id, window=0)
        holders = set(totals.filter(holder__startswith="run_").values_list("holder", flat=True))
        drawn_on = set(self.runs.values_list("draws_on", flat=True).distinct())
        gone = holders - needed.existing(holders) - drawn_on
        yield from self._each(_within(totals, gone, "holder"), _delete)

    def _delete_keys(self) -> Iterator[None]:
        """Delete the idempotency keys whose answers name something that is gone."""
        stored = StoredRequest.objects.filter(tenant_id=self.tenant_id, created_at__lt=self.before)
        for some in _within(StoredRequest.objects.all(), _ids(stored)):
            outcomes = some.values_list("id", "outcome")
            named = {id: set(filter(_ID.fullmatch, strings(each))) for id, each in outcomes}
            there = needed.existing(set().union(*named.values()))
            stale = [id for id in named if named[id] - there]
            yield from self._each(_within(StoredRequest.objects.all(), stale), _delete)
            yield

    def _each(
        self, parts: Iterable[QuerySet[Any]], change: Callable[[QuerySet[Any]], object]
    ) -> Iterator[None]:
        """Change all the rows of `parts`, in short transactions."""
        for rows in parts:
            ids = _ids(rows)
            while ids:
                with self.pace.transaction() as size:
                    locks.exclusive(self.tenant_id)
                    self._require_undisturbed()
                    change(QuerySet(rows.model).filter(Among(ids[-size:])))
                del ids[-size:]
                yield
            yield

    def _require_undisturbed(self) -> None:
        erasing = self.erasures.filter(ended_at=None).exists()
        allowed = self.policy.filter(tenant__dispatch_held=False).exists()
        if erasing or self.cases.count() != self.cases_at_start or not allowed:
            raise _Overtaken


def _within(rows: QuerySet[Any], ids: Collection[Any], column: str = "pk") -> Iterator[Any]:
    return (rows.filter(**{f"{column}__in": some}) for some in chunks(sorted(ids), 500))


def _ids(rows: QuerySet[Any]) -> list[Any]:
    return list(rows.values_list("pk", flat=True))


def _delete(rows: QuerySet[Any]) -> None:
    rows.delete()
