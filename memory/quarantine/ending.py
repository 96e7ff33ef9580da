"""Releasing a case, and confirming that it was poison."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents import audit
from agents.actors import Actor
from agents.db import locks
from agents.errors import Conflict
from agents.models import Role
from memory.models import Case, Record, Ruling
from memory.quarantine import cases, held_calls, restoring
from memory.records import supersession

Action = Ruling.Action


@transaction.atomic
def release(*, actor: Actor, case: Case, reason: str, evidence: str) -> Case:
    """Release a case, freeing what no other case covers. Paused runs stay paused.

    If a release takes two people, the first person's request leaves the case open.
    """
    case = _lock_open_case(actor, case)
    if not cases.agreed(actor, case, case.rulings.filter(action=Action.RELEASE_REQUESTED).first()):
        cases.rule(actor, case, Action.RELEASE_REQUESTED, reason, evidence)
        return case
    cases.rule(actor, case, Action.RELEASED, reason, evidence)
    _end(case, Case.State.RELEASED)
    restoring.after_return(actor, case)
    held_calls.begin(case)
    return case


@transaction.atomic
def confirm(*, actor: Actor, case: Case, reason: str, evidence: str = "") -> Case:
    """Make the quarantine permanent, and restore the records that its records had superseded."""
    case = _lock_open_case(actor, case)
    require_propagated(case)
    refs = case.covers.filter(revalidated=False).values("ref")
    poisoned = Record.objects.filter(id__in=refs)
    restored = _restore(actor, case, poisoned)
    _leave_disputes(actor, poisoned)
    cases.rule(actor, case, Action.CONFIRMED, reason, evidence or reason, restored)
    _end(case, Case.State.CONFIRMED)
    return case


def require_propagated(case: Case) -> None:
    if not cases.propagated(case):
        raise Conflict(
            "The quarantine is still being traced. Wait for a worker to finish.",
            code="not_propagated",
        )


def _lock_open_case(actor: Actor, case: Case) -> Case:
    actor.require(Role.SECURITY)
    case = cases.lock(case)
    if case.state != Case.State.OPEN:
        raise Conflict(f"The quarantine is {case.state}.", code="wrong_state", state=case.state)
    locks.exclusive(case.tenant_id)
    return case


def _end(case: Case, state: Case.State) -> None:
    case.state, case.ended_at = state, timezone.now()
    case.save(update_fields=["state", "ended_at"])


def _restore(actor: Actor, case: Case, poisoned: QuerySet[Record]) -> int:
    """Restore records that poison superseded and no sound one has since. Return how many."""
    ids = poisoned.values("id")
    displaced = Record.objects.filter(tenant_id=case.tenant_id, superseded_by__in=ids)
    # A rebuilt summary that gave way to its original was not displaced by poison.
    displaced = displaced.exclude(rebuilt_from=F("superseded_by"))
    lines = [(old, _poisoned_successors(old, poisoned)) for old in displaced.exclude(id__in=ids)]
    for old, successors in lines:
        last = successors[-1]
        if last.superseded_by in ("", old.id, *(each.id for each in successors)):
            old.superseded_by, old.superseded_at = "", None
            _supersede(last, to=old.id)
            audit.record(actor, "memory.restored", old.id, case=case.id, version=old.version)
        else:
            old.superseded_by, old.superseded_at = last.superseded_by, last.superseded_at
        old.save(update_fields=["superseded_by", "superseded_at"])
    return sum(not old.superseded_by for old, _ in lines)


def _poisoned_successors(old: Record, poisoned: QuerySet[Record]) -> list[Record]:
    """Return the chain of poisoned versions that superseded `old`, in order."""
    line: list[Record] = []
    while (later := poisoned.filter(id=old.superseded_by).first()) and later not in line:
        line.append(old := later)
    return line


def _leave_disputes(actor: Actor, poisoned: QuerySet[Record]) -> None:
    disputed = list(poisoned.exclude(dispute=None))
    for record in disputed:
        rivals = Record.objects.filter(namespace=record.namespace_id, dispute=record.dispute_id)
        if sound := rivals.exclude(id__in=poisoned.values("id")).first():
            _supersede(record, to=sound.id)
    supersession.withdraw_from_disputes(actor, [record.id for record in disputed])


def _supersede(record: Record, *, to: str) -> None:
    """Mark a poisoned record superseded, so that revalidating it cannot make it a rival."""
    rows = Record.objects.filter(id=record.id, superseded_by="")
    rows.update(superseded_by=to, superseded_at=timezone.now())
