"""What runs gained from memory, for a replay. Records and snapshots count as they were stored."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Subquery

from agents.gate.audience import User
from agents.gate.context import Context, from_record
from agents.insights.replay.reported import Gain, first_of_each
from agents.models import Exposure, Run
from memory.models import Record, Snapshot


def gains(runs: list[str]) -> Iterator[Gain]:
    """Yield what the runs recalled and restored, but for taint, which has events of its own."""
    seen = Exposure.objects.filter(log__in=Run.objects.filter(id__in=runs).values("log"))
    record = Record.objects.filter(id=OuterRef("ref"))
    recalled = seen.filter(ref__startswith="mem_", indirect=False).annotate(
        audience=Subquery(record.values("audience")),
        own=Exists(record.filter(namespace__user__isnull=False)),
    )
    fields = ("run", "run__user__name", "run__addresses", "audience", "own")
    for run, name, addresses, audience, own, at in first_of_each(recalled, *fields):
        yield Gain(run, at, from_record(User(name, tuple(addresses)), audience, own=own))
    snapshot = Snapshot.objects.filter(id=OuterRef("ref"))
    restored = seen.filter(ref__startswith="snp_").annotate(
        private=Subquery(snapshot.values("private")), audience=Subquery(snapshot.values("audience"))
    )
    for run, private, audience, at in first_of_each(restored, "run", "private", "audience"):
        yield Gain(run, at, Context(private=private, audience=audience))
