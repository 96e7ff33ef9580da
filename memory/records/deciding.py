"""People's decisions on held records, disputes and procedures."""

from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents import access, audit, limits
from agents.actors import USER, Actor
from agents.db import locks
from agents.errors import Conflict, Forbidden, Invalid
from agents.masking import credentials
from agents.models import Role, Run
from agents.runs import context, preconditions
from agents.runs.writers import outsiders_write_to
from memory import namespaces, versions
from memory.eligibility.quarantines import Quarantines
from memory.models import Dispute, Namespace, Record
from memory.records import proposing, storing, supersession
from memory.rules import admission, authority, verdicts
from memory.rules.passages import limiting

# The role that decides each kind of held record in the console. Users have no login, so a reviewer
# records their answer.
DECIDED_BY = {
    Record.Awaits.USER.value: Role.REVIEWER,
    Record.Awaits.REVIEWER.value: Role.REVIEWER,
    Record.Awaits.ADMIN.value: Role.ADMIN,
}
_AUTHORITY = {Record.Awaits.USER.value: authority.USER, Record.Awaits.ADMIN.value: authority.ADMIN}


def held(actor: Actor) -> QuerySet[Record]:
    """Return the records that wait to be stored, or to be forgotten."""
    return access.in_tenant(Record, actor).exclude(awaits="")


def open_disputes(actor: Actor) -> QuerySet[Dispute]:
    return access.in_tenant(Dispute, actor).filter(settled_at=None)


def may_withdraw(actor: Actor, procedure: Record) -> bool:
    return procedure.author_id == actor.id or actor.has(Role.ADMIN)


@transaction.atomic
def correct_as_user(*, actor: Actor, record_id: str, text: str, evidence: str = "") -> Record:
    """Replace an observation with the user's own text, or a preference's value with it."""
    old = users_record(actor, record_id, evidence)
    if not text.strip() or len(text) > limits.PASSAGE_CHARS:
        raise Invalid(f"A correction is 1 to {limits.PASSAGE_CHARS} characters.")
    locks.share_tenant(actor.tenant_id)
    storing.lock_namespace(old.namespace_id)
    old.refresh_from_db()
    quarantines = _require_eligible(old.tenant_id, old.id)
    if old.state != Record.State.ACTIVE:
        raise Conflict(f"The record is {old.state}.", code="wrong_state", state=old.state)
    text = credentials.masked(text.strip())
    if old.kind == Record.Kind.OBSERVATION:
        draft = admission.Draft(old.kind, text, authority.USER, False, caveats=limiting(text))
    elif old.kind == Record.Kind.PREFERENCE and len(text) <= limits.VALUE_CHARS:
        terms = replace(versions.terms_of(old), value=" ".join(text.split()), valid_from=None)
        draft = admission.Draft(
            old.kind, terms.text(), authority.USER, False, caveats=terms.caveats(), terms=terms
        )
    else:
        raise Invalid(
            "Only an observation, or a preference's value of up to "
            f"{limits.VALUE_CHARS} characters, can be corrected. Forget any other record."
        )
    new = storing.record_from(draft, old.namespace, supersedes=old.id, observed_at=timezone.now())
    new.evidence = evidence
    entry, verdict = storing.Entry(new), verdicts.USERS_CORRECTION
    result = proposing.enter(actor, entry, verdict, old, quarantines)
    if not result.record:
        raise Conflict(result.verdict.reason, code=result.verdict.rule)
    Record.objects.filter(id=new.id).update(rule=verdict.rule)
    proposing.log(actor, replace(result, verdict=verdict), run="", kind=new.kind)
    return result.record


@transaction.atomic
def write_procedure(
    *, actor: Actor, namespace: Namespace, text: str, supersedes: str = ""
) -> proposing.Admission:
    """Propose a procedure as a member of staff. An admin other than its author must approve it.

    If the record `supersedes` is still held, it is withdrawn, and the new text waits in its place.
    """
    actor.require(Role.ADMIN, Role.REVIEWER, Role.SECURITY)
    if actor.kind != "person":
        raise Forbidden("A procedure needs its author's name.")
    if not text.strip() or len(text) > limits.PROCEDURE_CHARS:
        raise Invalid(f"A procedure is 1 to {limits.PROCEDURE_CHARS} characters.")
    locks.share_tenant(actor.tenant_id)
    storing.lock_namespace(namespace.id)
    if waiting := held(actor).filter(namespace=namespace, kind="procedure", id=supersedes).first():
        if not may_withdraw(actor, waiting):
            raise Forbidden("While a procedure waits, only its author or an admin can revise it.")
        decide(actor, waiting, False, by=actor.name, evidence="Replaced by a revised text.")
        supersedes = waiting.supersedes
    named = proposing.corrected(namespace, supersedes)
    if supersedes and not named:
        raise Conflict("That procedure is not in use, so it has no next version. Write a new one.")
    verdict, draft = admission.decide(admission.Writer(False, False), admission.Procedure(text))
    result = proposing.Admission(verdict)
    if draft:
        record = storing.record_from(draft, namespace, author_id=actor.id, supersedes=supersedes)
        record.observed_at = record.created_at
        quarantines = Quarantines.of(actor.tenant_id)
        result = proposing.enter(actor, storing.Entry(record), verdict, named, quarantines)
    if not result.record:
        raise Invalid(result.verdict.reason, code=result.verdict.rule)
    proposing.log(actor, result, run="", kind=Record.Kind.PROCEDURE)
    return result


@transaction.atomic
def settle(*, actor: Actor, dispute: Dispute, keep: str, evidence: str = "") -> Dispute:
    """Settle a dispute as a reviewer: the record `keep` supersedes the others."""
    actor.require(Role.REVIEWER)
    locks.share_tenant(actor.tenant_id)
    if dispute.records.filter(kind=Record.Kind.PREFERENCE).exists():
        require_users_answer(actor, dispute.namespace, evidence)
    return _settle(actor, dispute, keep, by=actor.name, evidence=evidence)


@transaction.atomic
def settle_as_user(*, actor: Actor, run: Run, dispute_id: str, keep: str) -> Dispute:
    """Settle a dispute with the user's choice of record, as the harness reports it."""
    run = speaking_for_user(actor, run)
    dispute = access.one(Dispute.objects.filter(namespace__user_id=run.user_id), dispute_id)
    return _settle(actor, dispute, keep, by=run.user.name, evidence=f"Answered in {run.id}.")


def speaking_for_user(actor: Actor, run: Run) -> Run:
    actor.require(Role.AGENT)
    run = context.lock(run)
    if outsiders_write_to(run.planner or run):
        raise Forbidden(
            "Outsiders write to this agent, so it cannot answer for the user. "
            "A reviewer can record the user's answer in the console.",
            code="outsiders_write",
        )
    if denial := preconditions.dispatch_denial(run):  # an answer may come after the run has ended
        raise Conflict(denial.reason, code=denial.rule)
    return run


def users_record(actor: Actor, id: str, evidence: str) -> Record:
    """Find a record in a user's own namespace, for them or for a reviewer whom they told."""
    actor.require(USER, Role.REVIEWER)
    if actor.is_user:
        return access.one(namespaces.records_of(actor.user_id), id)
    record = access.one(access.in_tenant(Record, actor).exclude(namespace__user=None), id)
    require_users_answer(actor, record.namespace, evidence)
    return record


def require_users_answer(actor: Actor, namespace: Namespace, evidence: str) -> None:
    if not (evidence.strip() or (namespace.user and namespace.user.name == actor.name)):
        raise Invalid("This is the user's to decide. Say how they told you.", code="no_evidence")


def decide(actor: Actor, record: Record, approve: bool, *, by: str, evidence: str) -> Record:
    """Put a held record to use, or reject it. Hold the tenant's and the namespace's locks."""
    awaited, record.awaits = record.awaits, ""
    record.decided_at, record.decided_by, record.evidence = timezone.now(), by, evidence
    action = "memory.approved" if approve else "memory.rejected"
    audit.record(actor, action, record.id, awaited=awaited, evidence=audit.keyed(evidence))
    if not approve:
        record.state = Record.State.REJECTED
        record.save()
        return record

    quarantines = _require_eligible(record.tenant_id, record.id)
    if awaited in _AUTHORITY:  # a person now vouches for it, whatever its run had seen
        record.authority, record.follows_seen = _AUTHORITY[awaited], False
    named = proposing.corrected(record.namespace, record.supersedes)
    placement = supersession.place(record, named, quarantines, confirmed=True)
    if placement.verdict and placement.verdict.decision == "refused":
        raise Conflict(placement.verdict.reason, code=placement.verdict.rule)
    record.state = Record.State.ACTIVE
    record.save()
    supersession.apply(actor, record, placement)
    return record


def _settle(actor: Actor, dispute: Dispute, keep: str, *, by: str, evidence: str) -> Dispute:
    storing.lock_namespace(dispute.namespace_id)
    parties = {record.id: record for record in dispute.records.all()}
    if not parties:
        raise Conflict("The dispute is already settled.", code="wrong_state")
    if keep not in parties:
        raise Invalid("keep: that record is no party to the dispute.")
    _require_eligible(dispute.tenant_id, keep)
    winner = parties.pop(keep)
    supersession.retire(actor, list(parties), by=winner, at=timezone.now())
    Dispute.objects.filter(id=dispute.id).update(settled_by=by, evidence=evidence)
    dispute.refresh_from_db()
    return dispute


def _require_eligible(tenant_id: str, record_id: str) -> Quarantines:
    quarantines = Quarantines.of(tenant_id)
    if reason := quarantines.blocked([record_id]).get(record_id):
        raise Conflict("A quarantine covers this record.", code=reason)
    return quarantines
