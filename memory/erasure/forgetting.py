"""Forgetting: the erasure of a record in a user's own namespace, at that user's request."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from django.db import transaction
from django.db.models import QuerySet

from agents import access, audit
from agents.actors import Actor
from agents.db import locks
from agents.db.bulk import Among
from agents.models import Call, Role, Run
from agents.runs import context, people, preconditions
from agents.runs.exposures import seen_by
from agents.runs.writers import outsiders_write_to
from memory import namespaces
from memory.eligibility.quarantines import Quarantines
from memory.erasure import erasing, large, targets
from memory.erasure import reach as reaches
from memory.erasure.reach import Reach
from memory.models import Case, Cover, Record
from memory.records import deciding, storing
from memory.records.proposing import READER_RUN, has_too_many_questions
from memory.rules import verdicts

# Forgetting is common, and a large erasure holds the tenant, so this is above `SMALL_ROWS`.
LARGE_ROWS = 2_000


@dataclass(frozen=True)
class Outcome:
    decision: Literal["forgotten", "held", "refused"]
    rule: str
    reason: str  # fit to show the model


FORGOTTEN = Outcome("forgotten", "users_request", "It is erased, with its earlier versions.")
HELD = Outcome(
    "held",
    "needs_confirmation",
    "This run may have read untrusted text, so the record is kept until the user confirms.",
)
UNKNOWN = Outcome(
    "refused", "unknown_record", "That record is not in use or not readable. Recall it first."
)
PROCEDURE = Outcome("refused", "procedure", "A procedure is an admin's to change.")
OPEN_CASE = Outcome(
    "refused",
    "open_case",
    "An open quarantine needs this as evidence. Security staff can erase it, or ask again once "
    "the case has ended.",
)


@transaction.atomic
def forget_as_user(*, actor: Actor, record_id: str, evidence: str = "") -> Outcome:
    record = deciding.users_record(actor, record_id, evidence)
    locks.exclusive(actor.tenant_id)
    record.refresh_from_db()
    outcome = erase(actor, record)
    _log(actor, record.id, outcome, evidence=audit.keyed(evidence))
    return outcome


@transaction.atomic
def forget_in_run(*, actor: Actor, run: Run, record_id: str) -> Outcome:
    """Forget a record at once if the run is clean, and otherwise ask a person to confirm it."""
    actor.require(Role.AGENT)
    if not run.tainted:  # a run that a page may steer never makes the tenant's agents wait
        locks.exclusive(run.tenant_id)
    run = context.lock(run)
    record = access.one(namespaces.records_of(run.user_id), record_id)
    outcome = _in_run(actor, run, record)
    _log(actor, record.id, outcome, run=run.id)
    return outcome


def erase(actor: Actor, record: Record) -> Outcome:
    """Erase a record unless it has to stay. Hold the tenant's lock exclusively."""
    if record.state == Record.State.ERASED:
        return FORGOTTEN
    if record.kind == Record.Kind.PROCEDURE:
        return PROCEDURE
    # Only a search can tell whether an open case needs the text, so then the answer waits for it.
    if targets.reads_over(record, LARGE_ROWS) and not _open_covers(record.tenant_id).exists():
        erasure = erasing.begin(actor, record, FORGOTTEN.rule, forgetting=True)
        transaction.on_commit(partial(large.wait_for, erasure))
        return FORGOTTEN
    reach = reaches.of_record(record, forgetting=True)
    if _alters_evidence(reach):
        return OPEN_CASE
    erasing.carry_out(actor, record, reach, FORGOTTEN.rule)
    return FORGOTTEN


def _in_run(actor: Actor, run: Run, record: Record) -> Outcome:
    if denial := preconditions.new_call_denial(run) or (run.planner_id and READER_RUN):
        return Outcome("refused", denial.rule, denial.reason)
    if not people.may_show(run, record.audience):
        return UNKNOWN
    if record.kind not in namespaces.writable_kinds(run.agent_id):
        return Outcome("refused", verdicts.KIND_NOT_WRITABLE.rule, "This agent may not change it.")
    outsiders = outsiders_write_to(run)
    if not (run.tainted or outsiders) or record.kind == Record.Kind.PROCEDURE:
        return erase(actor, record)
    # Only a record in use can be marked, so a held correction never becomes a forgetting.
    storing.lock_namespace(record.namespace_id)
    in_use = Record.objects.filter(id=record.id, state=Record.State.ACTIVE)
    if Quarantines.of(run.tenant_id).blocked([record.id]):
        return UNKNOWN
    if not record.awaits and has_too_many_questions(record):
        return Outcome(
            "refused", verdicts.TOO_MANY_QUESTIONS.rule, verdicts.TOO_MANY_QUESTIONS.reason
        )
    awaits = Record.Awaits.REVIEWER if outsiders else Record.Awaits.USER
    in_use.filter(awaits="").update(awaits=awaits)
    return HELD if in_use.exists() else UNKNOWN


def _open_covers(tenant_id: str) -> QuerySet[Cover]:
    return Cover.objects.filter(case__tenant_id=tenant_id, case__state=Case.State.OPEN)


def _alters_evidence(reach: Reach) -> bool:
    """Whether the erasure would change what an open case covers, or a call that followed it."""
    covers = _open_covers(reach.tenant_id)
    if not covers.exists():
        return False
    rows = {*reach.taken, *reach.copies}
    calls = Call.objects.filter(Among(rows))
    rows.update(calls.values_list("run", flat=True), seen_by(calls).values_list("ref", flat=True))
    quarantines = Quarantines.of(reach.tenant_id)
    if quarantines.propagating and quarantines.blocked(rows - {""}):  # covers are still to come
        return True
    return covers.filter(Among(rows, "ref")).exists()


def _log(actor: Actor, subject: str, outcome: Outcome, **detail: str) -> None:
    action = "forgotten" if outcome == FORGOTTEN else f"forget_{outcome.decision}"
    audit.record(actor, f"memory.{action}", subject, rule=outcome.rule, **detail)
