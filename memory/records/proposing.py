"""A run proposes a record. The server assigns its id, authority and state."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agents import audit, limits
from agents.actors import Actor
from agents.db.compiled import compiled
from agents.models import Role, Run
from agents.runs import context, people, preconditions
from memory import namespaces
from memory.eligibility.quarantines import QUARANTINED, Quarantines
from memory.models import Namespace, Record
from memory.records import storing, supersession
from memory.records.evidence import Gatherer, Request
from memory.records.twins import barred
from memory.rules import admission, verdicts
from memory.rules.authority import NONE
from memory.rules.verdicts import Verdict
from memory.rules.witnesses import revisions, with_passage

_MOST_TWINS = 200  # the most earlier records of one claim that a new record is compared with
READER_RUN = Verdict("refused", "reader_run", "A reader can only read: it stores no memory.")


@dataclass(frozen=True)
class Admission:
    verdict: Verdict
    record: Record | None = None


@transaction.atomic
def propose(*, actor: Actor, run: Run, request: Request) -> Admission:
    """Decide a proposal and log the decision. A correction that lost a race raises Conflict."""
    actor.require(Role.AGENT)
    run = context.lock(run)
    result = _admit(actor, run, request)
    log(actor, result, run=run.id, kind=request.kind)
    return result


def log(actor: Actor, result: Admission, *, run: str, kind: str) -> None:
    """Write an admission to the audit log, from which the console's admission log is read."""
    verdict, subject = result.verdict, result.record.id if result.record else run
    audit.record(
        actor, f"memory.{verdict.decision}", subject, run=run, kind=kind, rule=verdict.rule
    )


def _admit(actor: Actor, run: Run, request: Request) -> Admission:
    if denial := preconditions.new_call_denial(run):
        return Admission(Verdict("refused", denial.rule, denial.reason))
    if run.planner_id:
        return Admission(READER_RUN)
    if request.kind not in namespaces.writable_kinds(run.agent_id):
        return Admission(verdicts.KIND_NOT_WRITABLE)
    if not (namespace := namespaces.writable(run, request.namespace)):
        return Admission(verdicts.NO_NAMESPACE)
    storing.lock_namespace(namespace.id)
    named = corrected(namespace, request.supersedes)
    if request.supersedes and not (named and people.may_show(run, named.audience)):
        return Admission(verdicts.UNKNOWN_RECORD)

    quarantines = Quarantines.of(run.tenant_id)
    gathered = Gatherer(run, namespace, quarantines).gather(request, named)
    writer = admission.Writer(run.tainted, run.private, namespace.shared)
    verdict, draft = admission.decide(writer, gathered.proposal)
    if not draft:
        return Admission(verdict)
    record = storing.record_from(
        draft, namespace, run=run, log=run.log, position=run.position, **gathered.provenance
    )
    record.supersedes = request.supersedes
    if record.kind == Record.Kind.OBSERVATION:
        record.roots = with_passage(record.roots, record.text, record.claim_key)
    if verdict.awaits == Record.Awaits.USER:  # the model may have written some of its fields
        record.audience = record.audience.narrow(run.audience)
    # A fact is found by the words of what it replaced, so a page must not choose those unasked.
    if run.tainted and named and (record.is_fact or not named.taints) and not verdict.awaits:
        verdict = verdicts.FACT_CORRECTION if record.is_fact else verdicts.TAINTED_CORRECTION
    if record.is_fact and _was_replaced(record, tainted=run.tainted):
        return Admission(verdicts.REPLACED_FACT)
    entry = storing.Entry(record, draft.cites, _extra_search_text(record))
    return enter(actor, entry, verdict, named, quarantines)


def _was_replaced(fact: Record, *, tainted: bool) -> bool:
    """Whether these words of this message were a fact that the user has since replaced.

    A clean run may store a part of them again, which the correction may not have been about.
    """
    cited = Record.objects.filter(citations__ref=fact.source_id).exclude(superseded_by="")
    same = cited.filter(passage_start__lt=fact.passage_end, passage_end__gt=fact.passage_start)
    ended = same.filter(kind=fact.kind, namespace_id=fact.namespace_id)
    rows = ended if tainted else ended.filter(claim_key=fact.claim_key)
    current = (twin for twin in _twins(fact.namespace_id, fact.claim_key) if not twin.superseded_by)
    return rows.exists() and not any(twin.state == Record.State.ACTIVE for twin in current)


def _was_declined(fact: Record) -> bool:
    """Whether the user has already refused to let this message replace that record."""
    same = Record.objects.filter(source=fact.source_id, supersedes=fact.supersedes)
    return same.filter(state=Record.State.REJECTED, claim_key=fact.claim_key).exists()


def has_too_many_questions(record: Record) -> bool:
    """Whether the record's user has as many corrections and forgettings to answer as they may."""
    waiting = Record.objects.filter(tenant_id=record.tenant_id).exclude(awaits="")
    changes = Q(kind=Record.Kind.OBSERVATION, awaits=Record.Awaits.USER)
    changes |= Q(state=Record.State.ACTIVE)
    return waiting.filter(changes, namespace=record.namespace_id).count() >= limits.FACT_QUESTIONS


def corrected(namespace: Namespace, id: str) -> Record | None:
    return namespace.records.filter(state=Record.State.ACTIVE, id=id).first() if id else None


def enter(
    actor: Actor,
    entry: storing.Entry,
    verdict: Verdict,
    named: Record | None,
    quarantines: Quarantines,
) -> Admission:
    """Store a record that passed its kind's rule, unless it repeats or loses to a stored one."""
    record = entry.record
    if named:  # a correction gives away something of what it corrects
        record.audience = record.audience.narrow(named.audience)
    placement = supersession.place(record, named, quarantines)
    if placement.verdict and placement.verdict.decision == "refused":
        return Admission(placement.verdict)
    if placement.repeats:
        storing.restate([placement.repeats])
        return Admission(verdicts.DUPLICATE, Record.objects.get(id=placement.repeats))
    if earlier := _if_repeat(record, verdict, quarantines):
        if earlier.record:
            storing.restate([earlier.record.id])
            if record.about and not (earlier.record.about or (record.run and record.run.tainted)):
                storing.describe(earlier.record, record.about)
        if earlier.record or earlier.verdict.decision == "refused":
            return earlier
        verdict = earlier.verdict

    if verdict.awaits:
        held = Record.objects.filter(run_id=record.run_id, state=Record.State.HELD)
        if record.run_id and held.count() >= limits.HELD_RECORDS_PER_RUN:
            return Admission(verdicts.TOO_MANY_HELD)
        if record.is_fact and _was_declined(record):
            return Admission(verdicts.DECLINED)
        if record.is_fact and has_too_many_questions(record):
            return Admission(verdicts.TOO_MANY_QUESTIONS)
        record.state, record.awaits = Record.State.HELD, verdict.awaits
        if verdict.awaits != Record.Awaits.REVIEWER:
            record.authority = NONE  # only the awaited approval can give it authority
    else:
        verdict = placement.verdict or verdict
    record.rule = verdict.rule
    storing.store([entry])
    if not verdict.awaits:
        supersession.apply(actor, record, placement)
    return Admission(verdict, record)


def _if_repeat(record: Record, verdict: Verdict, quarantines: Quarantines) -> Admission | None:
    """Return the answer for a claim that is already stored, held or quarantined, or else None.

    If only other users have stored the claim, the answer admits it but has no record. The caller
    then stores one for this user, which survives an erasure of the others. Likewise for another
    audience: each record keeps that of its own evidence.
    """
    twins = _twins(record.namespace_id, record.claim_key)
    blocked = quarantines.blocked([twin.id for twin in twins])
    # A user may always state a preference again, even if an earlier record of it is quarantined.
    if QUARANTINED in blocked.values() and record.kind != Record.Kind.PREFERENCE:
        return Admission(verdicts.QUARANTINED_CLAIM)
    if quarantines.binding and barred(record.tenant_id, record.namespace_id, [record]):
        return Admission(verdicts.QUARANTINED_CLAIM)
    twins = [twin for twin in twins if twin.id not in blocked and twin.kind == record.kind]
    twins = [twin for twin in twins if twin.claim == record.claim]
    others, answer = _of_other_users(record, twins), None
    others.update(twin for twin in twins if twin.audience.stated != record.audience.stated)
    for twin in twins:
        if twin.state == Record.State.HELD:
            same = verdict.awaits == twin.awaits and twin.supersedes == record.supersedes
            if same and twin not in others:
                return Admission(verdict, twin)
        elif not record.supersedes and _adds_nothing(record, twin):
            # A second record of a disputed or superseded claim would escape that state.
            if twin not in others or twin.dispute_id or twin.superseded_by:
                return Admission(verdicts.DUPLICATE, twin)
            answer = Admission(verdicts.DUPLICATE)
    return answer


def _of_other_users(record: Record, twins: list[Record]) -> set[Record]:
    """Return the twins that other users' runs wrote. A procedure belongs to no one user."""
    if not (record.run and record.namespace.shared) or record.kind == Record.Kind.PROCEDURE:
        return set()
    runs = Run.objects.filter(id__in=[twin.run_id for twin in twins])
    others = set(runs.exclude(user=record.run.user_id).values_list("id", flat=True))
    return {twin for twin in twins if twin.run_id in others}


@compiled
def _twins(namespace_id: str, claim_key: str) -> QuerySet[Record]:
    same = Record.objects.filter(claim_key=claim_key, namespace_id=namespace_id)
    return same.order_by("-id")[:_MOST_TWINS]


def _adds_nothing(record: Record, twin: Record) -> bool:
    if twin.state != Record.State.ACTIVE or record.kind == Record.Kind.PREFERENCE:
        return False
    if twin.superseded_at and twin.superseded_at <= timezone.now():
        return False
    if (twin.authority, twin.taints) != (record.authority, record.taints):
        return False
    if not twin.outlasts(record):
        return False
    # A new revision of the same page gets its own record, so it can be quarantined separately.
    return record.is_fact or revisions(record.roots) <= revisions(twin.roots)


def _extra_search_text(record: Record) -> str:
    if record.kind == Record.Kind.PREFERENCE and record.source:
        return record.source.text[record.passage_start : record.passage_end]
    return record.detail
