"""Marks let any process tell which parts of a transcript a run has already accounted for."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.models import Mark, Role, Run
from agents.text import storable


def set_marks(*, actor: Actor, run: Run, marks: Mapping[str, str]) -> None:
    """Set marks on the run. There is no audit row, as neither the gate nor memory reads a mark."""
    actor.require(Role.AGENT)
    now, values = timezone.now(), {_digest(key): value for key, value in marks.items()}
    Mark.objects.bulk_create(
        [Mark(run=run, key_digest=key, value=values[key], set_at=now) for key in sorted(values)],
        update_conflicts=True,
        unique_fields=["run", "key_digest"],
        update_fields=["value", "set_at"],
    )


def marks_of(run: Run, keys: Sequence[str]) -> dict[str, str]:
    """Return the run's own marks, and those that an ancestor had when it handed its context on."""
    if not keys:
        return {}
    wanted, until = {_digest(key): key for key in keys}, _inherited_until(run)
    found = Mark.objects.filter(run__in=[run.id, *until], key_digest__in=wanted).order_by("set_at")
    return {
        wanted[mark.key_digest]: mark.value
        for mark in found
        if mark.run_id == run.id or mark.set_at <= until[mark.run_id]
    }


def _inherited_until(run: Run) -> dict[str, datetime]:
    """Map each ancestor's id to the time at which it last handed its context towards this run."""
    until: dict[str, datetime] = {}
    if not (run.parent_id or run.continues_id):
        return until
    circle = Run.objects.filter(user_id=run.user_id, circle=run.circle).order_by("-created_at")
    for id, started, *predecessors in circle.values_list("id", "created_at", "parent", "continues"):
        if id == run.id or id in until:
            for predecessor in filter(None, predecessors):
                until.setdefault(predecessor, started)
    return until


def _digest(key: str) -> str:
    """Return a keyed digest: a harness's key is often a plain digest of a short, guessable text."""
    return audit.keyed(storable(key))
