"""People's answers about a record that waits to be stored, or to be forgotten."""

from django.db import transaction
from django.db.models import QuerySet

from agents import access, audit
from agents.actors import USER, Actor
from agents.db import locks
from agents.errors import Conflict, Forbidden
from agents.models import Run
from agents.runs.writers import outsiders_write_to
from memory import namespaces
from memory.erasure import forgetting
from memory.models import Record
from memory.records import deciding, storing


def awaiting_user(run: Run, *, forgettings: bool) -> QuerySet[Record]:
    if outsiders_write_to(run.planner or run):  # the harness would show them to an outsider
        return Record.objects.none()
    waiting = namespaces.records_of(run.user_id).filter(tenant_id=run.tenant_id).exclude(awaits="")
    waiting = waiting.filter(awaits=Record.Awaits.USER)
    return waiting if forgettings else waiting.filter(state=Record.State.HELD)


@transaction.atomic
def confirm(*, actor: Actor, run: Run, record_id: str, confirmed: bool, change: str = "") -> Record:
    """Record the user's answer to what waits for them, as the harness reports it."""
    record = access.one(namespaces.records_of(run.user_id), record_id)
    _lock_tenant(record)
    run = deciding.speaking_for_user(actor, run)
    return _answer(actor, record, confirmed, change, f"Answered in {run.id}.")


@transaction.atomic
def confirm_as_user(*, actor: Actor, record_id: str, confirmed: bool, change: str = "") -> Record:
    """Record the user's answer to what waits for them, as an app reports it."""
    actor.require(USER)
    record = access.one(namespaces.records_of(actor.user_id), record_id)
    _lock_tenant(record)
    return _answer(actor, record, confirmed, change, "Answered in the application.")


@transaction.atomic
def review(
    *, actor: Actor, record: Record, approve: bool, evidence: str = "", change: str = ""
) -> Record:
    _lock_tenant(record)
    record = _lock_held(record, change)
    actor.require(deciding.DECIDED_BY[record.awaits])
    if approve and actor.kind != "person":
        raise Forbidden("An approval needs a person's name.")
    if approve and record.author_id == actor.id:
        raise Forbidden("A procedure needs the approval of someone other than its author.")
    if approve and record.awaits == Record.Awaits.USER:
        deciding.require_users_answer(actor, record.namespace, evidence)
    return _decide(actor, record, approve, by=actor.name, evidence=evidence)


def _answer(actor: Actor, record: Record, confirmed: bool, change: str, evidence: str) -> Record:
    record = _lock_held(record, change)
    if record.awaits != Record.Awaits.USER or not (user := record.namespace.user):
        raise Forbidden("This is not the user's to confirm.")
    return _decide(actor, record, confirmed, by=user.name, evidence=evidence)


def _lock_tenant(record: Record) -> None:
    """Take the tenant's lock for a decision on the record. An erasure needs it exclusively."""
    lock = locks.exclusive if record.change == Record.Change.FORGET else locks.share_tenant
    lock(record.tenant_id)


def _lock_held(seen: Record, change: str) -> Record:
    """Return the record as it is now, if it still waits for the `change` that a person was shown.

    A record that was held once can later wait to be forgotten. A late or repeated answer to the
    first question must not settle the second, so there the change has to be named.
    """
    storing.lock_namespace(seen.namespace_id)
    record = Record.objects.get(id=seen.id)
    if not record.awaits:
        raise Conflict(f"The record is {record.state}.", code="wrong_state", state=record.state)
    meant = change or (Record.Change.STORE if record.decided_at else record.change)
    if not meant == seen.change == record.change:
        raise Conflict(
            f"The question is now whether to {record.change} the record. Ask that, and send "
            f"`change: {record.change}` with the answer.",
            code="other_change",
        )
    return record


def _decide(actor: Actor, record: Record, approve: bool, *, by: str, evidence: str) -> Record:
    if record.change == Record.Change.STORE:
        return deciding.decide(actor, record, approve, by=by, evidence=evidence)
    if not approve:
        Record.objects.filter(id=record.id).update(awaits="")
    elif (outcome := forgetting.erase(actor, record)) != forgetting.FORGOTTEN:
        raise Conflict(outcome.reason, code=outcome.rule)
    action = "memory.forgotten" if approve else "memory.forget_declined"
    audit.record(actor, action, record.id, awaited=record.awaits, evidence=audit.keyed(evidence))
    record.refresh_from_db()
    return record
