"""What a worker leaves for the probes on each sweep: a sign of life, and running totals."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from celery import shared_task
from django.conf import settings
from django.core.cache import cache
from django.utils import timezone

from agents.models import AuditEvent, AuditHead, DecisionTally
from memory.eligibility.quarantines import has_frontier
from memory.models.cases import BINDING, Case

_CACHE_KEY = "pulse"
_TALLY_BATCH = 20_000  # audit rows of a tenant, in one sweep


@dataclass(frozen=True)
class Heartbeat:
    at: datetime
    behind: dict[str, datetime]  # by case, since when it has been propagating

    @property
    def recent(self) -> bool:
        return timezone.now() - self.at < timedelta(seconds=max(30, 3 * settings.SWEEP_SECONDS))


def last() -> Heartbeat | None:
    if not (kept := cache.get(_CACHE_KEY)):
        return None
    at, behind = kept
    read = datetime.fromisoformat
    return Heartbeat(read(at), {case: read(since) for case, since in behind.items()})


def propagating(latest: Heartbeat | None) -> list[tuple[Case, datetime]]:
    """Return each case that is still propagating, and since when.

    An old case that catches a new source counts from the last heartbeat, not from its opening.
    """
    cases = Case.objects.filter(has_frontier(), state__in=BINDING).only("tenant", "created_at")
    if latest is None:
        return [(case, case.created_at) for case in cases]
    return [(case, latest.behind.get(case.id, max(case.created_at, latest.at))) for case in cases]


@shared_task(name="console.pulse")
def beat() -> None:
    _tally_decisions()
    now = timezone.now().isoformat()
    behind = {case.id: since.isoformat() for case, since in propagating(last())}
    cache.set(_CACHE_KEY, (now, behind), None)


def _tally_decisions() -> None:
    """Count new decisions by audit sequence number. Ids would not do: they commit out of order."""
    tallies = DecisionTally.objects.in_bulk()
    for tenant_id, end in AuditHead.objects.values_list("tenant_id", "sequence"):
        tally = tallies.get(tenant_id) or DecisionTally.objects.get_or_create(pk=tenant_id)[0]
        if end <= tally.sequence:
            continue
        end = min(end, tally.sequence + _TALLY_BATCH)
        rows = AuditEvent.objects.filter(
            tenant_id=tenant_id, sequence__range=(tally.sequence + 1, end), action="call.decided"
        )
        for detail in rows.values_list("detail", flat=True):
            by_rule = tally.counts.setdefault(detail["decision"], {})
            by_rule[detail["rule"]] = by_rule.get(detail["rule"], 0) + 1
        unchanged = DecisionTally.objects.filter(pk=tenant_id, sequence=tally.sequence)
        unchanged.update(sequence=end, counts=tally.counts)  # of two workers, one counts
