"""Opening a case, and the locking, policy and rulings that all changes to a case share."""

from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet

from agents import access, audit, limits
from agents.actors import Actor
from agents.calls import review
from agents.db import locks
from agents.db.bulk import insert_each
from agents.errors import Conflict, Forbidden, Invalid
from agents.ids import new_id
from agents.models import STAFF_ROLES, Call, Role, Run, Source
from agents.runs import exposures, preconditions
from agents.worker.wake import wake
from memory.eligibility.quarantines import has_frontier
from memory.models import Case, Cover, Record, ReleasePolicy, Ruling, Watch
from memory.quarantine.staging import Stage
from memory.quarantine.targets import Kind, Target, scope_of

REPORTED = "It was reported to security staff."


def visible(actor: Actor) -> QuerySet[Case]:
    """Return the tenant's cases, each annotated with `propagating`."""
    actor.require(*STAFF_ROLES)
    return access.in_tenant(Case, actor).annotate(propagating=has_frontier())


def propagated(case: Case) -> bool:
    return not case.covers.filter(expanded=False).exists()


@transaction.atomic
def open_case(
    *,
    actor: Actor,
    target: Target,
    reason: str,
    second_person: bool = False,
    stage: Stage | None = None,
) -> Case:
    """Open a case. Its target is out of use from the commit, whether or not a worker runs."""
    actor.require(Role.SECURITY)
    return _open(actor, target, reason, second_person=second_person, stage=stage)


@transaction.atomic
def reject_and_report(
    *, actor: Actor, call: Call, version: int, reason: str, suspect: str = ""
) -> Case:
    """Reject a call and quarantine its run, or the `suspect` source or record behind it.

    A reviewer can name only untrusted text that the run saw before this call, and cannot end the
    case.
    """
    actor.require(Role.REVIEWER)
    locks.exclusive(actor.tenant_id)  # now, as upgrading a shared lock later could deadlock
    target = _suspect_target(call, suspect) if suspect else Target(Kind.RUN, call.run_id)
    review.reject(actor=actor, call=call, version=version, reason=REPORTED)
    return _open(actor, target, reason, call=call.id)


@transaction.atomic
def set_second_person(*, actor: Actor, required: bool) -> None:
    """Set whether a release takes two people. Cases opened under that rule keep it."""
    actor.require(Role.ADMIN)
    locks.exclusive(f"policies:{actor.tenant_id}")
    if required:
        ReleasePolicy.objects.get_or_create(tenant_id=actor.tenant_id)
    else:
        ReleasePolicy.objects.filter(tenant_id=actor.tenant_id).delete()
    audit.record(actor, "quarantine.policy_set", actor.tenant_id, second_person=required)


def second_person_required(tenant_id: str) -> bool:
    return ReleasePolicy.objects.filter(tenant_id=tenant_id).exists()


def agreed(actor: Actor, case: Case, asked: Ruling | None) -> bool:
    """Whether enough people agree to a release or a lift. `asked` is any waiting request."""
    if not (case.second_person or second_person_required(case.tenant_id)):
        return True
    if actor.kind != "person":
        raise Forbidden("This takes two people, each under their own name.")
    if asked and asked.by_id == actor.id:
        raise Conflict("You asked for this. It needs someone else.", code="same_person")
    return asked is not None


def lock(case: Case) -> Case:
    """Lock the case against other workers and people, and reload it. Lock the tenant afterwards."""
    locks.exclusive(f"case:{case.id}")
    return Case.objects.get(id=case.id)


def rule(
    actor: Actor,
    case: Case,
    action: str,
    reason: str,
    evidence: str,
    records: int = 0,
    **detail: str,
) -> Ruling:
    """Store a ruling on the case, and log it with digests of its reason and evidence."""
    words = {"reason": reason, "evidence": evidence}
    for name, text in words.items():
        check_words(name, text)
    ruling = case.rulings.create(
        tenant_id=case.tenant_id,
        action=action,
        by=actor.name,
        by_id=actor.id,
        records=records,
        **words,
    )
    digests = {name: audit.keyed(text) for name, text in words.items()}
    audit.record(actor, f"quarantine.{action}", case.id, records=records, **digests, **detail)
    return ruling


def check_words(name: str, text: str) -> None:
    if not text.strip() or len(text) > limits.REASON_CHARS:
        raise Invalid(f"{name}: write 1 to {limits.REASON_CHARS} characters.", code=f"no_{name}")


def _suspect_target(call: Call, ref: str) -> Target:
    if exposures.among(call, [ref], shown=True):
        if Source.objects.filter(id=ref, trusted=False).exists():
            return Target(Kind.SOURCE, ref)
        if Record.objects.filter(id=ref, taints=True).exists():
            return Target(Kind.RECORD, ref)
    raise Forbidden("A report can name only untrusted text that the run had read before this call.")


def _open(
    actor: Actor,
    target: Target,
    reason: str,
    *,
    second_person: bool = False,
    call: str = "",
    stage: Stage | None = None,
) -> Case:
    check_words("reason", reason)
    locks.exclusive(actor.tenant_id)
    scope = scope_of(actor, target, reported=bool(call))
    if stage:  # only what has arrived since is left to watch for
        scope = replace(scope, watch=None, watched=scope.watched - stage.watched)
    case = Case.objects.create(
        id=stage.case_id if stage else new_id("qua"),
        tenant_id=actor.tenant_id,
        target_kind=target.kind,
        target=scope.value,
        since=target.since,
        until=target.until,
        reason=reason,
        opened_by=actor.name,
        reported_call=call,
        second_person=second_person or second_person_required(actor.tenant_id),
        rebuild_after=0,
    )
    for depth, group in enumerate([scope.named, scope.related]):
        for rows in group:
            insert_each(Cover(case=case, depth=depth), "ref", rows.values("id"))
    Watch.objects.bulk_create(scope.watches(case), 1000)
    by_address = target.kind in (Kind.URI, Kind.ORIGIN)
    audit.record(
        actor,
        "quarantine.opened",
        case.id,
        kind=target.kind,
        target=audit.keyed(scope.value) if by_address else scope.value,
        covered=case.covers.count(),
        reason=audit.keyed(reason),
        **scope.version,
        **({"call": call} if call else {}),
    )
    if target.kind == Kind.RUN:
        preconditions.pause(case.tenant_id, Run.objects.filter(id__in=case.covers.values("ref")))
    wake("memory.propagate")
    return case
