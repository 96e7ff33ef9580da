"""Marks let any process tell which parts of a transcript a run has already accounted for."""

from collections.abc import Iterable, Mapping, Sequence

from django.db import transaction
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.models import Mark, Role, Run
from agents.runs import context
from agents.runs.ancestry import ancestors
from agents.text import storable


@transaction.atomic
def set_marks(*, actor: Actor, run: Run, marks: Mapping[str, str]) -> None:
    """Set marks on the run. There is no audit row, as neither the gate nor memory reads a mark."""
    actor.require(Role.AGENT)
    if not marks:
        return
    run = context.lock(run)  # so that its `lock` stays the one that the marks are filed under
    put([run], marks)


def put(runs: Iterable[Run], marks: Mapping[str, str]) -> None:
    """Set the marks on each run. Hold the runs' locks, or the tenant's lock exclusively."""
    now, values = timezone.now(), {digest_of(key): value for key, value in marks.items()}
    Mark.objects.bulk_create(
        [
            Mark(run=run, lock=run.lock, key_digest=key, value=values[key], set_at=now)
            for run in runs
            for key in sorted(values)
        ],
        update_conflicts=True,
        unique_fields=["run", "key_digest"],
        update_fields=["value", "set_at"],
    )


def marks_of(run: Run, keys: Sequence[str]) -> dict[str, str]:
    """Return the run's own marks, and those that an ancestor had when it handed its context on."""
    wanted = {digest_of(key): key for key in keys}
    found = Mark.objects.filter(lock=run.lock, key_digest__in=wanted).order_by("set_at")
    until = ancestors(run, back_to=min((mark.run_id for mark in found), default=run.id))
    return {
        wanted[mark.key_digest]: mark.value
        for mark in found
        if mark.run_id in until and mark.set_at <= (until[mark.run_id] or mark.set_at)
    }


def digest_of(key: str) -> str:
    """Return a keyed digest: a harness's key is often a plain digest of a short, guessable text."""
    return audit.keyed(storable(key))
