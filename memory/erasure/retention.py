"""Retention: erasing text once it is older than its tenant's policy allows."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import Among
from agents.errors import Invalid
from agents.models import Call, Exposure, Role, Run, Source
from agents.runs.exposures import exposed, seen_by
from agents.states import PENDING, State
from agents.worker.time_slices import Pace
from memory.erasure import citations, erasing, wiping
from memory.models import Case, Cover, Erasure, Record, Retention, Snapshot

BATCH = 500
INTERVAL = timedelta(hours=1)


def policy(actor: Actor) -> Retention:
    return access.in_tenant(Retention, actor).first() or Retention(tenant_id=actor.tenant_id)


@transaction.atomic
def set_policy(*, actor: Actor, **days: int | None) -> Retention:
    """Set any of `run_days`, `record_days` and `history_days`."""
    actor.require(Role.SECURITY)
    if any(each is not None and not 1 <= each <= limits.RETENTION_DAYS for each in days.values()):
        raise Invalid(f"Text is kept for 1 to {limits.RETENTION_DAYS} days, or for ever.")
    locks.exclusive(f"policies:{actor.tenant_id}")
    # The policy takes effect after an hour, so that a mistyped number can be corrected.
    fields = {**days, **dict.fromkeys(("due_at", "prune_at"), timezone.now() + INTERVAL)}
    audit.record(actor, "retention.set", actor.tenant_id, **days)
    kept, _ = Retention.objects.update_or_create(fields, tenant_id=actor.tenant_id)
    if kept.history_days and not (kept.run_days and kept.run_days <= kept.history_days):
        raise Invalid("History cannot go before its text: keep the text of runs for no longer.")
    return kept


def apply_due() -> bool:
    """Erase one batch for each tenant that is due, and return whether any has more."""
    due = Retention.objects.filter(due_at__lte=timezone.now()).values_list("tenant", flat=True)
    return any([_step(Actor.system(tenant_id)) for tenant_id in due])  # noqa: C419 - all must run


def _step(actor: Actor) -> bool:
    """Find a batch without any lock, then erase it in short transactions that check it again."""
    kept, pace = policy(actor), Pace(most=BATCH)
    if (expired := _expired(actor, kept)) is None:
        return False
    batch = [(name, id) for name, rows in expired.items() for id in _ids(rows[:BATCH])]
    more = BATCH in Counter(name for name, _ in batch).values()
    while batch:
        with pace.transaction() as size:
            locks.exclusive(actor.tenant_id)
            if (expired := _expired(actor, policy(actor))) is None:
                return False
            some, batch = {id: name for name, id in batch[:size]}, batch[size:]
            kinds = {*some.values()} & expired.keys()
            _erase(actor, {name: _among(expired[name], some) for name in kinds})
    if not more:  # unless the policy was set meanwhile
        same = access.in_tenant(Retention, actor).filter(due_at=kept.due_at)
        same.update(due_at=timezone.now() + INTERVAL)
    return more


def _expired(actor: Actor, kept: Retention) -> dict[str, QuerySet[Any]] | None:
    """Return the rows whose text has expired, by kind, or None if retention has to wait."""
    now, evidence = timezone.now(), _evidence(actor)
    if kept.due_at > now or evidence.filter(expanded=False).exists():  # not fully traced yet
        return None
    if access.in_tenant(Erasure, actor).filter(ended_at=None).exists():  # it needs the rows
        return None
    found = _of_runs(actor, now - timedelta(days=kept.run_days)) if kept.run_days else {}
    if kept.record_days:  # counted from when each was last stated
        cutoff = now - timedelta(days=kept.record_days)
        old = _erasable_records(actor).filter(created_at__lt=cutoff)
        found["records"] = old.exclude(restated_at__gte=cutoff)
    return found


def _erase(actor: Actor, gone: dict[str, list[str]]) -> None:
    wiping.sources(gone.get("sources", ()), keep_uri=True)  # so that a later case can find them
    wiping.calls(actor, gone.get("calls", ()))
    wiping.snapshots(gone.get("snapshots", ()))
    wiping.tasks(gone.get("tasks", ()))
    counts = {name: len(ids) for name, ids in gone.items()}
    if expired := gone.get("records"):
        counts["records"] = _erase_records(actor, set(expired))
    if any(counts.values()):
        audit.record(actor, "retention.applied", actor.tenant_id, **counts)


def _of_runs(actor: Actor, cutoff: datetime) -> dict[str, QuerySet[Any]]:
    """Return old runs' rows, except of runs that an open case touches or with an undecided call."""
    refs = _evidence(actor).values("ref")
    undecided = _undecided(actor)
    exempt = Run.objects.filter(
        Q(id__in=refs)
        | Q(id__in=exposed(Run, Exposure.objects.filter(ref__in=refs)))
        | Q(id__in=undecided.values("run"))
        | Q(id__in=undecided.exclude(plan=None).values("plan__run"))  # its claim checks the plan
    )

    def old(rows: QuerySet[Any], run: str = "run") -> QuerySet[Any]:
        return rows.filter(created_at__lt=cutoff).exclude(**{f"{run}__in": exempt})

    needed = seen_by(exempt.filter(tenant_id=actor.tenant_id)).values("ref")
    sources = access.in_tenant(Source, actor).filter(erased_at=None).exclude(id__in=needed)
    wiped = Q(erased_at__isnull=False, arguments={}, content={})  # a redacted call has text left
    return {
        "sources": old(sources),
        "calls": old(access.in_tenant(Call, actor).exclude(wiped)),
        "snapshots": old(access.in_tenant(Snapshot, actor).exclude(state=None)),
        "tasks": old(access.runs(actor).filter(wiping.HAS_TASK), run="id"),
    }


def _erasable_records(actor: Actor) -> QuerySet[Record]:
    evidence = _evidence(actor)
    live = access.in_tenant(Record, actor).exclude(state=Record.State.ERASED)
    live = live.exclude(id__in=evidence.values("ref")).exclude(_in_force(evidence))
    return live.exclude(Among(_relied_on(actor)))


def _erase_records(actor: Actor, expired: set[str]) -> int:
    """Erase expired records and what cites them, and return how many that is."""
    live = _erasable_records(actor)
    gone = expired | citations.descendants(expired, among=live)
    in_use = _among(live.filter(state=Record.State.ACTIVE, superseded_by=""), expired)
    erasing.erase_records(actor, gone, keep_out=expired)
    Record.objects.filter(Among(in_use)).update(expired=True)
    return len(gone)


def _evidence(actor: Actor) -> QuerySet[Cover]:
    return Cover.objects.filter(case__tenant_id=actor.tenant_id, case__state=Case.State.OPEN)


def _among(rows: QuerySet[Any], ids: Collection[str]) -> list[str]:
    """Return those of `ids` that are in `rows`, without reading the tenant's other rows."""
    return _ids(rows.filter(id__in=list(ids)))


def _ids(rows: QuerySet[Any]) -> list[str]:
    return list(rows.values_list("id", flat=True))


def _in_force(evidence: QuerySet[Cover]) -> Q:
    """Return a filter for preferences and procedures that apply now or will, which never expire.

    One that a record in an open case superseded counts too, as confirming the case restores it.
    """
    now, refs = timezone.now(), evidence.values("ref")
    poisoned = Cover.objects.filter(case__state=Case.State.CONFIRMED, revalidated=False)
    return (
        Q(kind__in=[Record.Kind.PREFERENCE, Record.Kind.PROCEDURE], state=Record.State.ACTIVE)
        & (Q(valid_until=None) | Q(valid_until__gt=now))
        & (Q(superseded_at=None) | Q(superseded_at__gt=now) | Q(superseded_by__in=refs))
        & ~Q(id__in=poisoned.values("ref"))
    )


def _relied_on(actor: Actor) -> set[str]:
    """Return the records that undecided calls name as support, and all that those cite."""
    named = _undecided(actor).exclude(support=[]).values_list("support", flat=True)
    support = {id for ids in named for id in ids}
    return support | citations.ancestors(support)


def _undecided(actor: Actor) -> QuerySet[Call]:
    return access.in_tenant(Call, actor).filter(state__in=[*PENDING, State.UNKNOWN])
